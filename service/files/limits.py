"""Limits on what a file holds, so that no file can take all the memory or time."""

from service.errors import TooLarge

MAX_COLUMNS = 16_384  # as in a spreadsheet
MAX_ROW_CHARACTERS = 16_000_000  # JSON may spell each of a field's characters with twelve
# Empty cells take next to no room in a file, so a small one can stand for a vast table.
CELLS_IN_ANY_FILE, CELLS_FOR_EACH_BYTE = 20_000_000, 20


def check_width(columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise TooLarge(
            "too_many_columns",
            f"The file has over {MAX_COLUMNS} columns, the limit. Delete those you do not need.",
        )


def rows_that_fit(columns: int, file_bytes: int) -> int:
    """Return the most rows that a file of this size and width may have."""
    return (CELLS_IN_ANY_FILE + CELLS_FOR_EACH_BYTE * file_bytes) // max(columns, 1)


def too_sparse(columns: int) -> TooLarge:
    return TooLarge(
        "file_too_large",
        f"The table is {columns} columns wide, and has over {CELLS_IN_ANY_FILE} cells, most of "
        "them empty. Delete the columns and rows that are not needed.",
    )


def too_many_rows(limit: int) -> TooLarge:
    return TooLarge("too_many_rows", f"The file has over {limit} rows, the limit. Split it.")


def row_too_large(place: str) -> TooLarge:
    return TooLarge(
        "line_too_long",
        f"{place.capitalize()} has over {MAX_ROW_CHARACTERS} characters, or millions of values. "
        "Shorten it, or look for a quote that is never closed.",
    )
