"""A first look at a file whose columns nobody has named yet."""

from collections import Counter
from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import Any

from linc.schemas.common import MAX_LABELS, spell
from linc.schemas.files import ColumnSummary, FilePreview
from service.errors import InvalidInput
from service.files.formats import Lines, csv_lines
from service.files.reading import DELIMITERS, LINES_BEFORE_HEADER, open_table
from service.files.table import Table, is_blank

ROWS_SHOWN, CHARACTERS_SHOWN = 5, 300
NOT_DELIMITED = {".xlsx", ".xlsm", ".json", ".jsonl", ".ndjson"}

Cells = Sequence[Any]


def preview(
    path: Path, encoding: str | None, sheet: str | None, text_column: str | None
) -> FilePreview:
    """The header is the line that has `text_column`, or `text`, or else the likeliest."""
    sheets: list[str] = []
    if path.suffix.lower() in {".xlsx", ".xlsm"}:
        from service.files.workbooks import Workbook  # openpyxl is slow to load

        workbook = Workbook(path)
        tops = {title: top for title in workbook.titles if (top := _top(workbook.lines(title)))}
        if not (sheets := list(tops)):
            raise InvalidInput("no_rows", "The file is empty.")
        sheet = sheet or max(sheets, key=lambda title: len(tops[title]))
    try:
        table = open_table(path, [text_column or "text"], encoding, sheet)
    except InvalidInput as error:
        if text_column or error.code != "missing_column":
            raise
        if sheets:
            top = tops.get(sheet or "", [])
        else:
            top = [] if path.suffix.lower() in NOT_DELIMITED else _split_top(path, encoding)
        table = open_table(path, _likely_header(top), encoding, sheet)
    return _summary(table, sheets, sheet)


def _top(lines: Lines) -> list[Cells]:
    return [cells for _, cells in islice(lines, LINES_BEFORE_HEADER) if _reach(cells)]


def _reach(cells: Cells) -> int:
    return max((place for place, cell in enumerate(cells, 1) if not is_blank(cell)), default=0)


def _split_top(path: Path, encoding: str | None) -> list[Cells]:
    """By the delimiter that gives most lines the same number of cells, and more than one."""

    def regularity(lines: list[Cells]) -> tuple[int, int]:
        width, count = next(iter(Counter(map(len, lines)).most_common(1)), (0, 0))
        return (count, width) if width > 1 and count > max(len(lines) / 2, 1) else (0, 0)

    splits = [_top(csv_lines(path, encoding, each, strict=False)) for each in DELIMITERS]
    best, whole = max(splits, key=regularity), splits[0]
    # Under a single title, commas that all have a space after them are those of sentences.
    spaced = all(str(line[0]).count(",") == str(line[0]).count(", ") for line in whole)
    is_prose = best is splits[DELIMITERS.index(",")] and len(best[0]) == 1 and spaced
    return whole if is_prose else best


def _likely_header(lines: list[Cells]) -> list[str]:
    """The first line that is as wide as the table. A title above it is narrower."""
    reaches = [_reach(cells) for cells in lines]
    if not reaches:
        return []
    usual = Counter(reaches).most_common(1)[0][0]
    width = max(usual, 2 if sum(reach > 1 for reach in reaches) > 1 else 1)
    header = next(cells for cells in lines if _reach(cells) >= width)
    return [str(cell) for cell in header if not is_blank(cell)]


def _summary(table: Table, sheets: list[str], sheet: str | None) -> FilePreview:
    filled, lengths = [0] * len(table.header), [0] * len(table.header)
    values: list[set[int]] = [set() for _ in table.header]
    first_rows, rows = [], 0
    for rows, record in enumerate(table.records(), start=1):
        texts = ["" if is_blank(cell) else str(spell(cell)) for cell in record.cells]
        if rows <= ROWS_SHOWN:
            first_rows.append([_shortened(text) for text in texts])
        for place, text in enumerate(texts):
            if text:
                filled[place] += 1
                lengths[place] += len(text)
                if len(values[place]) <= MAX_LABELS:
                    values[place].add(hash(text))
    if not rows:
        raise InvalidInput("no_rows", "The file has no rows under its header.")
    columns = [
        ColumnSummary(
            name=name, filled=count, distinct=len(seen), mean_length=length / max(count, 1)
        )
        for name, count, seen, length in zip(table.header, filled, values, lengths, strict=True)
    ]
    return FilePreview(
        sheets=sheets, sheet=sheet, rows=rows, columns=columns, first_rows=first_rows
    )


def _shortened(text: str) -> str:
    return text if len(text) <= CHARACTERS_SHOWN else text[:CHARACTERS_SHOWN] + "…"
