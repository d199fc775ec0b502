"""Submitting jobs."""

import asyncio
import hashlib
import json
import uuid
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from typing import Any

from pydantic import BaseModel
from pydantic_core import to_json

from linc.schemas.jobs import Job, JobKind
from linc.schemas.prediction import PredictOptions
from service.context import Context
from service.errors import InvalidInput, Overloaded, TooLarge
from service.jobs import engine
from service.jobs.follow import get_job
from service.jobs.owners import own_idempotency_key, submitter
from service.jobs.terms import batch_terms
from service.pool.batch import PoolInput
from service.serving.predict import UnreadableRow
from service.store.database import DATABASE_OUTAGES

# A chunk is closed early at this size, so that long rows do not make it huge.
CHUNK_CHARACTERS = 4_000_000
MOST_CHUNK_ROWS, MOST_CHUNK_PROBABILITIES = 20_000, 1_000_000
ENQUEUE_SECONDS = 5


@dataclass(frozen=True)
class Submission:
    kind: JobKind
    task: str
    request: dict[str, Any]
    digest: str
    key: str | None
    waits_out_outages: bool = True
    version: int | None = None
    terms: dict[str, Any] | None = None


async def submit_request(
    context: Context,
    kind: JobKind,
    task: str,
    request: BaseModel,
    key: str | None,
    *,
    patient: bool,
) -> Job:
    body = await asyncio.to_thread(request.model_dump, mode="json", exclude_unset=True)
    digest = await asyncio.to_thread(_digest, [kind, task, body])
    submission = Submission(kind, task, body, digest, key, patient, body.get("version"))
    return await _submit(context, submission, lambda _: len(body.get("examples", ())))


async def submit_batch(
    context: Context,
    options: PredictOptions,
    content_digest: str,
    read_inputs: Callable[[list[str]], Iterable[Any]],
    key: str | None,
) -> Job:
    """`read_inputs` takes the template's fields. It is run on a thread, and may be very long."""
    cached = await context.cache.load(options.task, options.version)
    fields = cached.version.plan.prompt.template.fields
    body = options.model_dump(mode="json", include=set(PredictOptions.model_fields))
    # Without the defaults, so that a new option does not change what a stored key stands for.
    given = options.model_dump(mode="json", include=set(body), exclude_defaults=True)
    digest = _digest([given, content_digest])
    pinned = body | {"version": cached.number}
    terms = await batch_terms(cached, options)
    submission = Submission("batch", options.task, pinned, digest, key, True, cached.number, terms)

    def store_rows(job_id: str) -> int:
        settings, total = context.settings, 0
        # A chunk takes about as long with a student as without.
        rows = round(settings.batch_chunk_rows / min(cached.version.cost(terms["answer_with"]), 1))
        most = min(MOST_CHUNK_ROWS, MOST_CHUNK_PROBABILITIES // len(cached.version.labels))
        features = cached.version.details.config.feature_fields
        entries = (_entry(value, fields + features) for value in read_inputs(fields))
        while chunk := _next_chunk(entries, min(rows, most)):
            if total + len(chunk) > settings.max_batch_rows:
                raise TooLarge(
                    "too_many_rows",
                    f"A batch holds at most {settings.max_batch_rows} rows. Split it.",
                )
            context.jobs.add_chunk(job_id, total, f"[{b','.join(chunk).decode()}]")
            total += len(chunk)
        if not total:
            raise InvalidInput("no_rows", "The batch has no rows.")
        return total

    return await _submit(context, submission, store_rows)


def _entry(value: Any, fields: list[str]) -> bytes:
    if type(value) is str:
        return to_json(value)
    if isinstance(value, UnreadableRow):
        return to_json({"unreadable": vars(value)})
    if isinstance(value, PoolInput):
        return to_json({"pool_row": value.id})
    if isinstance(value, dict):
        value = {name: value[name] for name in ("id", *fields) if name in value}
    return to_json({"input": value})


def _next_chunk(entries: Iterable[bytes], rows: int) -> list[bytes]:
    chunk, size = [], 0
    for entry in islice(entries, rows):
        chunk.append(entry)
        size += len(entry)
        if size >= CHUNK_CHARACTERS:
            break
    return chunk


def _digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


async def _submit(context: Context, new: Submission, fill: Callable[[str], int]) -> Job:
    """Make the job, unless its idempotency key has one. `fill` stores its rows, and counts them."""
    store, key = context.jobs, own_idempotency_key(new.key)
    if key and (earlier := await asyncio.to_thread(store.with_key, key)):
        is_alike = (earlier["kind"], earlier["task"]) == (new.kind, new.task)
        if not is_alike or earlier["request_digest"] not in {None, new.digest}:
            raise InvalidInput(
                "idempotency_key_reused",
                "This Idempotency-Key was sent before with another request. Use a new key.",
            )
        return await get_job(context, earlier["id"])
    if len(await asyncio.to_thread(store.unfinished)) >= context.settings.max_queued_jobs:
        raise Overloaded("queue_full", "The job queue is full. Try again later.")
    job_id = uuid.uuid4().hex

    def write() -> bool:
        store.create(
            id=job_id,
            kind=new.kind,
            task=new.task,
            version=new.version,
            request=new.request,
            terms=new.terms,
            request_digest=new.digest,
            waits_out_outages=new.waits_out_outages,
            key_id=submitter.get(),
        )
        published = False
        try:
            published = store.publish(job_id, fill(job_id), key)
        finally:
            if not published:
                store.discard(job_id)
        return published

    if not await asyncio.to_thread(write):  # the same key arrived twice at once
        return await _submit(context, new, fill)
    # The engine waits out an outage. The job is stored, and upkeep enqueues any that is not yet.
    with suppress(TimeoutError, *DATABASE_OUTAGES):
        await asyncio.wait_for(engine.enqueue(job_id, new.kind), ENQUEUE_SECONDS)
    return await get_job(context, job_id)
