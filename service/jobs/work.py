"""What jobs do. A step may run twice after a crash, so each is safe to repeat."""

import asyncio
import logging
from collections import Counter
from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager, closing, nullcontext, suppress
from typing import Any

from service.backends.protocol import is_bulk_work
from service.backends.replies import KeptReplies, keeping, kept_replies
from service.context import Context
from service.errors import BackendError, NotFound, Overloaded, ServiceError
from service.jobs import chunks
from service.jobs.operations import OPERATIONS
from service.store.database import DATABASE_OUTAGES
from service.store.jobs import job_cancelled
from service.telemetry import request_id

logger = logging.getLogger(__name__)

FIRST_PAUSE_SECONDS, LONGEST_PAUSE_SECONDS = 0.5, 10.0
SECONDS_BETWEEN_LOOKS_FOR_ROOM = 2.0
# Waiting mends neither of these.
LASTING_BACKEND_FAULTS = {"backend_rejected", "backend_unsupported"}
# About five minutes' worth. A server may never have what a new prompt needs, and the job would run
# for ever. A batch waits on, because its version has been served before, but it tries seldom.
MOST_BAD_REPLIES = 35
PAUSE_AFTER_MOST_BAD_REPLIES = 600.0


async def run_request(context: Context, job_id: str, places: asyncio.Semaphore) -> None:
    async def progress(done: int, total: int) -> None:
        replies = kept_replies.get()
        if replies and replies.is_replaying:  # it has been this far, and may still be paused
            return
        changes = {"done": done, "total": total, "paused_by": None}
        if not await asyncio.to_thread(context.jobs.update, job_id, **changes):
            raise job_cancelled()

    async def work(job: Any) -> None:
        operation = OPERATIONS[job["kind"]]
        request = operation.request(**job["request"])
        await operation.run(context, job["task"], request, progress, job_id)

    await _persist(context, job_id, work, places)


async def score_chunk(context: Context, job_id: str, first_index: int) -> None:
    await _persist(
        context, job_id, lambda job: chunks.score(context, job, first_index), nullcontext()
    )


async def _persist(
    context: Context,
    job_id: str,
    work: Callable[[Any], Awaitable[None]],
    place: AbstractAsyncContextManager[None],
) -> None:
    """Run `work` until it is done or the job has ended. A pause in an outage holds no `place`."""
    is_bulk_work.set(True)
    request_id.set(job_id)
    pause = FIRST_PAUSE_SECONDS
    faults: Counter[str] = Counter()
    with closing(KeptReplies()) as replies, keeping(replies):
        while True:
            try:
                async with place:
                    if await _attempt(context, job_id, work, faults):
                        return
            except DATABASE_OUTAGES as error:
                await _note_outage(context, job_id, error)
            if faults["backend_bad_reply"] > MOST_BAD_REPLIES:
                pause = PAUSE_AFTER_MOST_BAD_REPLIES
            await asyncio.sleep(pause)
            pause = min(2 * pause, LONGEST_PAUSE_SECONDS)
            await _wait_for_room(context)


async def _note_outage(context: Context, job_id: str, error: Exception) -> None:
    cause = context.outages.explain(error)
    paused_by = {"code": cause.code, "detail": cause.detail}
    with suppress(*DATABASE_OUTAGES):
        await asyncio.to_thread(context.jobs.update, job_id, paused_by=paused_by)


async def _wait_for_room(context: Context) -> None:
    """Work whose result cannot be stored would only have to be done again."""
    while context.outages.is_full:
        try:
            await asyncio.to_thread(context.outages.check)
        except Overloaded:
            await asyncio.sleep(SECONDS_BETWEEN_LOOKS_FOR_ROOM)


async def _attempt(
    context: Context, job_id: str, work: Callable[[Any], Awaitable[None]], faults: Counter[str]
) -> bool:
    """Run `work` once. False if the job is paused by the backend, and should be tried again."""
    store = context.jobs
    try:
        job = await asyncio.to_thread(store.get, job_id, with_request=True)
    except NotFound:
        return True
    if job["status"] != "running" and not await asyncio.to_thread(
        store.update, job_id, status="running"
    ):
        return True
    try:
        await work(job)
        return True
    except DATABASE_OUTAGES:
        raise
    except ServiceError as error:
        cause = {"code": error.code, "detail": error.detail}
        passing = isinstance(error, BackendError) and error.code not in LASTING_BACKEND_FAULTS
        faults[error.code] += 1
        if error.code == "backend_bad_reply" and (replies := kept_replies.get()):
            replies.forget()  # the bad one is among them
        hopeless = job["kind"] != "batch" and faults["backend_bad_reply"] > MOST_BAD_REPLIES
        if passing and job["waits_out_outages"] and not hopeless:
            return not await asyncio.to_thread(store.update, job_id, paused_by=cause)
        failure = cause | {"status": error.status, "rows": error.rows}
    except Exception:
        logger.exception("A job failed")
        failure = {"code": "internal_error", "detail": "See the service's log.", "status": 500}
    await asyncio.to_thread(store.end, job_id, "failed", error=failure)
    return True
