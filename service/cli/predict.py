"""`linc predict`."""

import hashlib
import os.path
import shlex
import sys
from collections import Counter
from dataclasses import replace
from operator import itemgetter
from pathlib import Path
from typing import Annotated

import typer

from linc.client import Client
from linc.columns import ResultColumns
from linc.schemas.prediction import AnswerWith, Prediction, Predictions
from service.cli.distill import suggest_a_student
from service.cli.files import Labelling, check_output, predicted
from service.cli.manage import chosen_version
from service.cli.options import (
    ConfidenceLevel,
    Encoding,
    NoHeader,
    PositiveLabel,
    Sheet,
    TargetPrecision,
    TargetRecall,
    TextColumn,
    VersionOption,
    given,
    source_of,
)
from service.cli.output import AsJson, messages, print_json, print_table, say, shortened, warn
from service.cli.summaries import describe_promises, text_of
from service.errors import InvalidInput
from service.files.blocks import Block
from service.files.cells import as_text
from service.files.labelled import Answered, labelled_table
from service.files.reading import READ_ENDINGS, check_no_sheet, open_table
from service.files.source import Source
from service.files.table import Table, columns_for, table_of_texts
from service.files.writing import write_table

NEED_A_SAMPLE = {"too_few_examples", "refuted", "unlike_examples"}


def predict(
    task: str,
    inputs: Annotated[
        list[str] | None, typer.Argument(help="A file, or texts. Default: lines of standard input.")
    ] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Write the rows and their labels here.")
    ] = None,
    database: Annotated[
        str | None, typer.Option("--from", help="A database's URL, in place of a file.")
    ] = None,
    query: Annotated[str | None, typer.Option(help="SQL that gives id and the text.")] = None,
    into: Annotated[
        str | None, typer.Option(help="The table for the labels. Ids that it has are left out.")
    ] = None,
    text_column: TextColumn = None,
    sheet: Sheet = None,
    encoding: Encoding = None,
    no_header: NoHeader = False,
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
    """Label a file's rows, a query's rows, or some texts."""
    if (database or query or into) and (inputs or output or not (database and query and into)):
        raise InvalidInput(
            "invalid_request", "Give --from, --query and --into together, and no file or --output."
        )
    file = _source_file(inputs or [])
    source = source_of(file, text_column, sheet, encoding, no_header) if file else None
    if source is None:
        check_no_sheet(sheet)
    if output:
        check_output(output, file)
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
        said = _tell_terms(terms)
        columns = ResultColumns(
            multi_label=chosen.multi_label,
            precision=bool(target_precision),
            recall=bool(target_recall),
            coverage=bool(coverage),
            student=chosen.student_share is not None,
            parents=chosen.has_parents,
            neighbours=bool(neighbours),
            probabilities_of=client.labels(task, chosen.version) if probabilities else (),
        )
        labelling = Labelling(
            client, options, columns_for(chosen.fields, text_column), terms, chosen.feature_fields
        )
        counts: Counter[str] = Counter(rows=0, errors=0, truncated=0, by_student=0)
        if database and query and into:
            _label_query(labelling, columns, counts, database=database, query=query, into=into)
        else:
            table = _table(source, inputs, list(labelling.column_of.values()))
            if (
                source
                and chosen.active
                and not (columns.student or answer_with or chosen.feature_fields)
            ):
                suggest_a_student(task, table, source)
            identity = [sheet, encoding, no_header, _digest(table, file)]
            with predicted(labelling, table, identity) as rows:
                rows = _counted(rows, counts)
                if output:
                    write_table(output, labelled_table(table, rows, columns))
                else:
                    _show(labelling, table, rows, columns, as_json)
    _tell_terms(terms, said)
    statuses = {each.status for each in (terms.guarantee, terms.recall_guarantee) if each}
    if file and statuses & NEED_A_SAMPLE:
        _suggest_labelling(task, file, text_column)
    if counts["truncated"]:
        warn([f"{counts['truncated']} rows were long, and were read only in part."])
    if destination := output or into:
        _tell_written(str(destination), counts, terms, as_json)


