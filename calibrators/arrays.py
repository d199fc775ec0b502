"""Type aliases for arrays, and a way to work through large ones in blocks."""

from linc.inference.arrays import (
    ROWS_AT_ONCE,
    Flags,
    Floats,
    Integers,
    Targets,
    in_blocks,
    log_softmax,
    one_hot,
)

__all__ = [
    "ROWS_AT_ONCE",
    "Flags",
    "Floats",
    "Integers",
    "Targets",
    "in_blocks",
    "log_softmax",
    "one_hot",
]
