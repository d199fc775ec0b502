"""Writes rows so that a spreadsheet shows every cell as it is, and runs none."""

import csv
import io
import json
import re
from collections.abc import Iterable, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import Any

from service.errors import InvalidInput
from service.files.table import FORMULA

WRITTEN_FORMATS = (".csv", ".tsv", ".xlsx", ".json", ".jsonl", ".ndjson")
NUMBER = re.compile(r"[+-]?\d+([.,]\d+)?([eE][+-]?\d+)?")
NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
LIKE_AN_ESCAPE = re.compile(r"_(?=x[0-9A-Fa-f]{4}_)")
MAX_SHEET_ROWS = 1_048_576
MAX_SHEET_CELL_CHARACTERS = 32_767
LARGEST_EXACT_NUMBER = 10**15
WRITTEN_AS_THEY_ARE = {type(None), int, float}
ROWS_PER_WRITE = 100

Rows = Iterable[Sequence[Any]]


def _text(cell: Any) -> str:
    if cell is None:
        return ""
    return cell if isinstance(cell, str) else json.dumps(cell, ensure_ascii=False)


def _csv_cell(cell: Any) -> Any:
    """One that a spreadsheet would take for a formula gets an apostrophe in front."""
    kind = type(cell)
    if kind in WRITTEN_AS_THEY_ARE or (kind is str and cell[:1].isalnum()):
        return cell
    if kind is bool:
        return "true" if cell else "false"
    text = _text(cell)
    return f"'{text}" if FORMULA.match(text) and not NUMBER.fullmatch(text) else text


def csv_text(rows: Rows, delimiter: str = ",") -> str:
    output = io.StringIO()
    csv.writer(output, delimiter=delimiter).writerows([*map(_csv_cell, row)] for row in rows)
    return output.getvalue()


def write_table(path: Path, header: Sequence[str], rows: Rows, sheet: str = "predictions") -> None:
    """In the format of the file's ending. The file appears only once it is whole."""
    suffix = path.suffix.lower()
    partial = path.with_name(path.name + ".partial")
    try:
        if suffix == ".xlsx":
            _write_workbook(partial, sheet, chain([header], rows))
        else:
            with partial.open("w", encoding="utf-8", newline="") as file:
                file.writelines(_lines(suffix, header, rows))
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def _lines(suffix: str, header: Sequence[str], rows: Rows) -> Iterable[str]:
    if suffix in {".csv", ".tsv"}:
        every, delimiter = chain([header], rows), "," if suffix == ".csv" else "\t"
        return iter(lambda: csv_text(islice(every, ROWS_PER_WRITE), delimiter), "")
    keys: list[str] = []
    for title in header:
        keys.append(free_name(title, keys, "_{}"))
    objects = (json.dumps(dict(zip(keys, row, strict=True)), ensure_ascii=False) for row in rows)
    if suffix == ".json":
        items = (("," if index else "") + f"\n{text}" for index, text in enumerate(objects))
        return chain(["["], items, ["\n]\n"])
    return (text + "\n" for text in objects)


def free_name(name: str, taken: Sequence[str], pattern: str) -> str:
    """`name`, put through `pattern` until no column has it."""
    while name in taken:
        name = pattern.format(name)
    return name


def _sheet_text(cell: Any) -> str:
    return LIKE_AN_ESCAPE.sub("_x005F_", NOT_IN_XML.sub("\ufffd", _text(cell)))


def _write_workbook(path: Path, title: str, rows: Rows) -> None:
    from openpyxl import Workbook  # slow to load
    from openpyxl.cell import WriteOnlyCell

    workbook = Workbook(write_only=True)
    sheet = workbook.create_sheet(title)

    def cell(value: Any) -> Any:
        if value is None or (isinstance(value, int | float) and abs(value) < LARGEST_EXACT_NUMBER):
            return value
        text = WriteOnlyCell(sheet, _sheet_text(value))
        text.data_type = "s"
        return text

    for number, row in enumerate(rows, start=1):
        longest = max(len(_sheet_text(value)) for value in row)
        if number > MAX_SHEET_ROWS or longest > MAX_SHEET_CELL_CHARACTERS:
            raise InvalidInput(
                "too_large_for_xlsx", f"Row {number} is more than a sheet can hold. Write a .csv."
            )
        sheet.append([cell(value) for value in row])
    workbook.save(path)
