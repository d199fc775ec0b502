"""Text -> counts of its character n-grams, hashed into a fixed number of columns.

Stored classifiers depend on every constant here: to change one, add a new kind of feature.
"""

from collections.abc import Sequence

import numpy as np

from linc.inference.arrays import Floats
from linc.inference.features import hashed_ngrams, plain_text

COLUMN_BITS = 11
COLUMNS = 1 << COLUMN_BITS
SHORTEST, LONGEST = 2, 4
ROWS_AT_ONCE = 128


def ngram_features(texts: Sequence[str]) -> Floats:
    """Return hashed n-gram counts, (rows, COLUMNS) in float32, each row of length one.

    Case and spacing do not count.
    """
    features = np.empty((len(texts), COLUMNS), dtype=np.float32)
    for start in range(0, len(texts), ROWS_AT_ONCE):
        block = slice(start, start + ROWS_AT_ONCE)
        features[block] = _block_features(texts[block])
    return features


def _block_features(texts: Sequence[str]) -> Floats:
    """Signed feature hashing (Weinberger et al., 2009), on the square roots of the counts."""
    padded = [f" {plain_text(text)} " for text in texts]
    # A cell is a row, a column and, in its lowest bit, a sign. The signs make collisions cancel.
    cells = [
        rows * 2 * COLUMNS + (hashes >> np.uint64(63 - COLUMN_BITS)).astype(np.intp)
        for rows, hashes in hashed_ngrams(padded, SHORTEST, LONGEST)
    ]
    distinct_cells, counts = np.unique(np.concatenate(cells), return_counts=True)
    signs = 1 - 2 * (distinct_cells % 2)
    sums = np.bincount(distinct_cells // 2, np.sqrt(counts) * signs, len(texts) * COLUMNS)
    features = sums.reshape(-1, COLUMNS)
    lengths = np.sqrt(np.einsum("ij,ij->i", features, features))
    return np.asarray(features / np.maximum(lengths, 1e-12)[:, None])
