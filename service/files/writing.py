"""Writes a table in the format of a file's ending."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from pydantic_core import to_json

from service.files.cells import Absent, as_json, as_text
from service.files.formulas import guarded, may_need_guards
from service.files.output import Output, Part, unique_titles
from service.files.text import BYTE_ORDER_MARK

TEXT_FORMATS = ("csv", "tsv", "json", "jsonl", "ndjson")
WRITTEN_FORMATS = (*TEXT_FORMATS, "xlsx", "parquet")
WRITTEN_AS_THEY_ARE = {type(None), int, float}
BOOLEANS = {True: "true", False: "false", None: ""}


def write_table(path: Path, output: Output) -> None:
    """Write the file, which appears only once it is whole."""
    format = path.suffix.lower().removeprefix(".")
    partial = path.with_name(path.name + ".partial")
    try:
        if format == "xlsx":
            from service.files.write_xlsx import write_xlsx  # openpyxl is slow to load

            write_xlsx(partial, output)
        elif format == "parquet":
            from service.files.write_parquet import write_parquet  # and so is pyarrow

            write_parquet(partial, output)
        else:
            with partial.open("w", encoding="utf-8", newline="") as file:
                file.writelines(text_pieces(format, output))
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def text_pieces(format: str, output: Output) -> Iterator[str]:
    if format in ("csv", "tsv"):
        delimiter = "," if format == "csv" else "\t"
        # Without the mark, Excel takes the file for one in the computer's own encoding.
        yield BYTE_ORDER_MARK + csv_text([[title] for title in output.header], delimiter)
        for part in output.parts:
            yield csv_text(part, delimiter)
        return
    keys = unique_titles(output.header)
    if format == "json":
        separator = "\n"
        yield "["
        for part in output.parts:
            yield separator + ",\n".join(_objects(keys, part))
            separator = ",\n"
        yield "\n]\n"
    else:
        for part in output.parts:
            yield "\n".join(_objects(keys, part)) + "\n"


def _objects(keys: Sequence[str], part: Part) -> Iterator[str]:
    encode = json.JSONEncoder(ensure_ascii=False, default=as_json).encode
    for cells in zip(*part, strict=True):
        pairs = zip(keys, cells, strict=True)
        yield encode({key: cell for key, cell in pairs if not isinstance(cell, Absent)})


def csv_text(part: Part, delimiter: str = ",") -> str:
    """Write rows so that a spreadsheet shows every cell as it is, and runs none.

    It gives what `csv.writer` does. Going by columns takes a third of the time.
    """
    columns = [_csv_column(cells, delimiter) for cells in part]
    if len(columns) == 1:  # else a row with no text would be a blank line
        columns = [[text or '""' for text in columns[0]]]
    lines = [*map(delimiter.join, zip(*columns, strict=True)), ""]
    return "\r\n".join(lines)


def _csv_column(cells: Sequence[Any], delimiter: str) -> Sequence[str]:
    types = set(map(type, cells))
    if types <= {bool, type(None)}:
        return [*map(BOOLEANS.__getitem__, cells)]
    if types == {float}:
        return _spelled_floats(cells)
    if types <= WRITTEN_AS_THEY_ARE:
        return ["" if cell is None else str(cell) for cell in cells]
    texts = cells if types == {str} else [as_text(cell) for cell in cells]
    distinct = list(set(texts))  # a column of labels has few
    if may_need_guards(distinct):
        texts = [guarded(text) for text in texts]
    joined = "".join(distinct)
    if not any(mark in joined for mark in (delimiter, '"', "\r", "\n")):
        return texts
    return [
        '"' + text.replace('"', '""') + '"'
        if delimiter in text or '"' in text or "\n" in text or "\r" in text
        else text
        for text in texts
    ]


def _spelled_floats(numbers: Sequence[float]) -> list[str]:
    """As `repr` spells them. The JSON writer is far quicker, and differs only in exponents."""
    spelled = to_json(numbers).decode()[1:-1].split(",")
    return [
        text if 1e-4 <= number < 1e15 else repr(number)
        for text, number in zip(spelled, numbers, strict=True)
    ]
