"""Finds the table in a CSV, TSV, xlsx, JSON or JSONL file."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

from service.errors import InvalidInput
from service.files.formats import (
    Lines,
    csv_lines,
    has_a_row_on_each_line,
    json_items,
    json_lines,
    tab_lines,
    too_many_rows,
)
from service.files.table import Record, Table, is_blank, is_empty, plain_title

# The first is in no text. It finds a header of one column, whose cells may then hold commas.
DELIMITERS = "\x1f,;\t|"
LINES_BEFORE_HEADER = 30


@dataclass(frozen=True)
class _Header:
    source: str  # a sheet's title, or a delimiter
    number: int
    titles: list[Any]


def open_table(
    path: Path,
    columns: Sequence[str],
    encoding: str | None = None,
    sheet: str | None = None,
    most_rows: int | None = None,
) -> Table:
    """The table whose header has all of `columns`. The file's ending tells its format."""
    suffix = path.suffix.lower()
    if suffix in {".xls", ".xlsb", ".ods", ".numbers", ".parquet"}:
        raise InvalidInput(
            "unreadable_file", f"{suffix} files are not read. Save it as .xlsx or .csv."
        )
    if suffix in {".xlsx", ".xlsm"}:
        return _sheet_table(path, columns, sheet, most_rows)
    check_no_sheet(sheet)
    if suffix == ".json":
        return _object_table(partial(json_items, path, encoding), columns, most_rows)
    if suffix in {".jsonl", ".ndjson"}:
        return _object_table(partial(json_lines, path, encoding), columns, most_rows)
    table = _delimited_table(path, columns, encoding)
    if most_rows and any(islice(table.records(), most_rows, None)):
        raise too_many_rows(most_rows)
    return table


def check_no_sheet(sheet: str | None) -> None:
    if sheet is not None:
        raise InvalidInput("unknown_sheet", "Only an xlsx file has sheets. Name none.")


def _sheet_table(
    path: Path, columns: Sequence[str], sheet: str | None, most_rows: int | None
) -> Table:
    from service.files.workbooks import Workbook, with_merges  # openpyxl is slow to load

    workbook = Workbook(path)
    titles = workbook.titles if sheet is None else [_sheet_called(sheet, workbook.titles)]
    head, *others = _headers({title: workbook.lines(title) for title in titles}, columns)
    layout = workbook.layout(head.source, head.number, most_rows)
    # A sheet's cells cannot spill into the next column, so those past the header are the user's.
    head = replace(head, titles=[*head.titles, *[None] * (layout.width - len(head.titles))])

    def read() -> Lines:
        return with_merges(workbook.lines(head.source), layout, head.number)

    warning = None
    if others:
        warning = (
            f"Only the sheet {head.source!r} was read. "
            f"To read {others[0].source!r}, name it with --sheet (`?sheet=` over HTTP)."
        )
    return Table(_texts(head.titles), partial(_records, read, head, layout.width, "row"), warning)


def _sheet_called(name: str, titles: list[str]) -> str:
    for title in (name, *titles):
        if title in titles and plain_title(title) == plain_title(name):
            return title
    raise InvalidInput(
        "unknown_sheet",
        f"The workbook has no sheet {name!r}. It has {', '.join(map(repr, titles[:20]))}.",
    )


def _delimited_table(path: Path, columns: Sequence[str], encoding: str | None) -> Table:
    splits = {each: csv_lines(path, encoding, each, strict=False) for each in DELIMITERS}
    head = min(_headers(splits, columns), key=lambda each: (each.number, -len(each.titles)))
    read = partial(csv_lines, path, encoding, head.source)
    tabs = len(head.titles) - 1
    if head.source == "\t" and has_a_row_on_each_line(path, encoding, head.number, tabs):
        read = partial(tab_lines, path, encoding)
    return Table(_texts(head.titles), partial(_records, read, head, len(head.titles), "line"))


def _texts(titles: Sequence[Any]) -> list[str]:
    return ["" if title is None else str(title) for title in titles]


def _filled(cells: Sequence[Any]) -> list[Any]:
    return [cell for cell in cells if not is_blank(cell)]


def _headers(sources: Mapping[str, Lines], columns: Sequence[str]) -> list[_Header]:
    """The first header in each source that has one. There is at least one."""
    wanted = set(map(plain_title, columns))
    found, doubt = [], ""
    widest: list[Any] = []
    for source, lines in sources.items():
        last, above = 0, 0
        for seen, (number, cells) in enumerate(islice(lines, LINES_BEFORE_HEADER)):
            names, filled = set(map(plain_title, cells)), _filled(cells)
            if seen < 5 and len(filled) > len(widest):
                widest = filled
            if wanted <= names:
                # One word in the middle of a table is more likely a value than a column's name.
                alone = len(names & {*wanted, "id", "label"}) == 1
                if alone and number == last + 1 and above >= max(2, len(filled)):
                    doubt = f" If row {number} is the header, put an empty row above it."
                else:
                    found.append(_Header(source, number, cells))
                break
            last, above = number, len(filled)
    if found:
        return found
    raise _missing_columns(columns, widest, doubt)


def _records(read: Callable[[], Lines], head: _Header, width: int, unit: str) -> Iterator[Record]:
    for number, cells in read():
        # Files that were joined repeat their header.
        if (
            number <= head.number
            or all(map(is_empty, cells))
            or (width > 1 and cells == head.titles)
        ):
            continue
        problem = None
        if len(cells) != width:
            if _filled(cells[width:]):
                problem = (
                    f"Line {number} has {len(cells)} cells, and the header {width}. "
                    f"Put any text that holds {head.source!r} in quotes."
                )
            cells = [*cells, *[None] * width][:width]
        yield Record(f"{unit} {number}", cells, problem)


def _missing_columns(columns: Sequence[str], found: Sequence[Any], doubt: str = "") -> InvalidInput:
    if not found:
        return InvalidInput("no_rows", "The file is empty.")
    return InvalidInput(
        "missing_column",
        f"The file needs a header with {' and '.join(map(repr, columns))}, but it has "
        f"{', '.join(repr(str(title)[:40]) for title in found[:20])}. Name yours with "
        f"--text-column and --label-column (`?text_column=` over HTTP).{doubt}",
    )


def _object_table(
    read: Callable[[], Iterator[Record]], columns: Sequence[str], most_rows: int | None
) -> Table:
    paths = [name for name in columns if "." in name]

    def as_object(record: Record) -> dict[str, Any]:
        (value,) = record.cells
        if not isinstance(value, dict):
            return {} if record.problem else {columns[0]: value}
        nested = {path: _nested(value, path) for path in paths if path not in value}
        return value | {path: found for path, found in nested.items() if found is not None}

    keys: dict[str, None] = {}
    for count, record in enumerate(read(), start=1):
        if most_rows and count > most_rows:
            raise too_many_rows(most_rows)
        keys |= dict.fromkeys(as_object(record))
    header = list(keys)
    if not {*map(plain_title, columns)} <= {*map(plain_title, header)}:
        if problem := next((record.problem for record in read() if record.problem), None):
            raise InvalidInput("unreadable_file", problem)
        raise _missing_columns(columns, header)

    def records() -> Iterator[Record]:
        for record in read():
            yield Record(record.place, list(map(as_object(record).get, header)), record.problem)

    return Table(header, records)


def _nested(value: Any, path: str) -> Any:
    """What a name such as `data.text` or `annotations.0.label` leads to."""
    try:
        for step in path.split("."):
            value = value[int(step)] if isinstance(value, list) else value[step]
    except (LookupError, TypeError, ValueError):
        return None
    return value
