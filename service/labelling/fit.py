"""A version from all of a task's labelled rows."""

import asyncio
from dataclasses import replace
from functools import partial

import numpy as np

from calibrators.self_training import with_unlabelled
from linc.schemas.pool import FitRequest
from service.context import Context
from service.labelling.preparing import prepare_fit
from service.labelling.shortlist import stored_shortlist
from service.reading.reader import ReportProgress, with_ngrams
from service.reading.rows import hash_of
from service.reading.stored import unpack
from service.store.members import Role
from service.store.tasks import task_deleted
from service.store.versions import Footing
from service.training.calibrate import on_a_steady_task, store_version
from service.training.ingredients import Ingredients


async def fit(
    context: Context,
    task: str,
    request: FitRequest,
    progress: ReportProgress | None = None,
    job_id: str | None = None,
) -> int:
    """Returns the new version's number."""
    deletions = (await asyncio.to_thread(context.pools.get, task)).deletions

    async def attempt() -> int:
        async with context.turn(f"{task}/pool"):
            prepared = await prepare_fit(context, task, request, progress)
        pool, made = prepared.pool, prepared.made
        if pool.deletions != deletions:
            raise task_deleted(task)
        if made.rows:  # the learner may let go of its readings before the version has them
            made.stored.keep([hash_of(row.fields) for row in made.rows], made.gathered.data.rows)
        made = await with_pool(context, made)
        footing = Footing(pool.deletions, pool.rows_revision)
        return await store_version(context, made, footing, request.activate, job_id)

    return await on_a_steady_task(context, task, attempt)


async def with_pool(context: Context, made: Ingredients) -> Ingredients:
    """The method may also learn from the rows that the queue has read. No further row is read."""
    stored, seen = made.stored, {row.digest for row in made.draft.rows}
    shortlist = await asyncio.to_thread(stored_shortlist, context, stored.task)
    if not (shortlist and made.rows and made.method.reads_widely):
        return made
    rows = await asyncio.to_thread(context.pools.having, stored.task, "number", shortlist.numbers)
    texts = {hash_of(row.fields): row.fields for row in rows if row.digest not in seen}
    packed = await asyncio.to_thread(context.rows.readings, stored.task, stored.key, texts)
    if not packed:
        return made
    read = unpack(stored.plan, stored.reference, list(packed.values()))
    read = await with_ngrams(stored.plan, read, [texts[hash] for hash in packed])
    fitted = np.array([row.plays(Role.CURRENT) for row in made.rows])
    choose = partial(with_unlabelled, made.method.fit, made.gathered.data, fitted, read)
    method = await context.fit(choose, len(made.rows), len(made.draft.verbalizers))
    return replace(made, method=replace(made.method, fit=method))
