"""Runs long work as a job, which the same command picks up again after Ctrl-C."""

import hashlib
import json
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import Any

from platformdirs import user_state_path
from rich.progress import MofNCompleteColumn, Progress, TextColumn

from linc.client import Client, LincError
from linc.schemas.jobs import Job
from linc.transport import parsed
from service.cli.output import messages, say

POLL_SECONDS = 0.25
# Where there is no terminal for a bar. Each later report comes after twice as long.
FIRST_REPORT_SECONDS = 5.0


@contextmanager
def finished_job(client: Client, path: str, identity: Any, **request: Any) -> Iterator[Job]:
    """Submit a job, show its progress, and give it once it has succeeded."""
    with submitted_job(client, path, identity, **request) as job:
        for state in watched(client, job):
            latest = state
        yield latest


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
    headers = {"Prefer": "respond-async", "Idempotency-Key": key_file.read_text()}
    headers |= request.pop("headers", {})
    job = None
    try:
        reply = client.request("POST", path, headers=headers, **request)
        job = parsed(Job, reply.content, reply.status_code)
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
    """Poll a job and show its progress, yielding each state. Raise unless it ends in success."""
    columns = (*Progress.get_default_columns(), TextColumn("left"), MofNCompleteColumn())
    with Progress(
        *columns, console=messages, transient=True, disable=not messages.is_terminal
    ) as bar:
        bar.add_task(job.kind, completed=job.done)
        (line,) = bar.tasks
        last_pause = None
        report_at = FIRST_REPORT_SECONDS
        while not job.ended:
            bar.update(line.id, completed=job.done, total=job.total or None)
            if job.paused_by and job.paused_by != last_pause:
                messages.print(f"Waiting: {job.paused_by.detail}", soft_wrap=True)
            last_pause = job.paused_by
            elapsed = line.elapsed or 0
            if bar.disable and elapsed > report_at and line.time_remaining:
                report_at = 2 * elapsed
                left = timedelta(seconds=line.time_remaining)
                messages.print(f"{job.done:,} of {job.total:,} rows, about {left} left.")
            yield job
            time.sleep(POLL_SECONDS)
            job = client.job(job.id)
    if job.error:
        raise LincError(job.error.detail, job.error.code, job.error.status)
    if job.status == "cancelled":
        raise LincError("The job was cancelled.", "job_cancelled", 409)
    yield job


def cancel(job: str) -> None:
    """Stop a job that goes on in the service after Ctrl-C."""
    with Client() as client:
        say(f"The job's status is now: {client.cancel_job(job).status}.")
