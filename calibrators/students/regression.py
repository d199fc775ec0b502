"""Kernel ridge regression. One inverse serves any targets, and any choice of rows to leave out."""

import numpy as np
from scipy.linalg import inv, solve
from scipy.sparse import csr_array

from linc.inference.arrays import Flags, Floats, in_blocks
from linc.inference.features import COLUMNS, Features, Ngrams, Reads, embedding_kernel
from linc.inference.regression import FURTHER_OUTPUTS, Regression

RIDGE = 0.4


def as_matrix(ngrams: Ngrams) -> csr_array:
    values = np.repeat(ngrams.values, ngrams.counts)
    parts = values, ngrams.columns.astype(np.int32), ngrams.bounds.astype(np.int32)
    return csr_array(parts, shape=(len(ngrams), COLUMNS))


def as_stored(values: Floats) -> Floats:
    """Round to two bytes a number, so that what is stored answers just as what was tested."""
    return values.astype(np.float16).astype(np.float32)


class Kernels:
    """The kernel matrices of some rows, with the ridge added, from which regressions are fitted."""

    def __init__(self, rows: Features) -> None:
        self.rows = rows
        matrix = as_matrix(rows.ngrams)
        self._transposed = matrix.T.tocsr()
        self._of_ngrams = RIDGE * np.eye(len(rows), dtype=np.float32)
        for block in in_blocks(np.arange(len(rows))):
            self._of_ngrams[block] += (matrix[block] @ self._transposed).toarray()
        self._inverses: dict[Reads, Floats] = {}

    def _kernel(self, reads: Reads) -> Floats:
        if reads == "ngrams":
            return self._of_ngrams
        return self._of_ngrams + embedding_kernel(self.rows.embedding, self.rows.embedding)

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
        ngram_weights = as_stored(self._transposed @ weights)
        if reads == "ngrams":
            return Regression(ngram_weights, offsets)
        return Regression(ngram_weights, offsets, self.rows.embedding.astype(np.float32), weights)


def _offsets(targets: Floats) -> Floats:
    """(outputs,): the scores far from every row. Each label's is its share, and the rest are 0."""
    offsets = targets.sum(axis=0, dtype=np.float32) / max(len(targets), 1)
    offsets[-FURTHER_OUTPUTS:] = 0
    return np.asarray(offsets)
