"""Turns a file's bytes into text."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TextIO

from service.errors import InvalidInput
from service.files.limits import MAX_ROW_CHARACTERS, row_too_large

BYTE_ORDER_MARK = "\ufeff"


@contextmanager
def opened(path: Path, encoding: str | None) -> Iterator[TextIO]:
    try:
        with path.open(encoding=encoding or "utf-8", newline="") as file:
            yield file
    except (UnicodeError, LookupError) as error:
        raise InvalidInput(
            "wrong_encoding",
            f"The file is not {encoding or 'UTF-8'} text. Save it as UTF-8, or name its encoding "
            "with --encoding (`?encoding=` over HTTP), such as cp1252 or utf-16.",
        ) from error


def text_lines(path: Path, encoding: str | None) -> Iterator[str]:
    """Yield each line with its ending. Files that were joined have a byte-order mark on several."""
    with opened(path, encoding) as file:
        for number, line in enumerate(iter(partial(file.readline, MAX_ROW_CHARACTERS), ""), 1):
            if len(line) >= MAX_ROW_CHARACTERS:
                raise row_too_large(f"line {number}")
            if not line.isascii():
                line.encode()  # a few codecs let half a character through
                line = line.removeprefix(BYTE_ORDER_MARK)
            yield line