def _label_query(
    labelling: Labelling,
    columns: ResultColumns,
    counts: Counter[str],
    *,
    database: str,
    query: str,
    into: str,
) -> None:
    from service.cli.sql import LabelTable, connected  # SQLAlchemy is slow to load

    with connected(database) as engine:
        target = LabelTable(engine, into, columns)
        with target.new_rows(query, [*labelling.column_of.values(), *labelling.features]) as new:
            counts["labelled_before"] = new.labelled_before
            if new.count:
                with predicted(labelling, new.table, new.digest, f"{engine.url} {into}") as rows:
                    target.add(_counted(rows, counts))


def _tell_written(
    destination: str, counts: Counter[str], terms: Predictions, as_json: bool
) -> None:
    if counts["errors"]:
        warn([f"{counts['errors']} rows have no label. The error column says why."])
    if as_json:
        promises = terms.model_dump(include={"guarantee", "recall_guarantee", "parent_guarantee"})
        print_json({"output": destination, **counts, **promises})
        return
    say(f"Wrote {counts['rows']} rows to {destination}")
    for name, is_told in (
        ("accepted", terms.guarantee),
        ("flagged", terms.recall_guarantee),
        ("unfamiliar", counts["unfamiliar"]),
    ):
        if is_told and counts["rows"]:
            messages.print(f"{counts[name]} are {name} ({counts[name] / counts['rows']:.0%}).")
    if counts["labelled_before"]:
        messages.print(f"It had {counts['labelled_before']} of the query's rows already.")
    if counts["by_student"]:
        messages.print(f"The student answered {counts['by_student'] / counts['rows']:.0%}.")


def _suggest_labelling(task: str, file: Path, text_column: str | None) -> None:
    command = ["linc", "label", task, str(file)]
    if text_column:
        command += ["--text-column", text_column]
    advice = f"To label random rows of this file and fit again, run: {shlex.join(command)}"
    messages.print(advice, soft_wrap=True)


def _tell_terms(terms: Predictions, said: list[str] | None = None) -> list[str]:
    """Before the work, so that it can be called off. After it, only if they are not as `said`."""
    warnings = [str(notice) for notice in terms.warnings]
    promises = describe_promises(terms.guarantee, terms.recall_guarantee, terms.parent_guarantee)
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
        if name not in named and name.lower().endswith(READ_ENDINGS):
            raise InvalidInput("no_such_file", f"There is no file {name}.")
    if named and len(inputs) > 1:
        raise InvalidInput(
            "invalid_request", f"{named[0]} is a file. Give one file, or texts only."
        )
    return Path(named[0]) if named else None


def _table(source: Source | None, texts: list[str] | None, columns: list[str]) -> Table:
    if source:
        table = open_table(source, columns)
        warn(table.warnings)
        return table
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
            accepted=block["accepted"].count(True),
            flagged=block["flagged"].count(True),
            unfamiliar=block["unfamiliar"].count(True),
        )
        yield records, block


def _show(
    labelling: Labelling, table: Table, rows: Answered, columns: ResultColumns, as_json: bool
) -> None:
    text_column = next(iter(labelling.column_of.values()))
    read = table.reader(text_column) or itemgetter(0)
    answered = [
        (shortened(as_text(read(record.cells))), Prediction(**row))
        for records, block in rows
        for record, row in zip(records, block.rows(), strict=True)
    ]
    if as_json:
        answer = labelling.terms.model_copy(update={"predictions": [row for _, row in answered]})
        print_json(answer.model_dump(exclude={"usage"}))
    else:
        _print_rows(text_column, answered, columns)


def _print_rows(
    text_column: str, answered: list[tuple[str, Prediction]], columns: ResultColumns
) -> None:
    """Print the rows. Probabilities and neighbours get tables of their own, to fit a terminal."""
    narrow = replace(columns, neighbours=False, probabilities_of=())
    block = Block.of([row.model_dump() for _, row in answered])
    shown = dict(zip(narrow.titles, narrow.values(block.__getitem__), strict=True))
    for name in ("truncated", "unfamiliar"):
        if not any(shown[name]):
            del shown[name]
    texts = [text for text, _ in answered]
    print_table([text_column, *shown], zip(texts, *shown.values(), strict=True))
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
