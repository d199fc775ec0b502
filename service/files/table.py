"""A header and its rows, whatever file they came from."""

import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from service.errors import InvalidInput

FORMULA = re.compile(r"[\t\r]|\s*[=+\-@]")
QUOTED_FORMULA = re.compile(r'="([^"]*)"')


class ErrorCell(str):
    """A formula's failure, such as #N/A: no value, though it is copied to the output."""


@dataclass(slots=True)  # not frozen, which would slow every row
class Record:
    place: str  # such as "line 7"
    cells: list[Any]
    problem: str | None = None  # why the row cannot be used


@dataclass(frozen=True)
class Table:
    header: list[str]
    records: Callable[[], Iterator[Record]]  # each call reads the file afresh
    warning: str | None = None

    def column(self, name: str) -> int | None:
        """Where `name` is, in any case and spacing. An exact match wins."""
        exact = [index for index, title in enumerate(self.header) if title == name]
        found = exact or [
            i for i, title in enumerate(self.header) if plain_title(title) == plain_title(name)
        ]
        if len(found) > 1:
            raise InvalidInput(
                "ambiguous_column", f"Several columns are called {name!r}. Rename all but one."
            )
        return found[0] if found else None

    def inputs(self, column_of: dict[str, str]) -> Iterator[tuple[Record, dict[str, Any]]]:
        """Each record with its values by field, and its `id` if it has one."""
        places = {field: self.column(name) for field, name in {"id": "id", **column_of}.items()}
        found = [(field, at) for field, at in places.items() if at is not None]
        texts = [(field, at) for field, at in found if field in column_of.keys() - {"label"}]
        others = [place for place in found if place not in texts]
        for record in self.records():
            given, cells, has_text = {}, record.cells, False
            for field, at in others:
                if not is_blank(cell := _unguarded(cells[at])):
                    given[field] = cell
            for field, at in texts:
                cell = given[field] = _tidy(_unguarded(cells[at]))
                has_text = has_text or cell != ""
            # One blank among several fields is a value. Anything else that is blank is missing.
            yield record, given if has_text else {f: v for f, v in given.items() if v != ""}


def _unguarded(cell: Any) -> Any:
    """Without what exports, ours too, put around a text to keep a spreadsheet from changing it."""
    if not isinstance(cell, str) or cell[:1] not in "'=":
        return cell
    if cell.startswith("'") and FORMULA.match(cell, 1):
        return cell[1:]
    return quoted[1] if (quoted := QUOTED_FORMULA.fullmatch(cell)) else cell


def _tidy(cell: Any) -> Any:
    """Without the differences that a sheet does not show, but that a model would read."""
    if type(cell) is str:
        return unicodedata.normalize("NFC", cell).replace("\xa0", " ").strip()
    return "" if is_blank(cell) else cell


def columns_for(fields: Sequence[str], text_column: str | None) -> dict[str, str]:
    """Each field's column: its own name, but `text_column` for `text` or else the first."""
    renamed = {"text" if "text" in fields else fields[0]: text_column} if text_column else {}
    return {field: field for field in fields} | renamed


def table_of_texts(columns: Sequence[str], texts: Sequence[str]) -> Table:
    if len(columns) > 1:
        raise InvalidInput("missing_field", f"Give a file with the columns {', '.join(columns)}.")
    records = [Record(f"text {number}", [text]) for number, text in enumerate(texts, start=1)]
    return Table(list(columns), partial(iter, records))


def is_empty(cell: Any) -> bool:
    return cell is None or (isinstance(cell, str) and not cell.strip())


def is_blank(cell: Any) -> bool:
    return is_empty(cell) or isinstance(cell, ErrorCell)


def plain_title(title: Any) -> str:
    return "".join(str(title).casefold().replace("_", " ").split())
