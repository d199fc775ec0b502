"""The commands that list, compare, move and delete tasks and their versions."""

from pathlib import Path
from typing import Annotated

import typer

from linc.client import Client, task_path
from linc.schemas.tasks import Task, VersionSummary
from service.cli.options import VersionOption, Yes
from service.cli.output import AsJson, messages, print_json, print_table, results, say, warn
from service.cli.summaries import describe_difference, text_of
from service.errors import InvalidInput

CHANGES_SHOWN = 20


def chosen_version(task: Task, number: int | None) -> VersionSummary:
    for version in task.versions:
        if version.version == (task.active_version if number is None else number):
            return version
    missing = "active version" if number is None else f"version {number}"
    raise InvalidInput(
        "unknown_version", f"{task.task} has no {missing}. See `linc tasks {task.task}`."
    )


def _version_before(task: Task, number: int) -> int:
    earlier = [v.version for v in task.versions if v.version < number and not v.erased]
    if not earlier:
        raise InvalidInput("unknown_version", f"{task.task} has no version before {number}.")
    return earlier[-1]


def confirm(question: str, yes: bool) -> None:
    if not yes:
        try:
            typer.confirm(f"{question} This cannot be undone.", abort=True, err=True)
        except typer.Abort:
            messages.print("Nothing was changed. --yes skips the question.")
            raise typer.Exit(1) from None


def tasks(
    task: Annotated[str | None, typer.Argument(help="List this task's versions.")] = None,
    as_json: AsJson = False,
) -> None:
    """List the tasks, or one task's versions."""
    with Client() as client:
        found = [client.task(task)] if task else client.tasks()
    if as_json:
        print_json(found[0] if task else found)
        return
    print_table(
        ["task", "version", "active", "method", "labels", "examples", "accuracy", "ECE"],
        [
            [each.task, v.version, v.active, v.method, v.label_count, v.examples, *_figures(v)]
            for each in found
            for v in each.versions
            if task or v.version == (each.active_version or each.versions[-1].version)
        ],
    )
    for each in found:
        if each.pool_rows is not None:
            say(f"{each.task} has a pool of {each.pool_rows} rows. See `linc pool {each.task}`.")
        if any(v.drifted and v.active for v in each.versions):
            warn([f"Fresh rows did worse than the accuracy shown for {each.task}."])


def _figures(version: VersionSummary) -> list[float | None]:
    """From very few rows they would mislead."""
    return [None, None] if version.few_examples else [version.accuracy, version.ece]


def target(
    task: str,
    precision: Annotated[float | None, typer.Argument(help="The new target, as 0.9.")] = None,
    as_json: AsJson = False,
) -> None:
    """Show or set the precision that the workbench asks for."""
    with Client() as client:
        found = client.task(task) if precision is None else client.set_target(task, precision)
    if as_json:
        print_json({"task": task, "target_precision": found.target_precision})
    else:
        say(f"The target of {task} is a precision of {found.target_precision:.0%}.")


def rollback(
    task: str,
    version: Annotated[
        int | None, typer.Argument(help="Default: the one that served before.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Make an earlier version the active one."""
    with Client() as client:
        if version is None:
            version = client.task(task).previous_version
        if version is None:
            raise InvalidInput(
                "unknown_version",
                f"No version of {task} served before this one. Name one of `linc tasks {task}`.",
            )
        changed = client.activate(task, version)
    if as_json:
        print_json(changed)
    else:
        results.print(f"{task} now serves version {version}.")


def compare(
    task: str,
    before: Annotated[int | None, typer.Argument(help="Default: the parent of AFTER.")] = None,
    after: Annotated[int | None, typer.Argument(help="Default: the active version.")] = None,
    as_json: AsJson = False,
) -> None:
    """Show the rows that one version gets right and another wrong."""
    with Client() as client:
        known = client.task(task)
        newer = chosen_version(known, after)
        if before is None and newer.parent in {v.version for v in known.versions}:
            before = newer.parent
        if before is None:
            before = _version_before(known, newer.version)
        found = client.compare(task, before, newer.version)
    if as_json:
        print_json(found)
        return
    say(f"Version {newer.version} against version {before}: {describe_difference(found)}")
    if shown := sorted(found.changes, key=lambda row: row.fixed)[:CHANGES_SHOWN]:
        print_table(
            ["", "id", "text", "label", "before", "after"],
            [
                ["fixed" if c.fixed else "broken", c.id, text_of(c), c.label, c.before, c.after]
                for c in shown
            ],
        )
    if len(found.changes) > CHANGES_SHOWN:
        say(f"--json shows all {len(found.changes)}.")


def delete(
    task: str,
    version: Annotated[int | None, typer.Option(help="Delete only this version.")] = None,
    yes: Yes = False,
    as_json: AsJson = False,
) -> None:
    """Delete a task with all its versions and rows, or one version."""
    with Client() as client:
        known = client.task(task)
        if version is None:
            what = f"the task {task}"
            rows = "all its rows" if known.pool_rows is None else "its pool, answers, rows"
            confirm(f"Delete {what}, with {rows} and versions ({len(known.versions)})?", yes)
            client.delete_task(task)
        else:
            what = f"version {chosen_version(known, version).version} of {task}"
            confirm(f"Delete {what}?", yes)
            client.delete_version(task, version)
    if as_json:
        print_json({"task": task, "version": version, "deleted": True})
    else:
        say(f"Deleted {what}.")


def export(
    task: str,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Default: TASK.linc.ndjson.")
    ] = None,
    student: Annotated[
        Path | None, typer.Option(help="Save only the student, to this file, for `linc.Student`.")
    ] = None,
    version: VersionOption = None,
    as_json: AsJson = False,
) -> None:
    """Save a task, with its versions and its rows' text, as one file. Or save its student."""
    if student and output:
        raise InvalidInput("invalid_request", "Give --student or --output, and not both.")
    if version is not None and not student:
        raise InvalidInput("invalid_request", "--version goes with --student.")
    output = student or output or Path(f"{task}.linc.ndjson")
    with Client() as client:
        if student:
            client.export_student(task, student, version)
        else:
            client.export_task(task, output)
    if as_json:
        print_json({"task": task, "output": output})
    else:
        say(f"Wrote {output}")


def import_(
    task: str,
    file: Annotated[Path, typer.Argument(help="From `linc export`.", exists=True, dir_okay=False)],
    as_json: AsJson = False,
) -> None:
    """Make a new task from an exported file."""
    with Client() as client:
        made = client.import_task(task, file)
    if as_json:
        print_json(made)
    else:
        say(f"Imported {task}. Versions: {', '.join(str(v.version) for v in made.versions)}.")


def report(
    task: str,
    version: VersionOption = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Default: TASK-report.html.")
    ] = None,
    with_text: Annotated[
        bool, typer.Option("--with-text", help="Show rows' text: the prompt, and disputed rows.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Save a version's report: one HTML page that needs no network."""
    with Client() as client:
        number = chosen_version(client.task(task), version).version
        route = task_path(task, f"/versions/{number}/report")
        page = client.request("GET", route, params={"with_text": with_text})
    output = output or Path(f"{task}-report.html")
    output.write_bytes(page.content)
    if as_json:
        print_json({"task": task, "version": number, "output": output})
    else:
        results.print(f"Wrote {output}", soft_wrap=True)
