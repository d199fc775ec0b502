"""What calamine leaves out of a sheet: the cells' number formats, and formulas' errors."""

from collections.abc import Iterator
from typing import NamedTuple, Protocol

PLAIN_FORMATS = {"General", "@"}


class CellStyle(NamedTuple):
    number_format: str | None
    error: str | None = None


# Each row's number, and by column index its cells that have a format or an error.
StyledRows = Iterator[tuple[int, dict[int, CellStyle]]]


class Styles(Protocol):
    def rows(self, title: str) -> StyledRows: ...
