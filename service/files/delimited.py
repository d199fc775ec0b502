"""Each text format as numbered lines of cells, or as JSON values."""

import csv
import re
from collections.abc import Iterator
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

from pydantic_core import from_json

from service.errors import InvalidInput
from service.files.table import Record

MAX_LINE_CHARACTERS = 16_000_000  # JSON may spell each of a field's characters with twelve
# An overlong text should be its own row's error, not the parser's.
csv.field_size_limit(MAX_LINE_CHARACTERS)
QUOTED = re.compile(r'"(?:[^"]|"")*+"')

Lines = Iterator[tuple[int, list[Any]]]


def too_many_rows(limit: int) -> InvalidInput:
    return InvalidInput(
        "too_many_examples", f"The file has over {limit} rows, the limit. Give a random sample."
    )


def _text_lines(path: Path, encoding: str | None) -> Iterator[str]:
    try:
        with path.open(encoding=encoding or "utf-8") as file:
            for number, line in enumerate(iter(partial(file.readline, MAX_LINE_CHARACTERS), ""), 1):
                if len(line) >= MAX_LINE_CHARACTERS:
                    raise InvalidInput(
                        "line_too_long", f"Line {number} is over {MAX_LINE_CHARACTERS} characters."
                    )
                line.encode()  # a few codecs let half a character through
                yield line.removeprefix("\ufeff")
    except (UnicodeError, LookupError) as error:
        raise _wrong_encoding(encoding) from error


def _wrong_encoding(encoding: str | None) -> InvalidInput:
    return InvalidInput(
        "wrong_encoding",
        f"The file is not {encoding or 'UTF-8'} text. Save it as UTF-8, or name its encoding with "
        "--encoding (`?encoding=` over HTTP), such as cp1252 or utf-16.",
    )


def csv_lines(path: Path, encoding: str | None, delimiter: str, *, strict: bool = True) -> Lines:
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


def has_a_row_on_each_line(path: Path, encoding: str | None, after: int, tabs: int) -> bool:
    lines = islice(_text_lines(path, encoding), after, None)
    return all(line.count("\t") == tabs for line in lines if line.strip())


def tab_lines(path: Path, encoding: str | None) -> Lines:
    """Most programs write TSV with no quoting, so only a well-quoted cell loses its quotes."""
    for number, line in enumerate(_text_lines(path, encoding), start=1):
        cells = line.removesuffix("\n").split("\t")
        yield number, [c[1:-1].replace('""', '"') if QUOTED.fullmatch(c) else c for c in cells]


def json_lines(path: Path, encoding: str | None) -> Iterator[Record]:
    """Each record has one cell: the line's value."""
    for number, line in enumerate(_text_lines(path, encoding), start=1):
        if line.strip():
            try:
                yield Record(f"line {number}", [from_json(line, allow_inf_nan=False)])
            except ValueError as error:
                yield Record(f"line {number}", [None], f"Line {number} is not JSON: {error}.")


def json_items(path: Path, encoding: str | None) -> Iterator[Record]:
    try:
        items = from_json(
            path.read_text(encoding or "utf-8").removeprefix("\ufeff").encode(), allow_inf_nan=False
        )
    except (UnicodeError, LookupError) as error:
        raise _wrong_encoding(encoding) from error
    except ValueError as error:
        raise InvalidInput(
            "unreadable_file",
            f"The file is not JSON ({error}). If it has an object a line, name it .jsonl.",
        ) from error
    if isinstance(items, dict):
        items = items.get("examples", items.get("inputs"))
    if not isinstance(items, list):
        raise InvalidInput("unreadable_file", "The JSON file must hold a list of rows.")
    return (Record(f"item {number}", [item]) for number, item in enumerate(items, start=1))
