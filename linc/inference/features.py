"""What a student reads of a row, and how alike two rows are by that.

Stored students depend on every constant here.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from linc.inference.arrays import Flags, Floats, Integers, in_blocks

# `embedding` reads the n-grams too, since they cost next to nothing beside it.
Reads = Literal["ngrams", "embedding"]

COLUMN_BITS = 16
COLUMNS = 1 << COLUMN_BITS
SHORTEST, LONGEST = 3, 6
MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
# Comparing every pair of longer texts would take minutes.
FIRST_CHARACTERS = 750
LAST_CHARACTERS = 250
EMBEDDING_WEIGHT = 2.0
EMBEDDING_SHARPNESS = 2.0
# These two keep the work within the processor's cache, and change no result.
ROWS_HASHED_AT_ONCE = 128
WEIGHTS_GATHERED_AT_ONCE = 100_000
WIDTH_STEP = 32


def _mixed(hashes: Integers, added: Integers | int = 0) -> Integers:
    return np.asarray(((hashes ^ (hashes >> np.uint64(29))) + added) * MULTIPLIER)


_COLUMN_KEYS = _mixed(_mixed(_mixed(np.arange(COLUMNS, dtype=np.uint64), 1)))


@dataclass(frozen=True)
class Ngrams:
    """Which hashed n-grams each row has: a sparse (rows, COLUMNS) matrix, in rows of length one."""

    columns: Integers  # uint16: the first row's in rising order, then the second's, and so on
    counts: Integers  # (rows,)

    @classmethod
    def of(cls, texts: Sequence[str]) -> "Ngrams":
        """`texts` must be in the form that `plain_text` gives."""
        starts = range(0, len(texts), ROWS_HASHED_AT_ONCE)
        return cls.stacked([_hashed(texts[at : at + ROWS_HASHED_AT_ONCE]) for at in starts])

    @classmethod
    def stacked(cls, parts: Sequence["Ngrams"]) -> "Ngrams":
        columns = [np.empty(0, np.uint16), *(part.columns for part in parts)]
        counts = [np.empty(0, int), *(part.counts for part in parts)]
        return cls(np.concatenate(columns), np.concatenate(counts))

    def __len__(self) -> int:
        return len(self.counts)

    def __getitem__(self, rows: Integers | Flags) -> "Ngrams":
        counts, starts = self.counts[rows], self.bounds[:-1][rows]
        spans = zip(starts.tolist(), (starts + counts).tolist(), strict=True)
        columns = [self.columns[start:end] for start, end in spans]
        return Ngrams(np.concatenate([self.columns[:0], *columns]), counts)

    @cached_property
    def bounds(self) -> Integers:
        """(rows + 1,): where each row's columns start, and where the last row's end."""
        return np.concatenate([[0], np.cumsum(self.counts)])

    @property
    def values(self) -> Floats:
        """(rows,): what the matrix holds in each column that a row has."""
        return np.maximum(self.counts, 1).astype(np.float32) ** -0.5

    def keys(self) -> Integers:
        """(rows,): a 64-bit hash of each row's columns, by which a row is recognised."""
        keys = np.zeros(len(self), np.uint64)
        for rows in in_blocks(np.flatnonzero(self.counts)):
            start, end = self.bounds[rows[0]], self.bounds[rows[-1] + 1]
            of_columns = _COLUMN_KEYS.take(self.columns[start:end])
            keys[rows] = np.add.reduceat(of_columns, self.bounds[rows] - start)
        return keys

    def __matmul__(self, weights: Floats) -> Floats:
        """(COLUMNS, outputs) -> (rows, outputs). No row's result depends on the others.

        NumPy is quick only on rectangles. So each row is padded to a round number of columns, and
        rows of one width go together.
        """
        outputs = weights.shape[1]
        sums = np.zeros((len(self), 1, outputs), np.float32)
        widths = -(-self.counts // WIDTH_STEP) * WIDTH_STEP
        padded = np.concatenate([self.columns, np.zeros(WIDTH_STEP, np.uint16)])
        values = self.values
        for width in np.unique(widths[widths > 0]).tolist():
            runs = sliding_window_view(padded, width)  # the columns from each place on
            of_width = np.flatnonzero(widths == width)
            step = max(WEIGHTS_GATHERED_AT_ONCE // (width * outputs), 1)
            for block in in_blocks(of_width):
                columns = runs[self.bounds[block]]
                is_own = np.arange(width) < self.counts[block, None]
                factors = (is_own * values[block, None])[:, None]
                for at in range(0, len(block), step):
                    part = slice(at, at + step)
                    sums[block[part]] = factors[part] @ weights.take(columns[part], axis=0)
        return sums[:, 0]


@dataclass(frozen=True)
class Features:
    ngrams: Ngrams
    embedding: Floats  # (rows, dimensions). It has no columns where it was not read

    def __len__(self) -> int:
        return len(self.embedding)

    def __getitem__(self, rows: Integers | Flags) -> "Features":
        return Features(self.ngrams[rows], self.embedding[rows])


def plain_text(text: str) -> str:
    return " ".join(text.lower().split())


def hashed_ngrams(
    texts: Sequence[str], shortest: int, longest: int
) -> Iterator[tuple[Integers, Integers]]:
    """For each n in turn, yield the row and the 64-bit hash of every character n-gram.

    The texts are joined and hashed as one array. Each pass extends every hash by one character.
    """
    encoded = "".join(texts).encode("utf-32-le", "surrogatepass")
    characters = np.frombuffer(encoded, "<u4").astype(np.uint64)
    row_of_character = np.repeat(np.arange(len(texts), dtype=np.int32), list(map(len, texts)))
    hashes: Integers = np.zeros_like(characters)
    for n in range(1, longest + 1):
        last_characters = characters[n - 1 :]
        count = len(last_characters)
        hashes = _mixed(hashes[:count], last_characters)
        if n >= shortest:
            rows = row_of_character[n - 1 :]
            within_one_text = rows == row_of_character[:count]
            yield rows[within_one_text], hashes[within_one_text]


def _hashed(texts: Sequence[str]) -> Ngrams:
    # A cell has its row in the high bits, and its column in the low 16.
    cells = np.concatenate(
        [
            (rows << COLUMN_BITS) | (hashes >> np.uint64(64 - COLUMN_BITS)).astype(np.int32)
            for rows, hashes in hashed_ngrams([*map(_marked_excerpt, texts)], SHORTEST, LONGEST)
        ]
    )
    cells.sort()
    is_first = np.ones(len(cells), dtype=bool)
    np.not_equal(cells[1:], cells[:-1], out=is_first[1:])
    cells = cells[is_first]
    bounds = np.searchsorted(cells, np.arange(len(texts) + 1, dtype=np.int32) << COLUMN_BITS)
    return Ngrams(cells.astype(np.uint16), bounds[1:] - bounds[:-1])


def _marked_excerpt(text: str) -> str:
    """Cut out a long text's middle, and mark its first word, which often tells the most."""
    if len(text) <= FIRST_CHARACTERS + LAST_CHARACTERS:
        return f"^ {text} "
    return f"^ {text[:FIRST_CHARACTERS]} {text[-LAST_CHARACTERS:]} "


def embedding_kernel(first: Floats, second: Floats) -> Floats:
    """Return the RBF kernel between two sets of unit vectors, (rows of first, rows of second).

    A linear kernel loses five points of accuracy where there are dozens of labels.
    """
    kernel = first.astype(np.float32, copy=False) @ second.astype(np.float32, copy=False).T
    kernel -= 1
    kernel *= EMBEDDING_SHARPNESS
    np.exp(kernel, out=kernel)
    kernel *= EMBEDDING_WEIGHT
    return np.asarray(kernel)
