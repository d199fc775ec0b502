"""The commands that send labelled rows: to make a version, or to test one."""

import csv
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, TypeVar

import typer

from linc.client import Client, LincError, task_path
from linc.schemas.calibration import Calibration, MethodName, Ordering
from linc.schemas.prediction import Evaluation
from linc.schemas.tasks import VersionSummary
from linc.waiting import result_of
from service.cli.jobs import finished_job
from service.cli.manage import chosen_version
from service.cli.options import (
    Activate,
    ConfidenceLevel,
    Encoding,
    FeatureFields,
    LabelColumns,
    LabelSeparator,
    NoHeader,
    OtherLabel,
    ParentsFile,
    PositiveLabel,
    Sheet,
    SkipBadRows,
    TableFile,
    TargetPrecision,
    TargetRecall,
    TextColumn,
    VersionOption,
    given,
    read_parents,
    source_of,
)
from service.cli.output import AsJson, print_json, print_table, warn
from service.cli.summaries import print_evaluation, print_version
from service.errors import InvalidInput
from service.files.examples import Examples, read_examples
from service.files.row_labels import LabelOptions
from service.prompts.template import parse_template

Answer = TypeVar("Answer", Calibration, Evaluation)


def _send(
    client: Client, kind: type[Answer], path: str, examples: Examples, **options: Any
) -> Answer:
    """Whatever the service says of a row, it says of a line of the file."""
    warn(examples.warnings)
    body = {"examples": examples.rows, **options}
    try:
        with finished_job(client, path, body, json=body) as job:
            answer = result_of(kind, job)
    except LincError as error:
        if not error.rows:
            raise
        lines = examples.lines_of(error.rows)
        detail = f"{error.detail} In the file: {', '.join(lines)}."
        raise LincError(detail, error.code, error.status, lines) from error
    for notice in answer.warnings:
        notice.rows = examples.lines_of(notice.rows)
    warn(answer.warnings)
    return answer


def _make_version(
    client: Client, path: str, examples: Examples, as_json: bool, **options: Any
) -> None:
    made = _send(client, Calibration, path, examples, **options)
    (print_json if as_json else print_version)(made)


def _for_version(
    client: Client, task: str, version: VersionSummary, options: LabelOptions
) -> LabelOptions:
    """Add what the version has settled: its labels' names, and whether a row can have several."""
    names = client.labels(task, version.version)
    return replace(options, declared=names, multi_label=version.multi_label)


def _token_budget(text: str | None) -> dict[str, Any]:
    if text is None:
        return {}
    if text.lower() in {"none", "null"}:
        return {"max_text_tokens": None}
    if text != "auto" and not text.isdecimal():
        raise InvalidInput("invalid_request", "--max-text-tokens takes a number, auto or none.")
    return {"max_text_tokens": text if text == "auto" else int(text)}


def calibrate(
    task: str,
    file: TableFile,
    text_column: TextColumn = None,
    label_columns: LabelColumns = None,
    label_separator: LabelSeparator = None,
    sheet: Sheet = None,
    encoding: Encoding = None,
    no_header: NoHeader = False,
    skip_bad_rows: SkipBadRows = False,
    labels: Annotated[
        str | None, typer.Option(help="Allow only these, as a,b,c. Default: those in the file.")
    ] = None,
    multi_label: Annotated[
        bool | None, typer.Option(help="Default: if any row has several. A row with none needs it.")
    ] = None,
    other_label: OtherLabel = None,
    parents: ParentsFile = None,
    max_text_tokens: Annotated[
        str | None, typer.Option(help="How much of a row is read: a number, auto, or none for all.")
    ] = None,
    template: Annotated[
        str | None, typer.Option(help=r"Names columns, as in 'Q: {question}\nTopic: {label}'.")
    ] = None,
    instruction: str | None = None,
    feature_fields: FeatureFields = None,
    shots: int | None = None,
    method: MethodName | None = None,
    ordering: Ordering | None = None,
    activate: Activate = None,
    as_json: AsJson = False,
) -> None:
    """Make a classifier from a file of labelled rows."""
    template = template and template.replace("\\n", "\n")
    fields = parse_template(template).fields if template else ["text"]
    options = _token_budget(max_text_tokens) | given(
        task=task,
        labels=labels and next(csv.reader([labels.replace("\n", " ")], skipinitialspace=True)),
        multi_label=multi_label,
        other_label=other_label,
        parents=parents and read_parents(parents),
        template=template,
        instruction=instruction,
        feature_fields=feature_fields,
        shots=shots,
        method=method,
        ordering=ordering,
        activate=activate,
    )
    source = source_of(file, text_column, sheet, encoding, no_header)
    reading = LabelOptions(
        label_columns or (),
        label_separator,
        options.get("labels") or (),
        declared_in_order=True,
        multi_label=multi_label,
    )
    examples = read_examples(
        source, fields, reading, features=feature_fields or (), skip_bad_rows=skip_bad_rows
    )
    if examples.has_row_without_labels:  # the file has a 0 for each of the row's labels
        options["multi_label"] = True
    with Client() as client:
        _make_version(client, "/calibrate", examples, as_json, **options)


