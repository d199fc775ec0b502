"""The steps of an erasure. The record goes last, so one that broke off can be asked for again."""

import asyncio
from collections.abc import Callable
from functools import partial

from service.context import Context
from service.erasing.jobs import erase_from_jobs
from service.errors import ServiceError
from service.fitting.new_version import refit_without
from service.scratch import sweep_scratch
from service.store import erasure
from service.store.erasure import Erasure


async def erase_example(
    context: Context, task: str, name: str, version: int | None, *, force: bool
) -> None:
    await _erase(context, partial(erasure.of_example, context.engine, task, name, version), force)


async def erase_pool_row(context: Context, task: str, name: str, *, force: bool) -> None:
    await _erase(context, partial(erasure.of_pool_row, context.engine, task, name), force)


async def _erase(context: Context, find: Callable[[], Erasure], force: bool) -> None:
    """With `force` it goes on even if the task is then left with no version that can serve."""
    await context.audit_buffer.flush()
    found = await asyncio.to_thread(find)
    if found.in_active_prompt:
        try:
            await refit_without(context, found.task, {row.number for row in found.rows})
        except ServiceError as error:
            if not force:
                raise erasure.in_active_prompt(found, error.detail) from error
    await asyncio.to_thread(erase_from_jobs, context, found.task, found.rows)
    await asyncio.to_thread(sweep_scratch)
    await asyncio.to_thread(erasure.erase, context.engine, found, force)
    context.cache.forget(found.task)
