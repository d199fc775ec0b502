"""`linc pool` and `linc fit`."""

from contextlib import ExitStack
from pathlib import Path
from typing import Annotated, Any

import typer

from linc.client import Client, task_path
from linc.schemas.calibration import Calibration
from linc.schemas.common import Notice
from linc.schemas.pool import PoolAdded, Progress
from linc.schemas.prediction import Guarantee, RecallGuarantee
from linc.transport import parsed
from linc.waiting import result_of
from service.cli.files import check_output
from service.cli.jobs import finished_job
from service.cli.manage import confirm
from service.cli.options import (
    FORMATS,
    Activate,
    ConfidenceLevel,
    Encoding,
    FeatureFields,
    LabelColumns,
    LabelSeparator,
    NoHeader,
    OtherLabel,
    PositiveLabel,
    Sheet,
    TargetPrecision,
    TargetRecall,
    TextColumn,
    Yes,
    given,
)
from service.cli.output import AsJson, messages, print_json, print_table, say, shortened, warn
from service.cli.summaries import describe_interval, describe_promises, print_version
from service.errors import InvalidInput

ROWS_FOUND = 50


def pool(
    task: str,
    file: Annotated[Path | None, typer.Argument(help=FORMATS, exists=True, dir_okay=False)] = None,
    labels: Annotated[str | None, typer.Option(help="Those to choose from, as a,b,c.")] = None,
    multi_label: Annotated[bool | None, typer.Option(help="A row may have several.")] = None,
    other_label: OtherLabel = None,
    template: Annotated[
        str | None, typer.Option(help=r"Names columns, as in 'Q: {question}\nTopic: {label}'.")
    ] = None,
    instruction: str | None = None,
    feature_fields: FeatureFields = None,
    second_opinions: Annotated[
        float | None, typer.Option(help="The share of random rows for a second person, as 0.2.")
    ] = None,
    text_column: TextColumn = None,
    label_columns: LabelColumns = None,
    label_separator: LabelSeparator = None,
    read_labels: Annotated[bool, typer.Option(help="Take the file's labels as answers.")] = True,
    sheet: Sheet = None,
    encoding: Encoding = None,
    no_header: NoHeader = False,
    search: Annotated[str | None, typer.Option(help="List rows that have these words.")] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Write the pool with its labels here.")
    ] = None,
    predict: Annotated[
        bool, typer.Option(help="In --output, let the active version label the other rows.")
    ] = True,
    target_precision: TargetPrecision = None,
    positive_label: PositiveLabel = None,
    target_recall: TargetRecall = None,
    confidence_level: ConfidenceLevel = None,
    delete: Annotated[bool, typer.Option("--delete", help="The pool and its answers.")] = False,
    yes: Yes = False,
    as_json: AsJson = False,
) -> None:
    """Add a file's rows to a task's pool. Without one, show how far labelling has come."""
    settings = given(
        labels=labels,
        multi_label=multi_label,
        other_label=other_label,
        template=template and template.replace("\\n", "\n"),
        instruction=instruction,
        feature_fields=feature_fields,
        second_opinions=second_opinions,
    )
    if sum([bool(file or settings), search is not None, bool(output), delete]) > 1:
        raise InvalidInput(
            "invalid_request", "Give one of a file or settings, --search, --output and --delete."
        )
    with Client() as client:
        if file or settings:
            options = given(
                text_column=text_column,
                label_column=label_columns,
                label_separator=label_separator,
                read_labels=read_labels,
                sheet=sheet,
                encoding=encoding,
            )
            if no_header:
                options["header"] = False
            _add(client, task, file, settings | options, as_json)
        elif search is not None:
            _search(client, task, search, as_json)
        elif output:
            targets = given(
                target_precision=target_precision,
                positive_label=positive_label,
                target_recall=target_recall,
                confidence_level=confidence_level,
            )
            _write(client, task, output, targets if predict else None, as_json)
        elif delete:
            confirm(f"Delete the pool of {task} and its answers?", yes)
            client.delete_pool(task)
            print_json({"deleted": task}) if as_json else say(f"Deleted the pool of {task}.")
        else:
            (print_json if as_json else print_progress)(client.progress(task))


def _add(
    client: Client, task: str, file: Path | None, options: dict[str, Any], as_json: bool
) -> None:
    if file:
        added = client.add_file_to_pool(task, file, **options)
    else:
        reply = client.request("POST", task_path(task, "/pool"), params=options, json={})
        added = parsed(PoolAdded, reply.content)
    warn(added.warnings)
    if as_json:
        print_json(added)
        return
    repeats = f", and left out {added.duplicates} that it had" if added.duplicates else ""
    labels = f" {added.labelled} labels in the file are now answers." if added.labelled else ""
    outcome = f"Added {added.added} rows{repeats}.{labels} The pool has {added.total}."
    say(f"{outcome} Next: linc label {task}")


def _search(client: Client, task: str, words: str, as_json: bool) -> None:
    page = client.pool(task, words, limit=ROWS_FOUND)
    if as_json:
        print_json(page)
        return
    rows = ([row.id, row.label, shortened(" ".join(row.fields.values()))] for row in page.items)
    print_table(["id", "label", "text"], rows)
    if page.next:
        warn([f"Only the first {ROWS_FOUND} are shown."])


def _write(
    client: Client, task: str, output: Path, targets: dict[str, Any] | None, as_json: bool
) -> None:
    """Save the pool. Without `targets`, it has only people's labels."""
    check_output(output, None)
    job_id = None
    with ExitStack() as stack:
        if targets is not None and (targets or client.task(task).active_version):
            body = {"task": task, "pool": True, "top_k": 1, **targets}
            job = stack.enter_context(finished_job(client, "/batches", body, json=body))
            _report_terms(job.result or {})
            job_id = job.id
        elif targets is not None:
            warn([f"Only people's labels are written. `linc fit {task}` makes a classifier."])
        client.save_pool(task, output, job_id)
    page = client.pool(task, limit=1)
    count = page.total + page.unusable
    if as_json:
        print_json({"output": output, "rows": count})
    else:
        say(f"Wrote {count} rows to {output}")


def _report_terms(terms: dict[str, Any]) -> None:
    warn(Notice(**notice) for notice in terms["warnings"])
    precision, recall = terms["guarantee"], terms["recall_guarantee"]
    by_parent = terms.get("parent_guarantee")
    for sentence in describe_promises(
        precision and Guarantee(**precision),
        recall and RecallGuarantee(**recall),
        by_parent and Guarantee(**by_parent),
    ):
        messages.print(sentence, soft_wrap=True)


def print_progress(found: Progress) -> None:
    warn(found.warnings)
    say(
        f"{found.labelled} of {found.rows} rows are labelled, {found.measured} of them at random. "
        f"{found.skipped} were skipped."
    )
    if found.by_label:
        print_table(["label", "rows"], found.by_label.items())
    if found.curve:
        rows = (
            [each.labels, f"{each.accuracy:.0%}", describe_interval(each.interval)]
            for each in found.curve
        )
        print_table(["labels", "accuracy", "between"], rows)
    say(f"{found.advice.action.replace('_', ' ').capitalize()}: {found.advice.reason}")


def fit(task: str, activate: Activate = None, as_json: AsJson = False) -> None:
    """Make a classifier from the rows that have been labelled in a task's pool and audit."""
    path, body = task_path(task, "/fit"), {"activate": activate}
    with Client() as client, finished_job(client, path, body, json=body) as job:
        made = result_of(Calibration, job)
    warn(made.warnings)
    (print_json if as_json else print_version)(made)
