"""CSV and TSV as numbered lines of cells."""

import csv
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from linc.schemas.common import MAX_TEXT_CHARACTERS
from service.errors import InvalidInput
from service.files.limits import MAX_COLUMNS, MAX_ROW_CHARACTERS, row_too_large
from service.files.table import Line
from service.files.text import text_lines

# An overlong text should be its own row's error, not the parser's.
csv.field_size_limit(MAX_ROW_CHARACTERS)
# Delimiters and line breaks, those inside its texts too. Only long rows are counted.
MAX_BREAKS_IN_A_ROW = MAX_TEXT_CHARACTERS + MAX_COLUMNS


@dataclass(frozen=True)
class Dialect:
    delimiter: str
    spaced: bool = False  # a space follows each delimiter, and is no part of the cell
    width: int = 0  # of the header, once that is known


class _Feed:
    """Gives lines to the parser, and remembers those of the row that it is reading."""

    def __init__(self, lines: Iterator[str], delimiter: str) -> None:
        self._lines, self._delimiter = lines, delimiter
        self._again: deque[str] = deque()
        self.row: list[str] = []
        self.first_number = 1

    def __iter__(self) -> Iterator[str]:
        row, again = self.row, self._again
        characters = breaks = 0
        while (line := again.popleft() if again else next(self._lines, None)) is not None:
            if not row:
                characters = breaks = 0
            row.append(line)
            characters += len(line)
            if characters > MAX_TEXT_CHARACTERS:
                breaks += line.count(self._delimiter) + 1
                if characters > MAX_ROW_CHARACTERS or breaks > MAX_BREAKS_IN_A_ROW:
                    if self._delimiter == "\t" and len(row) > 1:
                        return  # the parser then fails at the open quote, which is taken as text
                    raise row_too_large(f"the row that starts on line {self.first_number}")
            yield line
            if row and again:
                return  # lines that were given back are not joined again, or time would square

    def keep_only_first_line(self) -> str:
        """End the row at its first line, and return that. The others are given again."""
        self._again.extendleft(reversed(self.row[1:]))
        del self.row[1:]
        return self.row[0]


def delimited_lines(
    path: Path, encoding: str | None, dialect: Dialect, *, strict: bool = True
) -> Iterator[Line]:
    """Yield each row. Many programs write TSV with no quoting, so there a stray quote is text."""
    feed = _Feed(text_lines(path, encoding), dialect.delimiter)
    row, is_tsv = feed.row, dialect.delimiter == "\t"
    while True:
        reader = csv.reader(
            feed,
            delimiter=dialect.delimiter,
            skipinitialspace=dialect.spaced,
            strict=strict or is_tsv,
        )
        try:
            for cells in reader:
                if is_tsv and len(row) > 1 and _are_whole_rows(row, dialect.width):
                    break
                yield feed.first_number, cells
                feed.first_number += len(row)
                row.clear()
            else:
                return
        except csv.Error as error:
            if not is_tsv:
                raise InvalidInput(
                    "unreadable_file",
                    f"The row that starts on line {feed.first_number} has a stray or unclosed "
                    f"quote ({error}). Put the whole cell in quotes, and write each quote inside "
                    "it twice.",
                ) from error
        line = feed.keep_only_first_line()
        yield feed.first_number, [*map(_unquoted, line.rstrip("\r\n").split("\t"))]
        feed.first_number += 1
        row.clear()


def _are_whole_rows(lines: list[str], width: int) -> bool:
    """Tell whether two stray quotes have joined lines that are rows of their own."""
    whole = sum(line.count("\t") == width - 1 for line in lines)
    return whole > len(lines) / 2


def _unquoted(cell: str) -> str:
    is_quoted = len(cell) > 1 and cell[0] == cell[-1] == '"' and '"' not in cell[1:-1]
    return cell[1:-1] if is_quoted else cell
