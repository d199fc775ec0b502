"""DBOS: its queues and workflows, and taking over from workers that died.

Workflows pass ids only. Rows and results stay in our own tables, where they can be erased.
"""

import asyncio
import logging
import uuid
from collections.abc import AsyncIterator, Coroutine
from contextlib import asynccontextmanager, suppress
from datetime import UTC, datetime, timedelta
from typing import Any

from dbos import DBOS, DBOSPortableJSONSerializer, Queue, SetEnqueueOptions, SetWorkflowID
from dbos import error as dbos_error

from service.context import Context
from service.errors import Overloaded
from service.jobs import chunks, work
from service.store.database import (
    DATABASE_OUTAGES,
    connect_for_jobs,
    finish_scrub,
    schema_lock,
    scrub,
)
from service.telemetry import QUEUE_DEPTH

logger = logging.getLogger(__name__)

# DBOS resumes only the jobs of its own version. Keep this one, and guard any change to the order
# of a workflow's steps with `DBOS.patch_async`.
APPLICATION_VERSION = "1"
REQUESTS, BATCHES, CHUNKS = "requests", "batches", "chunks"
AT_ONCE_PER_QUEUE = 2
# One more than a batch may have, so that a slow batch never holds up another.
CHUNKS_AT_ONCE_PER_BATCH, CHUNKS_AT_ONCE = 2, 3
# Polling takes processor time from a model on the same machine, so queues are mostly woken.
POLL_SECONDS = 1.0
# A step's place is free only once DBOS has recorded its end, a moment after it returns.
WAKE_DELAYS = (0.03, 0.1, 0.3)
HEARTBEATS_PER_TIMEOUT = 5
GIVEN_UP = ["MAX_RECOVERY_ATTEMPTS_EXCEEDED", "ERROR"]
ABANDONED = {
    "code": "job_abandoned",
    "detail": "The job was interrupted too often, and has been given up. If the service crashed "
    "while it ran, give that more memory or send fewer rows. Then submit it again.",
    "status": 500,
}

# DBOS is one to a process, and calls workflows with their stored arguments alone.
_contexts: list[Context] = []
_places: list[asyncio.Semaphore] = []  # for requests that are at work, not paused
_running: set[asyncio.Task[Any]] = set()


def _wake(queue: str) -> None:
    if _contexts:
        DBOS.wake_queue(queue)


async def _tracked(step: Coroutine[Any, Any, None], queue: str) -> None:
    task = asyncio.create_task(step)
    _running.add(task)
    task.add_done_callback(_running.discard)
    await task
    for delay in WAKE_DELAYS:
        asyncio.get_running_loop().call_later(delay, _wake, queue)


@DBOS.step(name="run_request")
async def _run_request(job_id: str) -> None:
    await _tracked(work.run_request(_contexts[0], job_id, _places[0]), REQUESTS)


@DBOS.step(name="score_chunk")
async def _score_chunk(job_id: str, first_index: int) -> None:
    await _tracked(work.score_chunk(_contexts[0], job_id, first_index), CHUNKS)


@DBOS.step(name="chunk_starts", retries_allowed=True, max_attempts=100, backoff_rate=1.1)
async def _chunk_starts(job_id: str) -> list[int]:
    return await asyncio.to_thread(_contexts[0].jobs.chunk_starts, job_id)


@DBOS.workflow(name="request")
async def _request_workflow(job_id: str) -> None:
    await _run_request(job_id)


@DBOS.workflow(name="chunk")
async def _chunk_workflow(job_id: str, first_index: int) -> None:
    await _score_chunk(job_id, first_index)


@DBOS.workflow(name="batch")
async def _batch_workflow(job_id: str) -> None:
    # Each batch has its own partition of the queue, and they take turns.
    for place, first_index in enumerate(await _chunk_starts(job_id), start=1):
        with SetEnqueueOptions(priority=place, queue_partition_key=job_id):
            await DBOS.enqueue_workflow_async(CHUNKS, _chunk_workflow, job_id, first_index)
        if place <= CHUNKS_AT_ONCE_PER_BATCH:
            _wake(CHUNKS)


async def enqueue(job_id: str, kind: str) -> None:
    """Doing this twice is harmless."""
    queue, workflow = (
        (BATCHES, _batch_workflow) if kind == "batch" else (REQUESTS, _request_workflow)
    )
    with SetWorkflowID(job_id):
        await DBOS.enqueue_workflow_async(queue, workflow, job_id)
    DBOS.wake_queue(queue)


async def cancel(job_id: str) -> None:
    await DBOS.cancel_workflow_async(job_id, cancel_children=True)


