"""Type aliases for arrays, and a way to work through large ones in blocks."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Integers = NDArray[np.integer[Any]]
Flags = NDArray[np.bool_]
# Each row's label as (rows,) integers, or its several labels as (rows, labels) flags.
Targets = NDArray[Any]

ROWS_AT_ONCE = 1000


def one_hot(indices: Integers, columns: int) -> Flags:
    """(rows,) -> (rows, columns): true in the column that each index names, if there is one."""
    return np.asarray(indices[:, None] == np.arange(columns))


def in_blocks(rows: Integers) -> list[Integers]:
    """Split row numbers into blocks, which bounds the memory that working on them takes."""
    return [rows[start : start + ROWS_AT_ONCE] for start in range(0, len(rows), ROWS_AT_ONCE)]
