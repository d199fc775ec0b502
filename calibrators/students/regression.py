"""Kernel ridge regression, for any targets and without any rows, from one inverse."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import cho_factor, cho_solve, inv, solve

from calibrators.arrays import Flags, Floats, in_blocks
from calibrators.students.features import Features, Reads, embedding_kernel

RIDGE = 0.4
# Two outputs follow the labels'. One learns where the teacher is at home, and one is taught 1 on
# every row. Both fade to zero far from all rows.
FAMILIARITY, LIKENESS, FURTHER_OUTPUTS = -2, -1, 2


@dataclass(frozen=True)
class Regression:
    ngram_weights: Floats  # (COLUMNS, outputs)
    landmarks: Floats  # (rows, dimensions): none unless it reads the embedding
    landmark_weights: Floats  # (rows, outputs)
    offsets: Floats

    def scores(self, rows: Features) -> Floats:
        scores = rows.ngrams @ self.ngram_weights + self.offsets
        if self.landmarks.size:
            for block in in_blocks(np.arange(len(rows))):
                near = embedding_kernel(rows.embedding[block], self.landmarks)
                scores[block] += near @ self.landmark_weights
        return np.asarray(scores)


class Kernels:
    """The likeness of every pair of rows, with the ridge added."""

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
        offsets = _offsets(targets)
        weights = cho_solve(cho_factor(self._kernel(reads)), targets - offsets)
        return self._from_weights(reads, weights, offsets)

    def without(self, reads: Reads, targets: Floats, left_out: Flags) -> tuple[Regression, Floats]:
        """Fitted on the other rows; and for each of those, the scores of a fit without it too."""
        if reads not in self._inverses:
            self._inverses[reads] = inv(self._kernel(reads), assume_a="pos")
        inverse, offsets = self._inverses[reads], _offsets(targets[~left_out])
        weights = inverse @ np.where(left_out[:, None], 0, targets - offsets)
        diagonal = inverse.diagonal().copy()
        if left_out.any():  # the inverse of a part of a matrix, from that of the whole
            across = inverse[left_out]
            shares = solve(across[:, left_out], across, assume_a="pos")
            weights -= shares.T @ weights[left_out]
            diagonal -= (shares * across).sum(axis=0)
            weights[left_out], diagonal[left_out] = 0, 1
        return self._from_weights(reads, weights, offsets), targets - weights / diagonal[:, None]

    def _from_weights(self, reads: Reads, weights: Floats, offsets: Floats) -> Regression:
        weights = np.ascontiguousarray(weights, dtype=np.float32)
        landmarks = self.rows.embedding if reads == "embedding" else np.empty((0, 0))
        return Regression(
            self.rows.ngrams.T @ weights, landmarks.astype(np.float32), weights, offsets
        )


def _offsets(targets: Floats) -> Floats:
    """Far from every row, each label falls back to its share."""
    offsets = targets.sum(axis=0, dtype=np.float32) / max(len(targets), 1)
    offsets[-FURTHER_OUTPUTS:] = 0
    return np.asarray(offsets)
