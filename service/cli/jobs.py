"""Runs long work as a job, which the same command picks up again after Ctrl-C."""

import hashlib
import json
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import Annotated, Any

import typer
from platformdirs import user_state_path
from rich.progress import MofNCompleteColumn, Progress, TextColumn

from linc.client import Client, LincError
from linc.schemas.jobs import Job
from linc.waiting import OnProgress
from service.cli.output import AsJson, messages, print_json, say

# Where there is no terminal for a bar. Each later report comes after twice as long.
FIRST_REPORT_SECONDS = 5.0


@contextmanager
def finished_job(client: Client, path: str, identity: Any, **request: Any) -> Iterator[Job]:
    """Submit a job, show its progress, and give it once it has succeeded."""
    with submitted_job(client, path, identity, **request) as job:
        with _progress_shown(job) as show:
            ended = client.wait(job, on_progress=show)
        yield ended


@contextmanager
def submitted_job(client: Client, path: str, identity: Any, **request: Any) -> Iterator[Job]:
    """Start a job with a POST to `path`, or pick up the one that an interrupted run started.

    `identity` is whatever makes two requests the same one. It names a file with the idempotency
    key, which is kept until the result has been used. A later run then does the work afresh.
    """
    digest = hashlib.sha256(json.dumps([path, identity], sort_keys=True).encode()).hexdigest()
    key_file = user_state_path("linc-gateway", ensure_exists=True) / f"{digest}.key"
    if not key_file.exists():
        key_file.write_text(uuid.uuid4().hex)
    job = None
    try:
        job = client.start_job(path, idempotency_key=key_file.read_text(), **request)
        yield job
    except KeyboardInterrupt:
        messages.print("The service goes on with it. Run the same command to pick it up again.")
        if job:
            messages.print(f"To stop it: linc cancel {job.id}")
        raise
    except LincError as error:
        if error.status and error.status < 500:
            key_file.unlink(missing_ok=True)
        raise
    key_file.unlink(missing_ok=True)


def watched(client: Client, job: Job) -> Iterator[Job]:
    """Show a job's progress, and yield it whenever more rows are ready, up to its success."""
    with _progress_shown(job) as show:
        done = 0
        while True:
            job = client.wait(job, on_progress=show, until_done=done + 1)
            yield job
            if job.ended:
                return
            done = job.done


@contextmanager
def _progress_shown(job: Job) -> Iterator[OnProgress]:
    columns = (*Progress.get_default_columns(), TextColumn("left"), MofNCompleteColumn())
    bar = Progress(*columns, console=messages, transient=True, disable=not messages.is_terminal)
    bar.add_task(job.kind, completed=job.done)
    (line,) = bar.tasks
    last_pause = None
    report_at = FIRST_REPORT_SECONDS

    def show(now: Job) -> None:
        nonlocal last_pause, report_at
        bar.update(line.id, completed=now.done, total=now.total or None)
        if now.paused_by and now.paused_by != last_pause:
            messages.print(f"Waiting: {now.paused_by.detail}", soft_wrap=True)
        last_pause = now.paused_by
        elapsed = line.elapsed or 0
        if bar.disable and elapsed > report_at and line.time_remaining:
            report_at = 2 * elapsed
            left = timedelta(seconds=line.time_remaining)
            messages.print(f"{now.done:,} of {now.total:,} rows, about {left} left.")

    with bar:
        yield show


def job(id: Annotated[str, typer.Argument(metavar="JOB")], as_json: AsJson = False) -> None:
    """Follow a job to its end, whoever started it."""
    with Client() as client:
        found = client.job(id)
        with _progress_shown(found) as show:
            ended = client.wait(found, on_progress=show)
    if as_json:
        print_json(ended)
    else:
        say(f"The {ended.kind} job of {ended.task} has succeeded. --json shows its result.")


def cancel(job: str) -> None:
    """Stop a job that goes on in the service after Ctrl-C."""
    with Client() as client:
        say(f"The job's status is now: {client.cancel_job(job).status}.")
