"""Finds the header among the top rows of a sheet or a delimited file."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import islice
from typing import Any

from service.errors import InvalidInput
from service.files.cells import as_text, is_blank
from service.files.limits import check_width
from service.files.table import Line, plain_title

TOP_ROWS, TOP_LINES, TOP_CHARACTERS = 30, 1_000, 2_000_000
TITLES_NAMED = 20
NUMBER_OR_DATE = re.compile(r"[+-]?\d[\d\s.,:/TZ+%-]*+(?:[AP]M)?")
WORD = re.compile(r"[^\W_]+")
USUAL_TITLE_WORDS = {
    *("answer", "body", "category", "class", "comment", "comments", "content", "date"),
    *("description", "feedback", "id", "label", "labels", "message", "name", "question"),
    *("response", "review", "subject", "summary", "text", "title", "topic"),
}
# Survey tools put the wording of the questions, and more, under the header.
SURVEY_TITLES = {"responseid", "startdate"}
SURVEY_HEADER_CELL = re.compile(r'\s*(\{\s*"ImportId"\s*:|Open-Ended Response\s*$)')


def top_rows(lines: Iterable[Line]) -> list[Line]:
    """Return the first rows that are not empty."""
    top, size = [], 0
    for number, cells in islice(lines, TOP_LINES):
        if _reach(cells):
            top.append((number, cells))
        size += len(cells) + sum(len(cell) for cell in cells if isinstance(cell, str))
        if len(top) == TOP_ROWS or size > TOP_CHARACTERS:
            break
    if top:
        check_width(min(len(cells) for _, cells in top[:2]))
    return top


def _filled(cells: Sequence[Any]) -> list[Any]:
    return [cell for cell in cells if not is_blank(cell)]


def _reach(cells: Sequence[Any]) -> int:
    """Count the cells up to the last one that has a value."""
    for count in range(len(cells), 0, -1):
        if not is_blank(cells[count - 1]):
            return count
    return 0


def header_with(top: Sequence[Line], columns: Sequence[str]) -> Line | None:
    """Return the first row that has all of `columns`, unless it lies in the middle of a table."""
    wanted = set(map(plain_title, columns))
    number_above, filled_above = 0, 0
    for number, cells in top:
        names, filled = set(map(plain_title, cells)), len(_filled(cells))
        if wanted <= names:
            # One word in the middle of a table is more likely a value than a column's name.
            is_alone = len(names & {*wanted, "id", "label"}) == 1
            is_inside = number == number_above + 1 and filled_above >= max(2, filled)
            return None if is_alone and is_inside else (number, cells)
        number_above, filled_above = number, filled
    return None


def first_full_row(top: Sequence[Line]) -> Line:
    """Return the first row that is as wide as the table. A title above it is narrower."""
    reaches = [_reach(cells) for _, cells in top]
    width = Counter(reaches).most_common(1)[0][0]
    if sum(reach > 1 for reach in reaches) > 1:
        width = max(width, 2)
    return next(line for line, reach in zip(top, reaches, strict=True) if reach >= width)


def is_plainly_a_header(header: Line, top: Sequence[Line]) -> bool:
    """Tell whether a row that nobody has named as the header is unlike the rows under it."""
    number, cells = header
    titles = {index: as_text(cell).strip() for index, cell in enumerate(cells)}
    titles = {index: title for index, title in titles.items() if title}
    below = [row for at, row in top if at > number and row != cells]
    heads_numbers = False
    for index, title in titles.items():
        values = [
            as_text(cell).strip() for row in below for cell in _filled(row[index : index + 1])
        ]
        if title in values:
            return False
        if values and all(map(NUMBER_OR_DATE.fullmatch, values)):
            heads_numbers = heads_numbers or not NUMBER_OR_DATE.fullmatch(title)
    if heads_numbers:
        return True
    if any(map(NUMBER_OR_DATE.fullmatch, titles.values())):
        return False
    words = [WORD.findall(title.casefold()) for title in titles.values()]
    if any(0 < len(each) <= 2 and each[-1] in USUAL_TITLE_WORDS for each in words):
        return True
    return all(" " not in title and title[-1] not in ".!?" for title in titles.values())


def last_header_row(header: Line, top: Sequence[Line]) -> int:
    """Return the number of the header's last row. A survey tool's header has two or three."""
    last, titles = header
    names = list(map(plain_title, titles))
    for number, cells in [line for line in top if line[0] > last][:2]:
        again = {
            name for name, cell in zip(names, cells, strict=False) if plain_title(cell) == name
        }
        is_reworded = cells != titles and (len(again - {""}) > 1 or again & SURVEY_TITLES)
        if is_reworded or any(SURVEY_HEADER_CELL.match(as_text(cell)) for cell in cells):
            last = number
    return last


def missing_columns(columns: Sequence[str], found: Sequence[Any], advice: str = "") -> InvalidInput:
    if not found:
        return InvalidInput("no_rows", "The file is empty.")
    titles = ", ".join(repr(as_text(title)[:40]) for title in _filled(found)[:TITLES_NAMED])
    return InvalidInput(
        "missing_column",
        f"The file needs a header with {' and '.join(map(repr, columns))}, but it has {titles}. "
        f"Name yours with --text-column and --label-column (`?text_column=` over HTTP).{advice}",
    )


def no_header_with(columns: Sequence[str], top: Sequence[Line]) -> InvalidInput:
    """Word the refusal of a sheet or a delimited file whose top rows lack `columns`."""
    if not top:
        return missing_columns(columns, [])
    header, advice = first_full_row(top), ""
    if not is_plainly_a_header(header, top):
        advice = " If it has no header, add one, or pass --no-header (`?header=false`)."
    wanted = set(map(plain_title, columns))
    for number, cells in top:
        if wanted <= set(map(plain_title, cells)):
            advice = f" If row {number} is the header, put an empty row above it."
            break
    return missing_columns(columns, header[1], advice)


def unclear_header(header: Line) -> InvalidInput:
    number, cells = header
    shown = ", ".join(repr(as_text(cell)[:40]) for cell in _filled(cells)[:3])
    return InvalidInput(
        "unclear_header",
        f"Row {number} ({shown}) may hold the columns' titles, or may be a row like the others. "
        "Say which with `?header=true` or `?header=false`.",
    )
