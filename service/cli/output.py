"""Results go to standard output; progress, warnings and errors to standard error."""

import re
from collections.abc import Iterable, Sequence
from typing import Annotated, Any

import typer
from pydantic_core import to_json
from rich.console import Console
from rich.table import Table

from linc.schemas.common import Notice

CHARACTERS_SHOWN = 300
CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")  # a terminal would obey them

# Users' text is never markup.
results = Console(markup=False, highlight=False, emoji=False)
messages = Console(markup=False, highlight=False, emoji=False, stderr=True)

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]


def print_json(value: Any) -> None:
    typer.echo(to_json(value, indent=2))


def print_table(titles: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    table = Table(box=None, pad_edge=False)
    for title in titles:
        table.add_column(title, overflow="fold")
    for row in rows:
        table.add_row(*(_cell(value) for value in row))
    results.print(table)


def _cell(value: Any) -> str:
    if isinstance(value, list):
        return ", ".join(map(_cell, value))
    text = f"{value:.3f}" if isinstance(value, float) else "" if value is None else str(value)
    return CONTROL_CHARACTERS.sub("\ufffd", text)


def shortened(text: str) -> str:
    """For a terminal's table. Files and JSON hold the whole text."""
    return text if len(text) <= CHARACTERS_SHOWN else text[:CHARACTERS_SHOWN] + "…"


def say(sentence: str) -> None:
    results.print(sentence, soft_wrap=True)


def warn(warnings: Iterable[Notice | str]) -> None:
    for warning in warnings:
        messages.print(f"Warning: {warning}", soft_wrap=True)
