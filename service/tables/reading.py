"""Reads CSV, TSV, xlsx, JSON and JSONL, a row at a time."""

import csv
import json
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from datetime import date, time, timedelta
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import openpyxl
from pydantic_core import from_json

from service.errors import InvalidInput

# The first is in no text. It finds a header of one column, whose cells may then hold commas.
DELIMITERS = "\x1f,;\t|"
LINES_BEFORE_HEADER = 30
MAX_LINE_CHARACTERS = 4_000_000
# An overlong text should be its own row's error, not the parser's.
csv.field_size_limit(MAX_LINE_CHARACTERS)

Lines = Iterator[tuple[int, list[Any]]]


@dataclass(frozen=True)
class Record:
    place: str  # such as "line 7"
    cells: list[Any]
    problem: str | None = None  # why the row cannot be used


@dataclass(frozen=True)
class Table:
    header: list[str]
    records: Callable[[], Iterator[Record]]  # each call reads the file afresh

    def column(self, name: str) -> int | None:
        """Where `name` is, in any case and spacing. An exact match wins."""
        exact = [index for index, title in enumerate(self.header) if title == name]
        found = exact or [i for i, title in enumerate(self.header) if _plain(title) == _plain(name)]
        if len(found) > 1:
            raise InvalidInput(
                "ambiguous_column", f"Several columns are called {name!r}. Rename all but one."
            )
        return found[0] if found else None

    def inputs(self, column_of: dict[str, str]) -> Iterator[tuple[Record, dict[str, Any]]]:
        """Each record with its values by field, and its `id` if it has one."""
        places = {field: self.column(name) for field, name in {"id": "id", **column_of}.items()}
        texts = column_of.keys() - {"label"}
        for record in self.records():
            values = {f: record.cells[place] for f, place in places.items() if place is not None}
            # One blank among several fields is a value. Anything else that is blank is missing.
            given = {field: value for field, value in values.items() if not is_blank(value)}
            if given.keys() & texts:
                given |= {field: _tidy(values[field]) for field in texts}
            yield record, given


def _tidy(cell: Any) -> Any:
    """Without the differences that a sheet does not show, but that a model would read."""
    if isinstance(cell, str):
        return unicodedata.normalize("NFC", cell).replace("\xa0", " ").strip()
    return "" if cell is None else cell


def columns_for(fields: Sequence[str], text_column: str | None) -> dict[str, str]:
    """Each field's column: its own name, but `text_column` for `text` or else the first."""
    renamed = {"text" if "text" in fields else fields[0]: text_column} if text_column else {}
    return {field: field for field in fields} | renamed


def table_of_texts(columns: Sequence[str], texts: Sequence[str]) -> Table:
    if len(columns) > 1:
        raise InvalidInput("missing_field", f"Give a file with the columns {', '.join(columns)}.")
    records = [Record(f"text {number}", [text]) for number, text in enumerate(texts, start=1)]
    return Table(list(columns), partial(iter, records))


def is_blank(cell: Any) -> bool:
    return cell is None or (isinstance(cell, str) and not cell.strip())


def _plain(title: Any) -> str:
    return "".join(str(title).casefold().replace("_", " ").split())


def open_table(path: Path, columns: Sequence[str], encoding: str | None = None) -> Table:
    """The table whose header has all of `columns`. The file's ending tells its format."""
    suffix = path.suffix.lower()
    if suffix in {".xls", ".ods", ".numbers", ".parquet"}:
        raise InvalidInput(
            "unreadable_file", f"{suffix} files are not read. Save it as .xlsx or .csv."
        )
    if suffix in {".xlsx", ".xlsm"}:
        with _workbook(path) as workbook:
            sheets = [partial(_sheet_lines, path, sheet.title) for sheet in workbook.worksheets]
        return _find_header([(sheet, None) for sheet in sheets], columns, "row")
    if suffix == ".json":
        return _object_table(partial(_json_items, path, encoding), columns)
    if suffix in {".jsonl", ".ndjson"}:
        return _object_table(partial(json_lines, path, encoding), columns)
    readings = [(partial(_csv_lines, path, encoding, each), each) for each in DELIMITERS]
    return _find_header(readings, columns, "line")


def _text_lines(path: Path, encoding: str | None) -> Iterator[str]:
    try:
        with path.open(encoding=encoding or "utf-8") as file:
            for number, line in enumerate(iter(partial(file.readline, MAX_LINE_CHARACTERS), ""), 1):
                if len(line) >= MAX_LINE_CHARACTERS:
                    raise InvalidInput(
                        "line_too_long", f"Line {number} is over {MAX_LINE_CHARACTERS} characters."
                    )
                yield line.removeprefix("\ufeff")
    except (UnicodeError, LookupError) as error:
        raise _wrong_encoding(encoding) from error


def _wrong_encoding(encoding: str | None) -> InvalidInput:
    return InvalidInput(
        "wrong_encoding",
        f"The file is not {encoding or 'UTF-8'} text. Save it as UTF-8, or name its encoding with "
        "--encoding (`?encoding=` over HTTP), such as cp1252 or utf-16.",
    )


