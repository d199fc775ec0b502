"""Kernel ridge regression. One inverse serves any targets, and any choice of rows to leave out."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import cho_factor, cho_solve, inv, solve

from calibrators.arrays import Flags, Floats, in_blocks
from calibrators.students.features import Features, Reads, embedding_kernel

RIDGE = 0.4
# Two columns of outputs follow the labels'. Both fade to zero far from all rows.
FURTHER_OUTPUTS = 2
FAMILIARITY = -2  # taught 1 on the rows that the teacher finds familiar
LIKENESS = -1  # taught 1 on every row


@dataclass(frozen=True)
class Regression:
    """A fitted regression: primal weights for the n-grams, and dual ones for the embedding."""

    ngram_weights: Floats  # (COLUMNS, outputs)
    landmarks: Floats  # (rows, dimensions): none unless it reads the embedding
    landmark_weights: Floats  # (rows, outputs)
    offsets: Floats

    def scores(self, rows: Features) -> Floats:
        """Predict (rows, outputs): a score for each label, then the further outputs."""
        scores = rows.ngrams @ self.ngram_weights + self.offsets
        if self.landmarks.size:
            for block in in_blocks(np.arange(len(rows))):
                kernel = embedding_kernel(rows.embedding[block], self.landmarks)
                scores[block] += kernel @ self.landmark_weights
        return np.asarray(scores)


class Kernels:
    """The kernel matrices of some rows, with the ridge added, from which regressions are fitted."""

    def __init__(self, rows: Features) -> None:
        self.rows = rows
        transposed = rows.ngrams.T.tocsr()
        self._of_ngrams = RIDGE * np.eye(len(rows), dtype=np.float32)
        for block in in_blocks(np.arange(len(rows))):
            self._of_ngrams[block] += (rows.ngrams[block] @ transposed).toarray()
        self._inverses: dict[Reads, Floats] = {}

    def _kernel(self, reads: Reads) -> Floats:
        if reads == "ngrams":
            return self._of_ngrams
        return self._of_ngrams + embedding_kernel(self.rows.embedding, self.rows.embedding)

    def regression(self, reads: Reads, targets: Floats) -> Regression:
        """Fit `targets`, (rows, outputs), on all the rows."""
        offsets = _offsets(targets)
        weights = cho_solve(cho_factor(self._kernel(reads)), targets - offsets)
        return self._from_weights(reads, weights, offsets)

    def without(self, reads: Reads, targets: Floats, left_out: Flags) -> tuple[Regression, Floats]:
        """Fit `targets` without the rows `left_out`, and also return leave-one-out scores.

        The scores are (rows, outputs), and mean nothing for the rows `left_out`. A row's
        leave-one-out error is its dual weight divided by its entry on the inverse's diagonal.
        """
        if reads not in self._inverses:
            self._inverses[reads] = inv(self._kernel(reads), assume_a="pos")
        inverse = self._inverses[reads]
        offsets = _offsets(targets[~left_out])
        weights = inverse @ np.where(left_out[:, None], 0, targets - offsets)
        diagonal = inverse.diagonal().copy()
        if left_out.any():
            # The inverse for the other rows is a Schur complement within the whole inverse.
            removed = inverse[left_out]
            correction = solve(removed[:, left_out], removed, assume_a="pos")
            weights -= correction.T @ weights[left_out]
            diagonal -= (correction * removed).sum(axis=0)
            weights[left_out] = 0
            diagonal[left_out] = 1
        scores = targets - weights / diagonal[:, None]
        return self._from_weights(reads, weights, offsets), scores

    def _from_weights(self, reads: Reads, weights: Floats, offsets: Floats) -> Regression:
        weights = np.ascontiguousarray(weights, dtype=np.float32)
        landmarks = self.rows.embedding if reads == "embedding" else np.empty((0, 0))
        return Regression(
            self.rows.ngrams.T @ weights, landmarks.astype(np.float32), weights, offsets
        )


def _offsets(targets: Floats) -> Floats:
    """(outputs,): the scores far from every row. Each label's is its share, and the rest are 0."""
    offsets = targets.sum(axis=0, dtype=np.float32) / max(len(targets), 1)
    offsets[-FURTHER_OUTPUTS:] = 0
    return np.asarray(offsets)
