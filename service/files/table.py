"""A header and its rows, whatever file they came from."""

import unicodedata
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from operator import itemgetter
from pathlib import Path
from typing import Any

from service.errors import InvalidInput
from service.files.cells import Formatted, as_json, as_text, is_blank
from service.files.formulas import unguarded

Line = tuple[int, list[Any]]  # a row's number in its file, and its cells
CellReader = Callable[[list[Any]], Any]  # takes a row's cells


@dataclass(slots=True)  # not frozen, which would slow every row
class Record:
    place: str  # such as "line 7"
    cells: list[Any]
    problem: str | None = None  # why the row cannot be used


@dataclass(frozen=True)
class Table:
    header: list[str]
    records: Callable[[], Iterator[Record]]  # each call reads the file afresh
    warnings: Sequence[str] = ()
    sheets: Sequence[str] = ()  # all of a workbook's
    sheet: str | None = None  # the one that was read
    sheet_is_a_guess: bool = False  # others would do as well
    has_lists: bool = False  # so that `[]`, and not an empty cell, says that no label applies
    parquet_file: Path | None = None

    def columns_called(self, name: str) -> list[int]:
        """Return where `name` is, in any case and spacing. Exact matches win."""
        exact = [index for index, title in enumerate(self.header) if title == name]
        if exact:
            return exact
        wanted = plain_title(name)
        return [index for index, title in enumerate(self.header) if plain_title(title) == wanted]

    def column(self, name: str) -> int | None:
        found = self.columns_called(name)
        if len(found) > 1:
            raise InvalidInput(
                "ambiguous_column", f"Several columns are called {name!r}. Rename all but one."
            )
        return found[0] if found else None

    def reader(self, name: str) -> CellReader | None:
        """Return what reads a column, or a path into one such as `annotations.0.label`."""
        if (index := self.column(name)) is not None:
            return itemgetter(index)
        first, *steps = name.split(".")
        if steps and (index := self.column(first)) is not None:
            return partial(_nested, index, steps)
        return None

    def inputs(
        self, column_of: dict[str, str], features: Sequence[str] = ()
    ) -> Iterator[tuple[Record, dict[str, Any]]]:
        """Yield each record with its values by field, and any `id` and `features` that it has."""
        optional = [(name, read) for name in ("id", *features) if (read := self.reader(name))]
        readers = [
            (field, read) for field, name in column_of.items() if (read := self.reader(name))
        ]
        for record in self.records():
            values, has_text = {}, False
            for field, read in readers:
                value = values[field] = _tidy(read(record.cells))
                has_text = has_text or value != ""
            if not has_text:  # one blank among several fields is a value, but all blank is none
                values = {}
            for name, read in optional:
                if not is_blank(given := read(record.cells)):
                    values[name] = as_input(given)
            yield record, values


def _nested(index: int, steps: list[str], cells: list[Any]) -> Any:
    value = cells[index]
    try:
        for step in steps:
            value = value[int(step)] if isinstance(value, list) else value[step]
    except (LookupError, TypeError, ValueError):
        return None
    return value


def as_input(cell: Any) -> Any:
    """Return what a person sees in the cell, in JSON's types."""
    if isinstance(cell, str):
        return unguarded(cell)
    if isinstance(cell, Formatted) or cell in (float("inf"), float("-inf")):
        return as_text(cell)
    return as_json(cell)


def _tidy(cell: Any) -> Any:
    """Remove the differences that a sheet does not show, but that a model would read."""
    if type(cell) is not str:
        return "" if is_blank(cell) else as_input(cell)
    text = unguarded(cell)
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    if not text.isascii():
        text = unicodedata.normalize("NFC", text).replace("\xa0", " ")
    return text.strip()


def columns_for(fields: Sequence[str], text_column: str | None) -> dict[str, str]:
    """Map each field to its column: its own name, but `text_column` for `text` or the first."""
    column_of = {field: field for field in fields}
    if text_column:
        column_of["text" if "text" in fields else fields[0]] = text_column
    return column_of


def table_of_texts(columns: Sequence[str], texts: Sequence[str]) -> Table:
    if len(columns) > 1:
        raise InvalidInput("missing_field", f"Give a file with the columns {', '.join(columns)}.")
    records = [Record(f"text {number}", [text]) for number, text in enumerate(texts, start=1)]
    return Table(list(columns), partial(iter, records))


def plain_title(title: Any) -> str:
    return "".join(as_text(title).casefold().replace("_", " ").split()).strip('"')
