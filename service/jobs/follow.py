"""Looking at jobs, waiting for them and cancelling them."""

import asyncio
from collections.abc import AsyncIterator, Mapping
from typing import Any

from linc.schemas.common import Notice, Page
from linc.schemas.jobs import Job
from linc.schemas.keys import Key
from service.context import Context
from service.errors import (
    Gone,
    NotFound,
    ServiceError,
)
from service.files.blocks import Block, rest_of_dump
from service.jobs import engine
from service.jobs.operations import OPERATIONS
from service.jobs.owners import visible_to
from service.jobs.terms import shown_terms
from service.store.jobs import job_cancelled, unknown_job
from service.store.outages import disk_full
from service.tasks.manage import get_version

WAIT_SECONDS = 0.1


def _job(row: Mapping[Any, Any]) -> Job:
    terms = row["terms"] or {}
    return Job.model_validate({**row, "filename": terms.get("filename"), "pool": "pool" in terms})


async def get_job(context: Context, job_id: str) -> Job:
    row = await asyncio.to_thread(context.jobs.get, job_id)
    job = _job(row)
    if context.outages.is_full and not job.ended:  # there may be no room to note that
        full = disk_full()
        job.paused_by = Notice(code=full.code, detail=full.detail)
    if job.status == "succeeded" and job.result is None and job.version:
        if job.kind == "batch":
            job.result = shown_terms(row)
        else:
            # Read afresh and never copied, because it shows text that may be erased.
            job.result = {"task": job.task, "version": job.version}
            try:
                job.result = (await get_version(context, job.task, job.version)).model_dump()
            except Gone:
                job.result["erased"] = True
            except NotFound:
                job.result["deleted"] = True
    elif job.result and job.kind in OPERATIONS and (described := OPERATIONS[job.kind].described):
        try:
            answer = await asyncio.to_thread(described, context, job.task, job.result)
            job.result = answer.model_dump()
        except NotFound:
            job.result = {"task": job.task, "deleted": True}
    return job


async def batch_terms(context: Context, job_id: str) -> dict[str, Any]:
    """What a batch's rows are decided by, whether or not it has ended."""
    return shown_terms(await asyncio.to_thread(context.jobs.get, job_id))


async def check_visible(context: Context, job_id: str, key: Key | None) -> None:
    if key:
        row = await asyncio.to_thread(context.jobs.get, job_id)
        if any(row[column] not in values for column, values in visible_to(key).items()):
            raise unknown_job(job_id)


async def list_jobs(context: Context, cursor: str | None, limit: int, key: Key | None) -> Page[Job]:
    rows = await asyncio.to_thread(context.jobs.newest, cursor, limit + 1, visible_to(key))
    items = [_job({**row, "result": None}) for row in rows[:limit]]
    return Page(items=items, next=items[-1].id if len(rows) > limit else None)


async def wait_for(context: Context, job: Job) -> Any:
    """The job's result, or its error raised as the request itself would have."""
    while not job.ended:
        await asyncio.sleep(WAIT_SECONDS)
        job = await get_job(context, job.id)
    if job.error:
        error = ServiceError(job.error.code, job.error.detail, rows=job.error.rows)
        error.status = job.error.status
        raise error
    if job.status == "cancelled":
        raise job_cancelled()
    context.cache.forget(job.task)  # another replica may have run it
    if job.version and OPERATIONS[job.kind].makes_version:
        return await get_version(context, job.task, job.version)
    return job.result


async def cancel_job(context: Context, job_id: str) -> Job:
    if not (await get_job(context, job_id)).ended:
        await asyncio.to_thread(context.jobs.end, job_id, "cancelled")
        await engine.cancel(job_id)
    return await get_job(context, job_id)


async def dumped_results(context: Context, job_id: str, after: int) -> AsyncIterator[str]:
    """A batch's rows past `after` as dumped blocks, up to the first that is not ready."""

    def from_row(index: int) -> tuple[int, str]:
        chunk = context.jobs.chunk(job_id, index)
        if not (chunk and chunk["results"]):
            return 0, ""
        return rest_of_dump(chunk["results"], index - chunk["first_index"])

    index = after + 1
    while (found := await asyncio.to_thread(from_row, index))[0]:
        yield found[1]
        index += found[0]


async def result_blocks(context: Context, job_id: str, after: int) -> AsyncIterator[Block]:
    async for text in dumped_results(context, job_id, after):
        yield await asyncio.to_thread(Block.load, text)
