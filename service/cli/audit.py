"""`linc audit`."""

from typing import Annotated

import typer

from linc.client import Client
from linc.schemas.audit import Audit
from service.cli.manage import confirm
from service.cli.options import Yes
from service.cli.output import AsJson, print_json, print_table, say, warn
from service.errors import InvalidInput

STATUSES = {
    "too_few": "It is too early to tell. Next: linc label {task}",
    "holding": "The promise is holding.",
    "refuted": "The promise is refuted, and no row is accepted. Next: linc label {task}, and then "
    "linc fit {task}",
}


def audit(
    task: str,
    share: Annotated[
        float | None, typer.Option(help="Keep this share of live rows, as 0.05. 0 keeps no more.")
    ] = None,
    target_precision: Annotated[
        float | None, typer.Option(help="The promise to watch. At first: 0.95.")
    ] = None,
    end: Annotated[
        bool, typer.Option("--end", help="Keep no more rows, and delete those not yet served.")
    ] = False,
    yes: Yes = False,
    as_json: AsJson = False,
) -> None:
    """Show whether a task's promise still holds on live rows. --share begins the audit."""
    if end and (share is not None or target_precision is not None):
        raise InvalidInput("invalid_request", "Give --end without --share or --target-precision.")
    with Client() as client:
        if end:
            confirm(f"End the audit of {task}, and delete the rows that wait?", yes)
            client.end_audit(task)
        found = client.audit(task)
        if share is not None or target_precision is not None:
            share = found.share if share is None else share
            found = client.set_audit(task, share, target_precision=target_precision)
    print_json(found) if as_json else print_audit(task, found)


def print_audit(task: str, found: Audit) -> None:
    if found.target_precision is None:
        say(f"{task} has no audit. To begin one: linc audit {task} --share 0.05")
        return
    warn(found.warnings)
    say(
        f"{100 * found.share:g}% of live rows are kept, to watch a precision of "
        f"{100 * found.target_precision:g}%. {found.labelled} are labelled, and {found.waiting} "
        f"wait. Of {found.accepted} that were accepted, {found.wrong} were wrong."
    )
    rows = [
        [
            f"{point.until:%Y-%m-%d %H:%M}",
            point.accepted,
            f"{point.precision:.0%}",
            f"{point.interval[0]:.0%} and {point.interval[1]:.0%}",
        ]
        for point in found.series
    ]
    if rows:
        print_table(["until (UTC)", "accepted", "right", "between"], rows)
    say(STATUSES[found.status].format(task=task))
