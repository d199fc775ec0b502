"""What is known of a workbook's sheets once they have been unpacked."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from service.errors import InvalidInput, TooLarge
from service.files.table import plain_title

OFFSET_BYTES = 8
SHEETS_NAMED = 20


@dataclass
class Sheet:
    title: str
    is_hidden: bool
    width: int = 0
    offsets: list[int] = field(default_factory=list)  # of its lists of rows, in the unpacked file
    # Cells merged down over several rows: by top row, each one's column index and bottom row.
    merged_down: dict[int, dict[int, int]] = field(default_factory=dict)


def titles_of(sheets: Sequence[Sheet]) -> str:
    return ", ".join(repr(sheet.title) for sheet in sheets[:SHEETS_NAMED])


def sheet_called(name: str, sheets: Sequence[Sheet]) -> Sheet:
    """Find a sheet by its title, in any case and spacing. An exact match wins."""
    alike = [sheet for sheet in sheets if plain_title(sheet.title) == plain_title(name)]
    if not alike:
        raise InvalidInput(
            "unknown_sheet", f"The workbook has no sheet {name!r}. It has {titles_of(sheets)}."
        )
    return next((sheet for sheet in alike if sheet.title == name), alike[0])


def workbook_too_large() -> TooLarge:
    return TooLarge(
        "file_too_large",
        "The workbook takes too much memory to read. Delete any cells that lie far from the "
        "table, or save the sheet as CSV.",
    )
