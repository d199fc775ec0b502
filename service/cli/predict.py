"""`linc predict`."""

import hashlib
import os.path
import sys
from collections import Counter
from pathlib import Path
from typing import Annotated, Any

import typer

from linc.client import Client
from linc.schemas.prediction import AnswerWith, Prediction, Predictions
from service.cli.distill import suggest_a_student
from service.cli.files import Answered, check_output, predicted, write_predictions
from service.cli.manage import chosen_version
from service.cli.options import (
    ConfidenceLevel,
    Encoding,
    PositiveLabel,
    Sheet,
    TargetPrecision,
    TargetRecall,
    TextColumn,
    VersionOption,
    given,
)
from service.cli.output import AsJson, messages, print_json, print_table, say, shortened, warn
from service.cli.summaries import describe_promises, text_of
from service.errors import InvalidInput
from service.files.blocks import Block
from service.files.predictions import PredictionColumns, fields_after_error
from service.files.reading import check_no_sheet, open_table
from service.files.table import Table, columns_for, table_of_texts

FILE_ENDINGS = (".csv", ".tsv", ".txt", ".xls", ".xlsx", ".json", ".jsonl", ".ndjson")


def predict(
    task: str,
    inputs: Annotated[
        list[str] | None, typer.Argument(help="A file, or texts. Default: lines of standard input.")
    ] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Write the rows and their labels here.")
    ] = None,
    text_column: TextColumn = None,
    sheet: Sheet = None,
    encoding: Encoding = None,
    version: VersionOption = None,
    target_precision: TargetPrecision = None,
    positive_label: PositiveLabel = None,
    target_recall: TargetRecall = None,
    confidence_level: ConfidenceLevel = None,
    coverage: Annotated[
        float | None, typer.Option(help="Add sets that hold the true label this often, as 0.9.")
    ] = None,
    probabilities: Annotated[
        bool, typer.Option("--probabilities", help="Add a column for each label's probability.")
    ] = False,
    neighbours: Annotated[int, typer.Option(help="Add this many of the nearest examples.")] = 0,
    answer_with: Annotated[
        AnswerWith | None, typer.Option(help="For a version with a student. Default: auto.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Label a file's rows, or some texts."""
    source = _source_file(inputs or [])
    if output:
        check_output(output, source)
    with Client() as client:
        chosen = chosen_version(client.task(task), version)
        options = given(
            version=chosen.version,
            target_precision=target_precision,
            coverage=coverage,
            positive_label=positive_label,
            target_recall=target_recall,
            confidence_level=confidence_level,
            neighbours=neighbours or None,
            answer_with=answer_with,
            top_k=None if as_json or probabilities or chosen.multi_label else 1,
        )
        terms = client.predict(task, [], **options)  # refuses a wrong option before any upload
        said = _tell_terms(terms, positive_label)
        fields = ["label", "confidence", "entropy"]
        fields += ["accepted", "reason"] * bool(target_precision)
        fields += ["prediction_set"] * bool(coverage) + ["error"]
        fields += fields_after_error(
            multi_label=chosen.multi_label,
            flagging=bool(target_recall),
            student=chosen.student_share is not None,
        )
        fields += ["neighbours"] * bool(neighbours)
        labels = client.labels(task, chosen.version) if probabilities else []
        columns = PredictionColumns(fields, labels)
        column_of = columns_for(chosen.fields, text_column)
        table = _table(source, inputs, list(column_of.values()), encoding, sheet)
        counts: Counter[str] = Counter()
        if source and chosen.active and chosen.student_share is None and not answer_with:
            suggest_a_student(
                task, table, source, text_column=text_column, sheet=sheet, encoding=encoding
            )
        identity = [sheet, encoding, _digest(table, source)]
        with predicted(client, table, identity, column_of, terms, options) as rows:
            rows = _counted(rows, counts)
            if output:
                write_predictions(output, table.header, rows, columns)
            else:
                answered = [
                    (record.cells, Prediction(**row))
                    for records, block in rows
                    for record, row in zip(records, block.rows(), strict=True)
                ]
    _tell_terms(terms, positive_label, said)
    if not output and as_json:
        terms.predictions = [row for _, row in answered]
        print_json(terms.model_dump(exclude={"usage"}))
    elif not output:
        _print_rows(table, next(iter(column_of.values())), answered, columns)
    if counts["truncated"]:
        warn([f"{counts['truncated']} rows were long, and were read only in part."])
    if output and counts["errors"]:
        warn([f"{counts['errors']} rows have no label. The error column says why."])
    if output and as_json:
        promises = terms.model_dump(include={"guarantee", "recall_guarantee"})
        print_json({"output": output, **counts, **promises})
    elif output:
        say(f"Wrote {counts['rows']} rows to {output}")
        if counts["by_student"]:
            messages.print(f"The student answered {counts['by_student'] / counts['rows']:.0%}.")


def _tell_terms(
    terms: Predictions, positive_label: str | None, said: list[str] | None = None
) -> list[str]:
    """Before the work, so that it can be called off. After it, only if they are not as `said`."""
    warnings = [notice.detail for notice in terms.warnings]
    promises = describe_promises(terms.guarantee, terms.recall_guarantee, positive_label)
    if [*warnings, *promises] != said:
        if said is not None:
            messages.print("The rows were decided on the terms that the job began with.")
        warn(warnings)
        for sentence in promises:
            messages.print(sentence, soft_wrap=True)
    return [*warnings, *promises]


def _digest(table: Table, source: Path | None) -> str:
    if source is None:
        return hashlib.sha256(ascii(list(table.records())).encode()).hexdigest()
    with source.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _source_file(inputs: list[str]) -> Path | None:
    """The file among `inputs`. A mistyped file name is an error, and not a text to classify."""
    # Unlike `Path.is_file`, this does not raise on a text that is too long for a file name.
    named = [name for name in inputs if os.path.isfile(name)]  # noqa: PTH113
    for name in inputs:
        if name not in named and name.lower().endswith(FILE_ENDINGS):
            raise InvalidInput("no_such_file", f"There is no file {name}.")
    if named and len(inputs) > 1:
        raise InvalidInput(
            "invalid_request", f"{named[0]} is a file. Give one file, or texts only."
        )
    return Path(named[0]) if named else None


def _table(
    source: Path | None,
    texts: list[str] | None,
    columns: list[str],
    encoding: str | None,
    sheet: str | None,
) -> Table:
    if source:
        table = open_table(source, columns, encoding, sheet)
        warn([table.warning] if table.warning else [])
        return table
    check_no_sheet(sheet)
    if not texts or texts == ["-"]:
        texts = [line.rstrip("\r\n") for line in sys.stdin]
    return table_of_texts(columns, texts)


def _counted(rows: Answered, counts: Counter[str]) -> Answered:
    for records, block in rows:
        errors, by_student = sum(map(bool, block["error"])), block["answered_by"].count("student")
        counts.update(
            rows=block.count,
            errors=errors,
            truncated=sum(block["truncated"]),
            by_student=by_student,
        )
        yield records, block


def _print_rows(
    table: Table,
    text_column: str,
    rows: list[tuple[list[Any], Prediction]],
    columns: PredictionColumns,
) -> None:
    """A terminal is narrow, so probabilities and neighbours get tables of their own."""
    first = table.column(text_column) or 0
    answered = [(shortened("" if c[first] is None else str(c[first])), row) for c, row in rows]
    any_cut = any(row.truncated for _, row in answered)
    hidden = {"neighbours"} if any_cut else {"neighbours", "truncated"}
    shown = PredictionColumns([name for name in columns.fields if name not in hidden])
    block = Block.of([row.model_dump() for _, row in answered])
    print_table(
        [table.header[first], *shown.titles],
        ([text, *cells] for (text, _), cells in zip(answered, shown.cells(block), strict=True)),
    )
    for text, row in answered:
        if columns.probabilities_of and row.probabilities:
            say(f"\nFor {text!r}:")
            print_table(["label", "probability"], Counter(row.probabilities).most_common())
        if row.neighbours:
            say(f"\nNearest to {text!r}:")
            print_table(
                ["id", "label", "similarity", "text"],
                [[near.id, near.label, near.similarity, text_of(near)] for near in row.neighbours],
            )
