"""Measured figures as data: a JSON file for each table, with an object for each of its rows."""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from benchmarks.harness import Rows, print_table

FOLDER = Path(__file__).parent
DECIMALS = 3


def save_table(name: str, titles: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Print the table, and replace the stored one of this name. An empty cell is left out."""
    rows = list(rows)
    print_table(titles, rows)
    lines = []
    for row in rows:
        cells = zip(titles, row, strict=True)
        lines.append(json.dumps({title: _rounded(cell) for title, cell in cells if cell != ""}))
    (FOLDER / f"{name}.json").write_text("[\n" + ",\n".join(lines) + "\n]\n", encoding="utf-8")


def load_table(name: str) -> Rows:
    return list(json.loads((FOLDER / f"{name}.json").read_text(encoding="utf-8")))


def _rounded(cell: Any) -> Any:
    return round(cell, DECIMALS) if isinstance(cell, float) else cell
