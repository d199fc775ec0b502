"""A row's cells as JSON, with a note of each type that JSON lacks, so that they can be restored."""

import base64
from collections.abc import Callable, Mapping
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any

from pydantic_core import from_json, to_json

from service.files.cells import ABSENT, Absent, Formatted, as_json

# By column, the name of the cell's type and its number format. Either may be empty.
CellTypes = dict[str, tuple[str, str]]

READERS: dict[str, Callable[[Any], Any]] = {
    "datetime": datetime.fromisoformat,
    "date": date.fromisoformat,
    "time": time.fromisoformat,
    "duration": lambda seconds: timedelta(seconds=seconds),
    "decimal": Decimal,
    "bytes": base64.b64decode,
    "float": float,
}


def stored_cells(cells: Mapping[str, Any]) -> tuple[dict[str, Any], CellTypes]:
    values: dict[str, Any] = {}
    types: CellTypes = {}
    for column, cell in cells.items():
        if type(cell) is str:
            values[column] = cell
        elif not isinstance(cell, Absent):
            value, number_format = cell, ""
            if isinstance(cell, Formatted):
                value, number_format = cell.value, cell.number_format
            values[column], type_name = _as_stored(value)
            if type_name or number_format:
                types[column] = type_name, number_format
    return values, types


def _as_stored(value: Any) -> tuple[Any, str]:
    match value:
        case datetime():
            return str(value), "datetime"
        case date():
            return str(value), "date"
        case time():
            return str(value), "time"
        case timedelta():
            return value.total_seconds(), "duration"
        case Decimal():
            return str(value), "decimal"
        case bytes():
            return base64.b64encode(value).decode(), "bytes"
        case float() if str(value) in ("nan", "inf", "-inf"):  # which Postgres would refuse
            return str(value), "float"
        case list() | tuple() | dict():
            return from_json(to_json(as_json(value), inf_nan_mode="null")), ""
    return value, ""


def restored_cell(values: Mapping[str, Any], types: CellTypes | None, column: str) -> Any:
    value = values.get(column, ABSENT)
    if not types or column not in types:
        return value
    type_name, number_format = types[column]
    if type_name:
        value = READERS[type_name](value)
    return Formatted(value, number_format) if number_format else value