def evaluate(
    task: str,
    file: TableFile,
    text_column: TextColumn = None,
    label_columns: LabelColumns = None,
    label_separator: LabelSeparator = None,
    sheet: Sheet = None,
    encoding: Encoding = None,
    no_header: NoHeader = False,
    skip_bad_rows: SkipBadRows = False,
    version: VersionOption = None,
    target_precision: TargetPrecision = 0.95,
    positive_label: PositiveLabel = None,
    target_recall: TargetRecall = None,
    confidence_level: ConfidenceLevel = None,
    as_json: AsJson = False,
) -> None:
    """Test a classifier on labelled rows that it has not seen."""
    source = source_of(file, text_column, sheet, encoding, no_header)
    with Client() as client:
        chosen = chosen_version(client.task(task), version)
        reading = LabelOptions(label_columns or (), label_separator)
        reading = _for_version(client, task, chosen, reading)
        examples = read_examples(
            source,
            chosen.fields,
            reading,
            features=chosen.feature_fields,
            skip_bad_rows=skip_bad_rows,
        )
        options = given(
            version=chosen.version,
            target_precision=target_precision,
            positive_label=positive_label,
            target_recall=target_recall,
            confidence_level=confidence_level,
        )
        found = _send(client, Evaluation, task_path(task, "/evaluate"), examples, **options)
    if as_json:
        print_json(found)
    else:
        print_evaluation(found)


def add(
    task: str,
    file: Annotated[
        Path | None,
        typer.Argument(help="Default: none, which only fits again.", exists=True, dir_okay=False),
    ] = None,
    text_column: TextColumn = None,
    label_columns: LabelColumns = None,
    label_separator: LabelSeparator = None,
    sheet: Sheet = None,
    encoding: Encoding = None,
    no_header: NoHeader = False,
    skip_bad_rows: SkipBadRows = False,
    representative: Annotated[
        bool, typer.Option(help="The rows were picked at random, so they may be scored.")
    ] = False,
    activate: Activate = None,
    as_json: AsJson = False,
) -> None:
    """Add labelled rows. One with a stored row's id, or with its text and no id, corrects it."""
    with Client() as client:
        active, examples = chosen_version(client.task(task), None), Examples()
        if file:
            source = source_of(file, text_column, sheet, encoding, no_header)
            reading = LabelOptions(label_columns or (), label_separator)
            reading = _for_version(client, task, active, reading)
            examples = read_examples(
                source,
                active.fields,
                reading,
                features=active.feature_fields,
                skip_bad_rows=skip_bad_rows,
                as_sample=representative,
            )
        options = {"representative": representative, "activate": activate}
        _make_version(client, task_path(task, "/examples"), examples, as_json, **options)


def correct(
    task: str,
    id: Annotated[str, typer.Argument(help="As `linc examples` shows it.")],
    labels: Annotated[list[str], typer.Argument(help="The right label or labels; '' for none.")],
    activate: Activate = None,
    as_json: AsJson = False,
) -> None:
    """Give one stored row another label."""
    names = [name for name in labels if name]
    with Client() as client:
        if len(names) != 1 and not chosen_version(client.task(task), None).multi_label:
            raise InvalidInput("invalid_field", f"{task} takes one label a row. Put it in quotes.")
        stored = next((row for row in client.examples(task) if row.id == id), None)
        if stored is None:
            raise InvalidInput(
                "unknown_example", f"{task} has no row {id!r}. See `linc examples {task}`."
            )
        row = {**(stored.model_extra or {}), "id": id, "label": names}
        examples = Examples([row], [f"row {id!r}"])
        _make_version(client, task_path(task, "/examples"), examples, as_json, activate=activate)


def labels(
    task: str,
    add: Annotated[
        list[str] | None, typer.Option(help="Declare a label. Then only declared ones are allowed.")
    ] = None,
    rename: Annotated[
        tuple[str, str] | None,
        typer.Option(metavar="OLD NEW", help="A name in use merges the two."),
    ] = None,
    parents: ParentsFile = None,
    activate: Activate = None,
    as_json: AsJson = False,
) -> None:
    """List a task's labels; or declare, rename, merge or nest them, which makes a version."""
    if sum(map(bool, (add, rename, parents))) > 1:
        raise InvalidInput("invalid_request", "Give --add, --rename or --parents, one at a time.")
    with Client() as client:
        active = client.version(task, chosen_version(client.task(task), None).version)
        change: dict[str, Any] = {}
        if rename:
            change = {"rename_labels": dict([rename])}
        elif parents:
            change = {"parents": read_parents(parents)}
        elif add:
            words = active.config.verbalizers
            kept = [{"name": name, "verbalizer": words.get(name)} for name in active.labels]
            change = {"labels": [*kept, *add]}
        if change:
            path = task_path(task, "/examples")
            _make_version(client, path, Examples(), as_json, activate=activate, **change)
            return
        counts = Counter(
            name
            for row in client.examples(task)
            for name in (row.label if isinstance(row.label, list) else [row.label])
        )
    parent_of = active.config.parents
    if as_json:
        print_json([{"label": name, "examples": counts[name]} for name in active.labels])
    elif parent_of:
        rows = [[name, parent_of.get(name, name), counts[name]] for name in active.labels]
        print_table(["label", "parent", "rows"], rows)
    else:
        print_table(["label", "rows"], [[name, counts[name]] for name in active.labels])
