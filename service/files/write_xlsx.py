"""Writes a workbook in which numbers and dates keep their formats, and no text is a formula."""

import math
import re
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from itertools import chain
from pathlib import Path
from typing import Any

from openpyxl import Workbook
from openpyxl.cell import WriteOnlyCell

from service.errors import InvalidInput
from service.files.cells import ErrorCell, Formatted, as_text, is_empty
from service.files.limits import MAX_COLUMNS
from service.files.output import Output

MAX_ROWS = 1_048_576
MAX_CELL_CHARACTERS = 32_767
DIGITS_KEPT = 15  # by a spreadsheet
LARGEST_NUMBER: int = 10**DIGITS_KEPT
FIRST_YEAR = 1900
# What XML cannot hold or would change, and the start of a text that only looks like an escape.
NEEDS_ESCAPE = re.compile("[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")


def write_xlsx(path: Path, output: Output) -> None:
    workbook = Workbook(write_only=True)
    sheet = workbook.create_sheet("labelled")
    rows = chain.from_iterable(zip(*part, strict=True) for part in output.parts)
    try:
        for number, row in enumerate(chain([output.header], rows), start=1):
            if number > MAX_ROWS or len(row) > MAX_COLUMNS:
                raise _too_large(number)
            sheet.append([_cell(sheet, value, number) for value in row])
    finally:  # only saving removes openpyxl's temporary file, which holds the text
        workbook.save(path)


def _too_large(row: int) -> InvalidInput:
    return InvalidInput(
        "too_large_for_xlsx", f"Row {row} is more than a sheet can hold. Write a .csv."
    )


def _cell(sheet: Any, value: Any, row: int) -> Any:
    if isinstance(value, Formatted):
        cell = _value_cell(sheet, value.value)
        cell.number_format = value.number_format
        return cell
    if _fits_a_cell(value):
        return _value_cell(sheet, value)
    if is_empty(value) and not (value and isinstance(value, str)):
        return None
    text = NEEDS_ESCAPE.sub(_escape, as_text(value))
    if text.isspace():  # it would be dropped as padding
        text = re.sub(r"\s", _escape, text)
    if len(text) > MAX_CELL_CHARACTERS:
        raise _too_large(row)
    cell = WriteOnlyCell(sheet, text)
    cell.data_type = "e" if isinstance(value, ErrorCell) else "s"
    return cell


def _escape(found: re.Match[str]) -> str:
    return f"_x{ord(found[0]):04X}_"


def _value_cell(sheet: Any, value: Any) -> Any:
    if not isinstance(value, float):
        return WriteOnlyCell(sheet, value)
    cell = WriteOnlyCell(sheet, repr(value))  # openpyxl would round the last digit away
    cell.data_type = "n"
    return cell


def _fits_a_cell(value: Any) -> bool:
    """Tell whether a spreadsheet has a type, other than text, that holds the value exactly."""
    if isinstance(value, float):
        return math.isfinite(value)
    if isinstance(value, int):
        return abs(value) < LARGEST_NUMBER
    if isinstance(value, Decimal):
        return value.is_finite() and len(value.as_tuple().digits) <= DIGITS_KEPT
    if isinstance(value, datetime | time) and value.tzinfo:
        return False
    if isinstance(value, date):
        return value.year >= FIRST_YEAR
    return isinstance(value, time | timedelta)