def _csv_lines(path: Path, encoding: str | None, delimiter: str, *, strict: bool = True) -> Lines:
    reader = csv.reader(
        _text_lines(path, encoding), delimiter=delimiter, skipinitialspace=True, strict=strict
    )
    start = 1
    try:
        for cells in reader:
            yield start, cells
            start = reader.line_num + 1
    except csv.Error as error:
        raise InvalidInput(
            "unreadable_file",
            f"The row that starts on line {start} has a stray or unclosed quote ({error}). "
            "Put the whole cell in quotes, and write each quote inside it twice.",
        ) from error


@contextmanager
def _workbook(path: Path) -> Iterator[Any]:
    try:
        workbook = openpyxl.load_workbook(path, read_only=True, data_only=True)
    except (BadZipFile, KeyError) as error:
        raise InvalidInput(
            "unreadable_file", "The file is not an Excel workbook, or it has a password."
        ) from error
    with closing(workbook):
        yield workbook


def _sheet_lines(path: Path, title: str, *, strict: bool = True) -> Lines:
    with _workbook(path) as workbook:
        sheet = workbook[title]
        sheet.reset_dimensions()  # some programs write a wrong size, which would hide rows
        for number, cells in enumerate(sheet.iter_rows(values_only=True), start=1):
            yield number, [str(c) if isinstance(c, date | time | timedelta) else c for c in cells]


def _find_header(
    readings: Sequence[tuple[Callable[..., Lines], str | None]], columns: Sequence[str], unit: str
) -> Table:
    """Each reading is a sheet, or the file split at one delimiter."""
    wanted = {_plain(name) for name in columns}
    heads = [
        (number, cells, read, delimiter)
        for read, delimiter in readings
        for number, cells in islice(read(strict=False), LINES_BEFORE_HEADER)
    ]
    matches = [head for head in heads if wanted <= set(map(_plain, head[1]))]
    if not matches:
        filled = (
            [cell for cell in cells if not is_blank(cell)] for n, cells, *_ in heads if n <= 5
        )
        raise _missing_columns(columns, max(filled, key=len, default=[]))
    # Of the delimiters, the one that finds the header first; of the sheets, the first that has it.
    start, titles, read, delimiter = min(
        matches, key=lambda head: (head[0], -len(head[1])) if head[3] else (0, 0)
    )
    header = ["" if title is None else str(title) for title in titles]

    def records() -> Iterator[Record]:
        for number, cells in read():
            if number <= start or cells == titles or all(map(is_blank, cells)):
                continue
            problem = None
            if not all(map(is_blank, cells[len(header) :])) and delimiter:
                problem = (
                    f"Line {number} has {len(cells)} cells, and the header {len(header)}. "
                    f"Put any text that holds {delimiter!r} in quotes."
                )
            padded = [*cells, *[None] * len(header)][: len(header)]
            yield Record(f"{unit} {number}", padded, problem)

    return Table(header, records)


def _missing_columns(columns: Sequence[str], found: Sequence[Any]) -> InvalidInput:
    if not found:
        return InvalidInput("no_rows", "The file is empty.")
    return InvalidInput(
        "missing_column",
        f"The file needs a header with {' and '.join(map(repr, columns))}, but it has "
        f"{', '.join(repr(str(title)[:40]) for title in found[:20])}. Name yours with "
        "--text-column and --label-column (`?text_column=` over HTTP).",
    )


def json_lines(path: Path, encoding: str | None) -> Iterator[Record]:
    """Each record has one cell: the line's value."""
    for number, line in enumerate(_text_lines(path, encoding), start=1):
        if line.strip():
            try:
                yield Record(f"line {number}", [from_json(line, allow_inf_nan=False)])
            except ValueError as error:
                yield Record(f"line {number}", [None], f"Line {number} is not JSON: {error}.")


def _json_items(path: Path, encoding: str | None) -> Iterator[Record]:
    try:
        items = json.loads(path.read_text(encoding or "utf-8").removeprefix("\ufeff"))
    except (UnicodeError, LookupError) as error:
        raise _wrong_encoding(encoding) from error
    except (ValueError, RecursionError) as error:
        raise InvalidInput(
            "unreadable_file",
            f"The file is not JSON ({error}). If it has an object a line, name it .jsonl.",
        ) from error
    if isinstance(items, dict):
        items = items.get("examples", items.get("inputs"))
    if not isinstance(items, list):
        raise InvalidInput("unreadable_file", "The JSON file must hold a list of rows.")
    return (Record(f"item {number}", [item]) for number, item in enumerate(items, start=1))


def _object_table(read: Callable[[], Iterator[Record]], columns: Sequence[str]) -> Table:
    def as_object(record: Record) -> dict[str, Any]:
        (value,) = record.cells
        if isinstance(value, dict):
            return value
        return {} if record.problem else {columns[0]: value}

    header = list({key: None for record in read() for key in as_object(record)})
    if not {*map(_plain, columns)} <= {*map(_plain, header)}:
        if problem := next((record.problem for record in read() if record.problem), None):
            raise InvalidInput("unreadable_file", problem)
        raise _missing_columns(columns, header)

    def records() -> Iterator[Record]:
        for record in read():
            yield Record(record.place, list(map(as_object(record).get, header)), record.problem)

    return Table(header, records)
