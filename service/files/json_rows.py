"""The rows of a JSON or JSONL file, read a piece at a time."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TextIO

from pydantic_core import from_json

from service.errors import InvalidInput, ServiceError
from service.files.json_shape import SLICE_BYTES, check_shape
from service.files.limits import MAX_ROW_CHARACTERS, row_too_large
from service.files.text import BYTE_ORDER_MARK, opened, text_lines

PIECE_CHARACTERS = 256 * 1024
LISTS_OF_ROWS = ("examples", "inputs")
SPACE = re.compile(rf"[\s{BYTE_ORDER_MARK}]*+")
# An escaped backslash, a whole pair of surrogates, or (in the group) half of one.
SURROGATES = re.compile(
    r"\\\\|\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2}|(\\ud[89a-f][0-9a-f]{2})", re.IGNORECASE
)

Item = tuple[int, Any]  # a row's number, and its value


@dataclass(frozen=True)
class NotJson:
    problem: str


def _parse(text: str) -> Any:
    """Parse JSON as Python writes it: with NaN, and with half an emoji where a text was cut."""
    if "\\ud" in text or "\\uD" in text:
        text = SURROGATES.sub(lambda found: "\\ufffd" if found[1] else found[0], text)
    return from_json(text, allow_inf_nan=True)


def _check_size(text: str, place: str) -> None:
    """Refuse what would take far more memory once parsed than its characters do."""
    if len(text) > MAX_ROW_CHARACTERS:
        raise row_too_large(place)
    try:
        check_shape(text.encode())
    except ServiceError as error:
        raise row_too_large(place) from error


def json_lines(path: Path, encoding: str | None) -> Iterator[Item]:
    for number, line in enumerate(text_lines(path, encoding), start=1):
        if len(line) > SLICE_BYTES:
            _check_size(line, f"line {number}")
        if line.strip():
            try:
                yield number, _parse(line)
            except ValueError as error:
                yield number, NotJson(f"Line {number} is not JSON: {error}.")


def json_items(path: Path, encoding: str | None) -> Iterator[Item]:
    with opened(path, encoding) as file:
        cursor = _Cursor(file)
        rows = _rows_of_object(cursor) if cursor.peek() == "{" else cursor.items()
        yield from enumerate(rows, start=1)
        cursor.expect_end()


class _Cursor:
    """Walks a file's outermost list or object, and leaves each value in it to the parser."""

    def __init__(self, file: TextIO) -> None:
        self._file = file
        self._text, self._at = "", 0
        self._pieces_read = 0
        self._items_read = 0
        self.characters_in_values = 0

    def _read_more(self) -> bool:
        rest = self._text[self._at :]
        room = MAX_ROW_CHARACTERS + 1 - len(rest)
        piece = self._file.read(min(max(PIECE_CHARACTERS, len(rest)), room))
        self._text, self._at = rest + piece, 0
        self._pieces_read += 1
        return bool(piece)

    def peek(self) -> str:
        """Return the next character that is not a space, or "" at the end of the file."""
        while True:
            if space := SPACE.match(self._text, self._at):
                self._at = space.end()
            if self._at < len(self._text) or not self._read_more():
                return self._text[self._at : self._at + 1]

    def take(self, allowed: str) -> str:
        found = self.peek()
        if not found or found not in allowed:
            raise self._not_json(f"expected {' or '.join(allowed)}")
        self._at += 1
        return found

    def expect_end(self) -> None:
        if self.peek():
            raise self._not_json("more follows its end")

    def value(self) -> Any:
        self.peek()
        is_last_piece = False
        while True:
            try:
                _, end = json.JSONDecoder().raw_decode(self._text, self._at)
                # A number may go on in the next piece, after as much as "e+".
                if end + len("e+") < len(self._text) or is_last_piece:
                    text, self._at = self._text[self._at : end], end
                    self.characters_in_values += len(text)
                    return _parse(text)
            except json.JSONDecodeError as error:
                is_cut_short = "Unterminated" in error.msg or error.pos > len(self._text) - 20
                if is_last_piece or not is_cut_short:
                    raise self._not_json(error.msg.removesuffix(" starting at")) from error
            except (ValueError, RecursionError) as error:
                raise self._not_json("it nests too deep, or has too long a number") from error
            is_last_piece = not self._read_more()
            _check_size(self._text, f"item {self._items_read + 1}")

    def items(self) -> Iterator[Any]:
        self.take("[")
        if self.peek() == "]":
            self.take("]")
            return
        piece_tried = 0
        while True:
            values = []
            if piece_tried != self._pieces_read:
                piece_tried = self._pieces_read
                values = self._whole_items_in_piece()
            values = values or [self.value()]
            self._items_read += len(values)
            yield from values
            if self.take(",]") == "]":
                return

    def _whole_items_in_piece(self) -> list[Any]:
        """Parse many items in one call. A cut that is not between two items cannot parse."""
        for ending in ("},", ","):
            found = self._text.rfind(ending, self._at, self._at + PIECE_CHARACTERS)
            if found > self._at:
                comma = found + len(ending) - 1
                with suppress(ValueError):
                    values: list[Any] = _parse(f"[{self._text[self._at : comma]}]")
                    self._at = comma
                    return values
        return []

    def _not_json(self, cause: str) -> InvalidInput:
        return InvalidInput(
            "unreadable_file",
            f"The file is not JSON with a list of rows ({cause}, after {self._items_read} rows). "
            "If it has an object a line, name it .jsonl.",
        )


def _rows_of_object(cursor: _Cursor) -> Iterator[Any]:
    """Yield the rows of a request's body, or of a data frame that was saved as one object."""
    members: dict[str, Any] = {}
    has_list_of_rows = False
    cursor.take("{")
    while cursor.peek() == '"':
        key = cursor.value()
        cursor.take(":")
        if key in LISTS_OF_ROWS and cursor.peek() == "[" and not has_list_of_rows:
            has_list_of_rows = True
            yield from cursor.items()
        elif has_list_of_rows:
            cursor.value()
        else:
            members[key] = cursor.value()
            if cursor.characters_in_values > MAX_ROW_CHARACTERS / 2:
                raise InvalidInput(
                    "unreadable_file", "A JSON file as large as this must be a list of rows."
                )
        if cursor.peek() != "}":
            cursor.take(",")
    cursor.take("}")
    cursor.expect_end()
    if not has_list_of_rows:
        yield from _rows_of_frame(members)


def _rows_of_frame(members: dict[str, Any]) -> Iterator[Any]:
    """Read the layouts that pandas calls table, split, columns and list."""
    columns = list(members.values())
    try:
        if "schema" in members and isinstance(members.get("data"), list):
            yield from members["data"]
        elif members.keys() >= {"columns", "data"}:
            for cells in members["data"]:
                yield dict(zip(map(str, members["columns"]), cells, strict=True))
        elif columns and all(isinstance(column, dict) for column in columns):
            for index in dict.fromkeys(index for column in columns for index in column):
                yield {title: column.get(index) for title, column in members.items()}
        elif columns and all(isinstance(column, list) for column in columns):
            for cells in zip(*columns, strict=True):
                yield dict(zip(members, cells, strict=True))
        else:
            raise ValueError("no layout fits")
    except (TypeError, ValueError) as error:
        raise InvalidInput("unreadable_file", "The JSON file must hold a list of rows.") from error
