"""Starting a job, and waiting for it."""

import json
import time
from collections.abc import Callable
from typing import Any

from linc.errors import LincError
from linc.schemas.jobs import Job
from linc.transport import Answer, Call, Steps, parsed

FIRST_DELAY_SECONDS, LONGEST_DELAY_SECONDS = 0.1, 1.0
# Long enough for the service to restart. The job goes on by itself afterwards.
LONGEST_OUTAGE_SECONDS = 60.0

OnProgress = Callable[[Job], object]


def start(path: str, idempotency_key: str | None, arguments: dict[str, Any]) -> Steps[Job]:
    headers = {"Prefer": "respond-async", **arguments.get("headers", {})}
    if idempotency_key:
        headers["Idempotency-Key"] = idempotency_key
    reply = yield Call("POST", path, arguments | {"headers": headers})
    return parsed(Job, reply.content, reply.status_code)


def wait(
    job: Job,
    on_progress: OnProgress | None = None,
    timeout: float | None = None,
    until_done: int | None = None,
) -> Steps[Job]:
    began = time.monotonic()
    delay = FIRST_DELAY_SECONDS
    last_answer = began
    while True:
        if on_progress:
            on_progress(job)
        if job.ended:
            return _succeeded(job)
        if until_done is not None and job.done >= until_done:
            return job
        if timeout is not None and time.monotonic() - began >= timeout:
            detail = f"Job {job.id} has not ended after {timeout:g} seconds. It goes on."
            raise LincError(detail, "still_running")
        try:
            reply = yield Call("GET", f"/jobs/{job.id}", delay=delay)
        except LincError as error:
            may_pass = error.status is None or error.status >= 500
            if not may_pass or time.monotonic() - last_answer > LONGEST_OUTAGE_SECONDS:
                raise
        else:
            job = parsed(Job, reply.content, reply.status_code)
            last_answer = time.monotonic()
        delay = min(1.3 * delay, LONGEST_DELAY_SECONDS)


def result_of(kind: type[Answer], job: Job) -> Answer:
    return parsed(kind, json.dumps(job.result))


def _succeeded(job: Job) -> Job:
    if job.error:
        raise LincError(job.error.detail, job.error.code, job.error.status, job.error.rows)
    if job.status == "cancelled":
        raise LincError("The job was cancelled.", "job_cancelled", 409)
    return job
