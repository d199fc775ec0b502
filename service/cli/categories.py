"""`linc discover` and `linc shares`."""

from pathlib import Path
from typing import Annotated

import typer

from linc.client import Client, task_path
from linc.schemas.discovery import Among, Discovery, Group
from linc.schemas.shares import CountedRows, LabelShare, Period, Shares
from linc.waiting import result_of
from service.cli.files import check_output
from service.cli.jobs import finished_job
from service.cli.options import given
from service.cli.output import AsJson, print_json, print_table, say, shortened, warn
from service.cli.summaries import describe_interval


def discover(
    task: str,
    groups: Annotated[int | None, typer.Option(help="Default: by the number of rows.")] = None,
    among: Annotated[
        Among, typer.Option(help="unsure: rows that the classifier does not accept.")
    ] = "all",
    name: Annotated[bool, typer.Option("--name", help="Ask for a label for each group.")] = False,
    as_json: AsJson = False,
) -> None:
    """Find groups of like rows in a task's pool, so as to learn its categories."""
    path, body = task_path(task, "/discover"), given(groups=groups, among=among)
    with Client() as client:
        with finished_job(client, path, body, json=body) as job:
            found = result_of(Discovery, job)
        warn(found.warnings)
        if name:
            _name_groups(client, task, found.groups)
        elif as_json:
            print_json(found)
        else:
            rows = ([each.rows, ", ".join(each.phrases), _texts(each)[0]] for each in found.groups)
            print_table(["rows", "phrases", "typical row"], rows)
            say(f"{len(found.groups)} groups of {found.rows} rows. To name them, add --name.")


def _texts(group: Group) -> list[str]:
    return [shortened(" | ".join(row.fields.values())) for row in group.typical]


def _name_groups(client: Client, task: str, groups: list[Group]) -> None:
    """Each name is saved at once, so the same command goes on where this one was stopped."""
    for group in groups:
        if 2 * sum(row.label is not None for row in group.typical) > len(group.typical):
            continue  # it has been named
        say(f"\n{group.rows} rows: {', '.join(group.phrases)}")
        for number, text in enumerate(_texts(group), start=1):
            say(f"  {number}. {text}")
        label = typer.prompt("Label, or Enter to pass", default="", show_default=False).strip()
        if not label:
            continue
        numbers = "".join(str(number) for number in range(1, len(group.typical) + 1))
        fitting = typer.prompt("Which of the rows have it", default=numbers)
        answers = [
            {"id": row.id, "label": label}
            for number, row in zip(numbers, group.typical, strict=True)
            if number in fitting and row.label is None
        ]
        warn(client.answer(task, answers).warnings)
    say(f"Next: linc label {task}")


def shares(
    task: str,
    by: Annotated[str | None, typer.Option(help="A column of the pool to count by.")] = None,
    period: Annotated[Period | None, typer.Option(help="If --by holds dates.")] = None,
    confidence_level: Annotated[
        float | None, typer.Option(help="How sure each interval must be. Default: 0.95.")
    ] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Write them here as a table.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Count how much of a task's pool has each label."""
    if output:
        check_output(output, None)
    body = given(by=by, period=period, confidence_level=confidence_level)
    path = task_path(task, "/shares")
    with Client() as client, finished_job(client, path, body, json=body) as job:
        found = result_of(Shares, job)
        if output:
            client.save_shares(task, job.id, output)
    warn(found.warnings)
    if as_json:
        print_json(found)
        return
    _print_counted(found)
    if output:
        say(f"Wrote the shares to {output}")
        return
    for group in found.groups or ():
        say(f"\n{by}: {'(none)' if group.value is None else group.value}")
        _print_counted(group)
        if group.more_measured:
            say(f"About {group.more_measured} more would narrow it to 10 points either way.")


def _print_counted(counted: CountedRows) -> None:
    _print_shares("label", counted.shares, counted.rows)
    if counted.parent_shares:
        _print_shares("parent", counted.parent_shares, counted.rows)
    say(f"Of {counted.rows} rows, with {counted.measured} labelled at random.")


def _print_shares(title: str, shares: list[LabelShare], rows: int) -> None:
    largest_first = sorted(shares, key=lambda each: -each.share)
    print_table(
        [title, "share", "between", "about rows"],
        (
            [x.label, f"{x.share:.1%}", describe_interval(x.interval), round(x.share * rows)]
            for x in largest_first
        ),
    )
