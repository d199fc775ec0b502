"""The values that a cell can hold, and each as a text or as JSON.

A cell keeps the type that its file gave it, so that it can be written back as it was.
"""

import json
import math
from dataclasses import dataclass
from datetime import date, time, timedelta
from decimal import Decimal
from typing import Any

from service.files.number_formats import is_code, shown_number


class ErrorCell(str):
    """A formula's failure, such as #N/A: no value, though it is copied to the output."""


class Absent(str):
    """An empty cell that stands for a key which a JSON row does not have."""


ABSENT = Absent()


@dataclass(frozen=True, slots=True)
class Formatted:
    """A spreadsheet's number or date, with the format that it is shown in."""

    value: int | float | date | time | timedelta
    number_format: str


def is_empty(cell: Any) -> bool:
    if isinstance(cell, str):
        return not cell.strip()
    return cell is None or (isinstance(cell, float) and math.isnan(cell))


def is_blank(cell: Any) -> bool:
    return is_empty(cell) or isinstance(cell, ErrorCell)


def as_text(cell: Any) -> str:
    """Spell a cell as it is written in a CSV file. Dates are in ISO order."""
    if isinstance(cell, str):
        return cell
    if cell is None:
        return ""
    if isinstance(cell, int | float | list | tuple | dict):
        return json.dumps(cell, ensure_ascii=False, default=as_json)
    if isinstance(cell, Formatted):
        if isinstance(cell.value, int | float):
            return shown_number(cell.value, cell.number_format)
        return str(cell.value)
    if isinstance(cell, bytes):
        return cell.decode(errors="backslashreplace")
    return f"{cell:f}" if isinstance(cell, Decimal) else str(cell)


def unformatted(cell: Any) -> Any:
    """Return the cell's value, for a file that has types but no formats. 00007 stays a text."""
    if isinstance(cell, Formatted):
        is_number = isinstance(cell.value, int | float)
        return as_text(cell) if is_number and is_code(cell.number_format) else cell.value
    return None if isinstance(cell, Absent) else cell


def as_json(cell: Any) -> Any:
    """Return the cell in JSON's types. What JSON has no type for becomes a text."""
    value = unformatted(cell)
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, list | tuple):
        return [as_json(item) for item in value]
    if isinstance(value, dict):
        return {str(key): as_json(item) for key, item in value.items()}
    return as_text(value)
