"""Text -> counts of its short runs of characters, hashed into a fixed number of columns.

Stored classifiers depend on every constant here: to change one, add a new kind of feature.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from calibrators.arrays import Floats, Integers

COLUMN_BITS = 11
COLUMNS = 1 << COLUMN_BITS
SHORTEST, LONGEST = 2, 4
MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
ROWS_AT_ONCE = 128


def ngram_features(texts: Sequence[str]) -> Floats:
    """(rows, COLUMNS) in float32, each row of length one. Case and spacing do not count."""
    features = np.empty((len(texts), COLUMNS), dtype=np.float32)
    for start in range(0, len(texts), ROWS_AT_ONCE):
        block = slice(start, start + ROWS_AT_ONCE)
        features[block] = _block_features(texts[block])
    return features


def plain_text(text: str) -> str:
    return " ".join(text.lower().split())


def hashed_runs(
    texts: Sequence[str], shortest: int, longest: int
) -> Iterator[tuple[Integers, Integers]]:
    """For each length in turn, the row and the hash of every run of characters that long."""
    encoded = "".join(texts).encode("utf-32-le", "surrogatepass")
    characters = np.frombuffer(encoded, "<u4").astype(np.uint64)
    row_of = np.repeat(np.arange(len(texts), dtype=np.int32), [*map(len, texts)])
    hashes = np.zeros_like(characters)
    for extra in range(longest):
        ends = characters[extra:]
        hashes = hashes[: len(ends)]
        hashes = ((hashes ^ (hashes >> np.uint64(29))) + ends) * MULTIPLIER
        if extra + 1 >= shortest:
            rows = row_of[extra:]
            within = rows == row_of[: len(ends)]
            yield rows[within], hashes[within]


def _block_features(texts: Sequence[str]) -> Floats:
    padded = [f" {plain_text(text)} " for text in texts]
    # Each column is counted in two halves, one added and one taken away, so that clashes cancel.
    cells = [
        rows * 2 * COLUMNS + (hashes >> np.uint64(63 - COLUMN_BITS)).astype(np.intp)
        for rows, hashes in hashed_runs(padded, SHORTEST, LONGEST)
    ]
    cell, counts = np.unique(np.concatenate(cells), return_counts=True)
    values = np.sqrt(counts) * (1 - 2 * (cell % 2))
    features = np.bincount(cell // 2, values, len(texts) * COLUMNS).reshape(-1, COLUMNS)
    lengths = np.sqrt(np.einsum("ij,ij->i", features, features))
    return np.asarray(features / np.maximum(lengths, 1e-12)[:, None])
