"""`linc distill`, and when to suggest it."""

import json
import random
import shlex
from collections.abc import Iterable
from heapq import nsmallest
from itertools import accumulate, islice
from pathlib import Path
from typing import Annotated, Any

import typer

from linc.client import Client, task_path
from linc.schemas.calibration import MOST_FURTHER_ROWS, STUDENT_ROWS, Calibration
from linc.waiting import result_of
from service.cli.jobs import finished_job
from service.cli.manage import chosen_version
from service.cli.options import Activate, Encoding, NoHeader, Sheet, TextColumn, given, source_of
from service.cli.output import AsJson, messages, print_json, warn
from service.cli.summaries import print_version
from service.files.reading import open_table
from service.files.source import Source
from service.files.table import Table, columns_for

# From about here on, a student saves more time than it takes to teach.
ROWS_WORTH_A_STUDENT = 2 * STUDENT_ROWS
# Far more than the model reads of a field. It keeps long rows within the limit on a request.
CHARACTERS_AT_EACH_END = 3_000
# Rows past those that the model reads are sent up to this size: half of a service's default limit.
MOST_BYTES_SENT = 16_000_000


def distill(
    task: str,
    file: Annotated[
        Path | None,
        typer.Argument(help="Unlabelled rows. Default: the pool.", exists=True, dir_okay=False),
    ] = None,
    agreement: Annotated[
        float | None, typer.Option(help="Give the model's own label this often, as 0.98.")
    ] = None,
    ngrams_only: Annotated[
        bool, typer.Option("--ngrams-only", help="Make a student that answers with no embedder.")
    ] = False,
    text_column: TextColumn = None,
    sheet: Sheet = None,
    encoding: Encoding = None,
    no_header: NoHeader = False,
    activate: Activate = None,
    as_json: AsJson = False,
) -> None:
    """Make a student: a small classifier that answers the easy rows, so that files go faster."""
    body = given(agreement=agreement, ngrams_only=ngrams_only or None, activate=activate)
    with Client() as client:
        if file:
            active = chosen_version(client.task(task), None)
            column_of = columns_for(active.fields, text_column)
            source = source_of(file, text_column, sheet, encoding, no_header)
            table = open_table(source, list(column_of.values()))
            warn(table.warnings)
            rows = (
                _shortened(values)
                for record, values in table.inputs(column_of)
                if not record.problem and values.keys() >= column_of.keys()
            )
            embeds = client.version(task, active.version).config.embedding_model is not None
            body["inputs"] = _sample(rows, STUDENT_ROWS + (MOST_FURTHER_ROWS if embeds else 0))
        with finished_job(client, task_path(task, "/distill"), body, json=body) as job:
            made = result_of(Calibration, job)
    warn(made.warnings)
    if as_json:
        print_json(made)
    else:
        print_version(made)


def _shortened(row: dict[str, Any]) -> dict[str, Any]:
    """Cut the middle out of each very long field."""
    shortened = dict(row)
    for name, text in row.items():
        if isinstance(text, str) and len(text) > 2 * CHARACTERS_AT_EACH_END:
            shortened[name] = f"{text[:CHARACTERS_AT_EACH_END]} {text[-CHARACTERS_AT_EACH_END:]}"
    return shortened


def _sample(rows: Iterable[dict[str, Any]], most: int) -> list[dict[str, Any]]:
    """Draw rows by reservoir sampling, since the file may be both large and sorted."""
    generator = random.Random(0)
    drawn = nsmallest(most, rows, key=lambda _: generator.random())
    sizes = accumulate(len(json.dumps(row)) for row in drawn)
    fitting = sum(size <= MOST_BYTES_SENT for size in sizes)
    return drawn[: max(fitting, STUDENT_ROWS)]


def suggest_a_student(task: str, table: Table, source: Source) -> None:
    """Print the command that makes a student, if the table has enough rows for one to pay."""
    further_rows = islice(table.records(), ROWS_WORTH_A_STUDENT, None)
    if not any(further_rows):
        return
    command = ["linc", "distill", task, str(source.path)]
    reading = given(text_column=source.text_column, sheet=source.sheet, encoding=source.encoding)
    for name, value in reading.items():
        command += [f"--{name.replace('_', '-')}", value]
    if source.header is False:
        command.append("--no-header")
    messages.print(
        f"This file is large enough for a student to pay. The model labels {STUDENT_ROWS:,} "
        "rows to teach it, and the rest then often go several times as fast. To make one, "
        f"run: {shlex.join(command)}",
        soft_wrap=True,
    )
