"""Text -> counts of its character n-grams, hashed into a fixed number of columns.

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
    """Return hashed n-gram counts, (rows, COLUMNS) in float32, each row of length one.

    Case and spacing do not count.
    """
    features = np.empty((len(texts), COLUMNS), dtype=np.float32)
    for start in range(0, len(texts), ROWS_AT_ONCE):
        block = slice(start, start + ROWS_AT_ONCE)
        features[block] = _block_features(texts[block])
    return features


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
    hashes = np.zeros_like(characters)
    for n in range(1, longest + 1):
        last_characters = characters[n - 1 :]
        count = len(last_characters)
        hashes = hashes[:count]
        hashes = ((hashes ^ (hashes >> np.uint64(29))) + last_characters) * MULTIPLIER
        if n >= shortest:
            rows = row_of_character[n - 1 :]
            within_one_text = rows == row_of_character[:count]
            yield rows[within_one_text], hashes[within_one_text]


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
