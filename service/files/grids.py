"""Finds the table in a delimited file or a workbook, which may have more above and beside it."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from service.errors import InvalidInput, TooLarge
from service.files import headers
from service.files.cells import as_text, is_blank, is_empty
from service.files.delimited import Dialect, delimited_lines
from service.files.limits import check_width, rows_that_fit, too_many_rows, too_sparse
from service.files.sheets import Sheet, sheet_called, titles_of
from service.files.source import Source
from service.files.table import Line, Record, Table
from service.files.text import text_lines
from service.files.workbooks import Workbook

ONE_COLUMN = "\x1f"  # a delimiter that is in no text, so that the cells may hold commas
DELIMITERS = (ONE_COLUMN, ",", ";", "\t", "|")
LINES_OF_A_COVER = 3

# The sets of columns that would do, best first. An empty set lets the header be guessed.
Choices = Sequence[Sequence[str]]


@dataclass(frozen=True)
class _Header:
    titles: list[Any]
    first_row: int = 0  # both are 0 where the file has no header
    last_row: int = 0


def delimited_table(source: Source, choices: Choices) -> Table:
    path, encoding = source.path, source.encoding
    tops = {delimiter: _top(source, delimiter) for delimiter in DELIMITERS}
    delimiter = _delimiter(tops, choices if source.header is not False else ())
    top = tops[delimiter]
    if delimiter == ONE_COLUMN and _is_list_of_texts(source, top, choices):
        header = _Header(list(choices[0]))
        return _table(source, header, partial(_whole_lines, source), "line")
    header = _header(source, top, choices)
    titles = header.titles
    spaced = header.first_row > 0 and any(title.startswith(" ") for title in titles[1:])
    dialect = Dialect(delimiter, spaced, len(titles))
    if spaced:
        header = replace(header, titles=[title.lstrip(" ").strip('"') for title in titles])
    return _table(source, header, partial(delimited_lines, path, encoding, dialect), "line")


def _top(source: Source, delimiter: str) -> list[Line]:
    lines = delimited_lines(source.path, source.encoding, Dialect(delimiter), strict=False)
    return headers.top_rows(lines)


def _delimiter(tops: dict[str, list[Line]], choices: Choices) -> str:
    """Choose the delimiter that shows the wanted header, or else that gives the evenest rows."""
    for columns in filter(None, choices):
        found = {each: headers.header_with(top, columns) for each, top in tops.items()}
        ranks = {each: (header[0], -len(header[1])) for each, header in found.items() if header}
        if ranks:
            return min(ranks, key=ranks.__getitem__)  # the highest, and then the widest

    def evenness(delimiter: str) -> tuple[int, int]:
        widths = Counter(len(cells) for _, cells in tops[delimiter])
        for width, rows in widths.most_common(1):
            if width > 1 and rows > widths.total() / 2 and not _is_prose(tops, delimiter):
                return rows, width
        return 0, 0

    return max(tops, key=evenness)


def _is_prose(tops: dict[str, list[Line]], delimiter: str) -> bool:
    """Tell whether the delimiters are the punctuation of sentences, one on each line."""
    rows = [cells for _, cells in tops[delimiter]]
    if delimiter not in ",;" or not all(cell[:1] == " " for cells in rows for cell in cells[1:]):
        return False
    is_uneven = len({len(cells) for cells in rows}) > 1
    return is_uneven or not headers.is_plainly_a_header(tops[delimiter][0], tops[delimiter])


def _is_list_of_texts(source: Source, top: list[Line], choices: Choices) -> bool:
    """Tell whether this is a .txt file that has a text on each line, and no title for them."""
    if source.path.suffix.lower() != ".txt" or len(choices[0]) != 1 or source.header or not top:
        return False
    if source.header is None and headers.header_with(top[:1], choices[0]):
        return False
    return source.text_column in (None, "text")


def _whole_lines(source: Source) -> Iterator[Line]:
    for number, line in enumerate(text_lines(source.path, source.encoding), start=1):
        if line.strip():
            yield number, [line.rstrip("\r\n")]


def sheet_table(source: Source, choices: Choices) -> Table:
    """Read the one sheet that has the columns. Where several have, the user must name one.

    Only a first look, whose header may be guessed, takes the fullest and says so.
    """
    book = Workbook(source.path, source.sheet)
    sheets = book.sheets if source.sheet is None else [sheet_called(source.sheet, book.sheets)]
    tops = {sheet.title: headers.top_rows(book.lines(sheet)) for sheet in sheets}
    sheets = [sheet for sheet in sheets if tops[sheet.title]]
    if not sheets:
        raise headers.missing_columns(choices[0], [])
    fitting = sheets if source.header is False else _sheets_having(choices, sheets, tops)
    candidates = fitting or _sheets_with_tables(sheets, tops)
    candidates = [sheet for sheet in candidates if not sheet.is_hidden] or candidates
    if len(candidates) > 1 and fitting and all(choices):
        raise InvalidInput(
            "ambiguous_sheet",
            f"Several sheets have the columns: {titles_of(candidates)}. "
            "Name one with --sheet (`?sheet=` over HTTP).",
        )
    sheet = max(candidates, key=lambda each: len(tops[each.title]))
    header = _header(source, tops[sheet.title], choices)
    table = _table(source, header, partial(book.lines_under, sheet, header.first_row), "row")
    listed = sorted(sheets if source.sheet is None else book.sheets, key=lambda x: x.is_hidden)
    return replace(
        table,
        sheets=[each.title for each in listed],
        sheet=sheet.title,
        sheet_is_a_guess=len(candidates) > 1,
    )


def _sheets_having(
    choices: Choices, sheets: list[Sheet], tops: dict[str, list[Line]]
) -> list[Sheet]:
    """Return the sheets that have the first of the choices that any has."""
    for columns in filter(None, choices):
        if found := [each for each in sheets if headers.header_with(tops[each.title], columns)]:
            return found
    return []


def _sheets_with_tables(sheets: list[Sheet], tops: dict[str, list[Line]]) -> list[Sheet]:
    """Leave out cover sheets: a few lines in one column, beside a sheet that has more."""
    tables = [
        sheet for sheet in sheets if sheet.width > 1 or len(tops[sheet.title]) > LINES_OF_A_COVER
    ]
    return tables or sheets


def _header(source: Source, top: list[Line], choices: Choices) -> _Header:
    if not top:
        raise headers.missing_columns(choices[0], [])
    if source.header is False:
        return _made_up_header(max(len(cells) for _, cells in top), choices)
    for columns in choices:
        found = headers.header_with(top, columns) if columns else headers.first_full_row(top)
        if not found:
            continue
        if not (columns or source.header or headers.is_plainly_a_header(found, top)):
            raise headers.unclear_header(found)
        return _Header(found[1], found[0], headers.last_header_row(found, top))
    raise headers.no_header_with(choices[0], top)


def _made_up_header(width: int, choices: Choices) -> _Header:
    if width == 1 and len(choices[0]) == 1:
        return _Header(list(choices[0]))
    titles = [f"column {number}" for number in range(1, width + 1)]
    if not any(headers.header_with([(1, titles)], columns) for columns in choices):
        raise headers.missing_columns(choices[0], titles)
    return _Header(titles)


def _table(source: Source, header: _Header, read: Callable[[], Iterator[Line]], unit: str) -> Table:
    check_width(len(header.titles))
    warnings = []
    if header.last_row > header.first_row:
        warnings.append(
            f"Everything down to {unit} {header.last_row} was read as a survey's header."
        )
    titles = [as_text(title) for title in header.titles]
    return Table(titles, partial(_records, source, header, read, unit), warnings)


def _records(
    source: Source, header: _Header, read: Callable[[], Iterator[Line]], unit: str
) -> Iterator[Record]:
    width, count, empty = len(header.titles), 0, 0
    most_rows, refusal = _row_limit(source, width)
    for number, cells in read():
        if number <= header.last_row:
            continue
        # A lone "" is how a table of one column writes a row with no text.
        starts_with_text = cells and type(cells[0]) is str and cells[0].strip()  # a quick way out
        if not starts_with_text and all(map(is_empty, cells)) and (width, cells) != (1, [""]):
            empty += 1
            if empty > most_rows:
                raise refusal
            continue
        if width > 1 and cells == header.titles:  # files that were joined repeat their header
            continue
        count += 1
        if count > most_rows:
            raise refusal
        problem = None
        if len(cells) != width:
            if not all(map(is_blank, cells[width:])):
                problem = (
                    f"Line {number} has {len(cells)} cells, and the header {width}. "
                    "Put quotes around any text that holds the delimiter."
                )
            cells = cells[:width] + [None] * (width - len(cells))
        yield Record(f"{unit} {number}", cells, problem)


def _row_limit(source: Source, width: int) -> tuple[int, TooLarge]:
    fitting = rows_that_fit(width, source.path.stat().st_size)
    if source.most_rows and source.most_rows < fitting:
        return source.most_rows, too_many_rows(source.most_rows)
    return fitting, too_sparse(width)
