"""Writes a table in the format of a file's ending."""

import csv
import io
import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from service.files.cells import Absent, as_json, as_text
from service.files.formulas import guarded, may_need_guards
from service.files.output import Output, Part, unique_titles
from service.files.text import BYTE_ORDER_MARK

TEXT_FORMATS = ("csv", "tsv", "json", "jsonl", "ndjson")
WRITTEN_FORMATS = (*TEXT_FORMATS, "xlsx", "parquet")
WRITTEN_AS_THEY_ARE = {type(None), int, float}
BOOLEANS = {True: "true", False: "false", None: None}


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
    """Write rows so that a spreadsheet shows every cell as it is, and runs none."""
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows(zip(*map(_csv_column, part), strict=True))
    return text.getvalue()


def _csv_column(cells: Sequence[Any]) -> Sequence[Any]:
    types = set(map(type, cells))
    if types <= WRITTEN_AS_THEY_ARE:
        return cells
    if types <= {bool, type(None)}:
        return [BOOLEANS[cell] for cell in cells]
    texts = cells if types == {str} else [as_text(cell) for cell in cells]
    return [guarded(text) for text in texts] if may_need_guards(texts) else texts
