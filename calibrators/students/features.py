"""What a student reads of a row, and how alike two rows are by that.

Stored students depend on every constant here.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.sparse import csr_array

from calibrators.arrays import Flags, Floats, Integers
from calibrators.ngrams import hashed_ngrams

# `embedding` reads the n-grams too, since they cost next to nothing beside it.
Reads = Literal["ngrams", "embedding"]

COLUMN_BITS = 16
COLUMNS = 1 << COLUMN_BITS
SHORTEST, LONGEST = 3, 6
ROWS_AT_ONCE = 256
# Comparing every pair of longer texts would take minutes.
FIRST_CHARACTERS = 750
LAST_CHARACTERS = 250
EMBEDDING_WEIGHT = 2.0
EMBEDDING_SHARPNESS = 2.0


@dataclass(frozen=True)
class Features:
    ngrams: csr_array  # (rows, COLUMNS), each row of length one
    embedding: Floats  # (rows, dimensions). It has no columns where it was not read

    def __len__(self) -> int:
        return len(self.embedding)

    def __getitem__(self, rows: Integers | Flags) -> "Features":
        return Features(self.ngrams[rows], self.embedding[rows])


def sparse_ngrams(texts: Sequence[str]) -> csr_array:
    """Return which hashed character n-grams each text has, (rows, COLUMNS), in rows of length one.

    `texts` must be in the form that `plain_text` gives.
    """
    columns = [np.empty(0, np.uint16)]
    counts = [np.empty(0, int)]
    for start in range(0, len(texts), ROWS_AT_ONCE):
        block = [_marked_excerpt(text) for text in texts[start : start + ROWS_AT_ONCE]]
        # A cell has its row in the high bits, and its column in the low 16.
        cells = np.concatenate(
            [
                (rows << COLUMN_BITS) | (hashes >> np.uint64(64 - COLUMN_BITS)).astype(np.int32)
                for rows, hashes in hashed_ngrams(block, SHORTEST, LONGEST)
            ]
        )
        cells.sort()
        cells = cells[np.diff(cells, prepend=-1) > 0]  # each once
        row_starts = np.searchsorted(cells, np.arange(len(block) + 1) << COLUMN_BITS)
        columns.append(cells.astype(np.uint16))
        counts.append(np.diff(row_starts))
    return from_columns(np.concatenate(columns), np.concatenate(counts))


def _marked_excerpt(text: str) -> str:
    """Cut out a long text's middle, and mark its first word, which often tells the most."""
    if len(text) <= FIRST_CHARACTERS + LAST_CHARACTERS:
        return f"^ {text} "
    return f"^ {text[:FIRST_CHARACTERS]} {text[-LAST_CHARACTERS:]} "


def from_columns(columns: Integers, counts: Integers) -> csr_array:
    """Build the n-gram matrix, in rows of length one, from the columns that each row has.

    The first `counts[0]` of `columns` are the first row's, and so on.
    """
    values = np.repeat(np.maximum(counts, 1).astype(np.float32) ** -0.5, counts)
    ends = np.concatenate([[0], np.cumsum(counts)], dtype=np.int32)
    return csr_array((values, columns.astype(np.int32), ends), shape=(len(counts), COLUMNS))


def embedding_kernel(first: Floats, second: Floats) -> Floats:
    """Return the RBF kernel between two sets of unit vectors, (rows of first, rows of second).

    A linear kernel loses five points of accuracy where there are dozens of labels.
    """
    kernel = first.astype(np.float32, copy=False) @ second.astype(np.float32, copy=False).T
    kernel -= 1
    kernel *= EMBEDDING_SHARPNESS
    return np.asarray(EMBEDDING_WEIGHT * np.exp(kernel, out=kernel))
