"""Logistic regression from n-grams to a teacher's probabilities, for tens of thousands of rows.

It is fitted by AdaGrad (Duchi et al., 2011), with one step size for each n-gram. The libraries have
no solver for this: scikit-learn's take no probabilities as targets, and SciPy's L-BFGS needs
several times as long and a dozen copies of the weights. Ridge regression is five points worse on 77
labels.
"""

import numpy as np
from scipy.sparse import csr_array
from scipy.special import expit, logit

from linc.inference.arrays import Floats, Integers
from linc.inference.features import COLUMNS, Ngrams
from linc.inference.guesses import softmax
from linc.inference.regression import Regression

BATCH_ROWS = 256
LEARNING_RATE = 1.0
# Where the sums of squared gradients start. It damps rare n-grams, in place of a penalty.
FIRST_SQUARES = 0.1
# A large pile needs fewer passes.
ROW_VISITS, MOST_PASSES = 50_000, 6


def fit_logistic(ngrams: Ngrams, wanted: Floats, rows: Integers, *, sigmoid: bool) -> Regression:
    """Fit logits to the probabilities `wanted`, (all rows, labels), on those `rows` alone.

    With `sigmoid`, every label is a yes or no of its own. Else a row's labels share a softmax.
    """
    shares = (wanted[rows].sum(axis=0) + 0.5) / (len(rows) + 1)
    offsets = logit(shares) if sigmoid else np.log(shares) - np.log(shares).mean()
    offsets = offsets.astype(np.float32)
    weights = np.zeros((COLUMNS, wanted.shape[1]), np.float32)
    squares = np.full(COLUMNS, FIRST_SQUARES, np.float32)
    random = np.random.default_rng(0)
    for _ in range(np.clip(round(ROW_VISITS / max(len(rows), 1)), 1, MOST_PASSES)):
        order = random.permutation(rows)
        for start in range(0, len(order), BATCH_ROWS):
            batch = order[start : start + BATCH_ROWS]
            used, matrix = _on_used_columns(ngrams[batch])
            used_weights = weights.take(used, axis=0)
            logits = matrix @ used_weights + offsets
            errors = (expit(logits) if sigmoid else softmax(logits)) - wanted[batch]
            step = matrix.T @ errors
            squares[used] += np.einsum("ij,ij->i", step, step)
            step *= (LEARNING_RATE / np.sqrt(squares[used]))[:, None]
            used_weights -= step
            weights[used] = used_weights
    return Regression(weights, offsets)


def _on_used_columns(ngrams: Ngrams) -> tuple[Integers, csr_array]:
    """Return the columns that any of the rows has, and the matrix of only those."""
    columns = ngrams.columns.astype(np.intp)
    is_used = np.zeros(COLUMNS, dtype=bool)
    is_used[columns] = True
    used = np.flatnonzero(is_used)
    place_of = np.empty(COLUMNS, np.int32)
    place_of[used] = np.arange(len(used))
    values = np.repeat(ngrams.values, ngrams.counts)
    parts = values, place_of[columns], ngrams.bounds.astype(np.int32)
    return used, csr_array(parts, shape=(len(ngrams), len(used)))