@asynccontextmanager
async def running(context: Context) -> AsyncIterator[None]:
    """Work on jobs. On leaving, those in hand are passed to the next worker."""
    worker = uuid.uuid4().hex
    _contexts[:] = [context]
    _places[:] = [asyncio.Semaphore(AT_ONCE_PER_QUEUE)]
    timeout = timedelta(seconds=context.settings.worker_timeout_seconds)
    context.jobs.heartbeat(worker, timeout)
    scrub(context.engine)  # the last process may have left one unfinished
    logging.getLogger("dbos").addFilter(_is_worth_logging)
    own_engine = connect_for_jobs(context.engine)
    DBOS(
        config={
            "name": "linc-gateway",
            "system_database_url": context.engine.url.render_as_string(hide_password=False),
            "system_database_engine": own_engine,
            "application_version": APPLICATION_VERSION,
            "executor_id": worker,
            "serializer": DBOSPortableJSONSerializer(),
            "log_level": "WARNING",
            "sys_db_pool_size": 8,
        }
    )
    with schema_lock(context.engine):
        DBOS.launch()
    queues = {
        name: await DBOS.register_queue_async(
            name, worker_concurrency=AT_ONCE_PER_QUEUE, polling_interval_sec=POLL_SECONDS
        )
        for name in (REQUESTS, BATCHES)
    }
    queues[CHUNKS] = await DBOS.register_queue_async(
        CHUNKS,
        worker_concurrency=CHUNKS_AT_ONCE,
        partition_worker_concurrency=CHUNKS_AT_ONCE_PER_BATCH,
        polling_interval_sec=POLL_SECONDS,
    )
    upkeep = asyncio.create_task(_keep_up(context, worker, timeout, queues))
    try:
        yield
    finally:
        for task in (upkeep, *_running):
            task.cancel()
        await asyncio.wait([upkeep, *_running])
        DBOS.destroy()
        _contexts.clear()
        chunks.forget_samples(chunks.jobs_with_samples())
        if own_engine:
            own_engine.dispose()
        with suppress(*DATABASE_OUTAGES):
            context.jobs.sign_off(worker)


def _is_worth_logging(record: logging.LogRecord) -> bool:
    """DBOS logs the work of a cancelled job as a failure."""
    kind = record.exc_info[0] if record.exc_info else None
    return kind is not dbos_error.DBOSAwaitedWorkflowCancelledError


async def _keep_up(
    context: Context, worker: str, patience: timedelta, queues: dict[str, Queue]
) -> None:
    while True:
        try:
            if dead := await asyncio.to_thread(context.jobs.heartbeat, worker, patience):
                await DBOS.recover_workflows_async(dead)
                await asyncio.to_thread(context.jobs.forget_workers, dead)
            sampled = chunks.jobs_with_samples()  # first, so that a new job's is not taken for old
            unfinished = await asyncio.to_thread(context.jobs.unfinished)
            QUEUE_DEPTH.set(len(unfinished))
            for job in unfinished:
                if job["status"] == "queued":  # a replica may have died before it could enqueue
                    await enqueue(job["id"], job["kind"])
            await _make_room(queues, [job["kind"] for job in unfinished if job["paused_by"]])
            job_ids = [job["id"] for job in unfinished]
            chunks.forget_samples(sampled - set(job_ids))
            await _fail_given_up(context, job_ids)
            await _expire(context)
            await asyncio.to_thread(finish_scrub, context.engine)
            if context.outages.is_full:  # so that it is noticed when there is room again
                with suppress(Overloaded):
                    await asyncio.to_thread(context.outages.check)
        except DATABASE_OUTAGES as error:
            context.outages.explain(error)
        except Exception:
            logger.exception("Job upkeep failed, and will be tried again")
        await asyncio.sleep(patience.total_seconds() / HEARTBEATS_PER_TIMEOUT)


async def _make_room(queues: dict[str, Queue], paused_kinds: list[str]) -> None:
    """DBOS counts a paused job as running, so its queue's limit rises by what the job holds."""
    batches = paused_kinds.count("batch")
    limits = {
        REQUESTS: AT_ONCE_PER_QUEUE + len(paused_kinds) - batches,
        CHUNKS: CHUNKS_AT_ONCE + CHUNKS_AT_ONCE_PER_BATCH * batches,
    }
    for name, limit in limits.items():
        if await queues[name].get_worker_concurrency_async() != limit:
            await queues[name].set_worker_concurrency_async(limit)
            _wake(name)


async def _fail_given_up(context: Context, job_ids: list[str]) -> None:
    """Nothing will run these again, and nothing else would end them."""
    if not job_ids:
        return
    whole = await DBOS.list_workflows_async(workflow_ids=job_ids, status=GIVEN_UP)
    parts = await DBOS.list_workflows_async(parent_workflow_id=job_ids, status=GIVEN_UP)
    for job_id in {each.parent_workflow_id or each.workflow_id for each in (*whole, *parts)}:
        logger.error("A job was given up", extra={"job": job_id})
        await asyncio.to_thread(context.jobs.end, job_id, "failed", error=ABANDONED)
        await cancel(job_id)


async def _expire(context: Context) -> None:
    await asyncio.to_thread(context.jobs.delete_expired)
    cutoff = datetime.now(UTC) - timedelta(hours=context.settings.job_retention_hours)
    history = await DBOS.list_workflows_async(
        end_time=cutoff.isoformat(), status=["SUCCESS", "CANCELLED", *GIVEN_UP], limit=500
    )
    if history:
        await DBOS.delete_workflows_async([workflow.workflow_id for workflow in history])
