"""Refits in the background as answers come in. It makes no version and is no job.

Whether there is something to learn is told from the database alone. So after a restart the next
request sets it going again, on any replica, and a lease keeps two from doing the same work.
"""

import asyncio
import logging
import uuid
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta

from service.backends.protocol import is_bulk_work
from service.context import Context
from service.errors import NotFound, ServiceError
from service.fitting.from_pool import read_pool_as_is, remember
from service.queue.shortlist import next_shortlist
from service.store.database import DATABASE_OUTAGES
from service.store.pool import Pool

logger = logging.getLogger(__name__)

ANSWERS_A_ROUND = 5
FEWEST_ANSWERS = 10  # suggestions from fewer would mislead
POLL_SECONDS = 0.25
RENEWALS_PER_LEASE = 4
# These pass as more answers come.
TOO_EARLY = {"too_few_labels", "no_examples", "too_many_shots"}


@dataclass(frozen=True)
class LearnerRevision:
    """The state of a task that something was worked out from."""

    changes: int = 0
    rows_revision: int = 0
    settings_number: int = 0

    @classmethod
    def at(cls, pool: Pool) -> "LearnerRevision":
        return cls(pool.changes, pool.task.rows_revision, pool.settings_number)

    def is_behind(self, pool: Pool, by: int) -> bool:
        """Whether there are `by` new answers, or the task has changed in another way."""
        now = self.at(pool)
        return (
            now.changes - self.changes >= by
            or now.rows_revision > self.rows_revision
            or now.settings_number > self.settings_number
        )


async def learned_of(context: Context, task: str) -> LearnerRevision:
    found = await asyncio.to_thread(context.learners.get, task, "learned")
    return LearnerRevision(**found or {})


def keep_learning(context: Context, task: str, least: int = ANSWERS_A_ROUND) -> asyncio.Task[None]:
    """Learn in the background, for as long as there are at `least` that many new answers."""
    if (running := context.learning.get(task)) is None:
        running = context.learning[task] = asyncio.create_task(_keep_up(context, task, least))
    return running


async def catch_up(context: Context, pool: Pool) -> None:
    """Wait until all that `pool` had has been learned from."""
    while (await learned_of(context, pool.task.name)).is_behind(pool, 1):
        if context.outages.is_full:  # nothing that is learned could be stored
            await asyncio.to_thread(context.outages.check)
        await asyncio.wait([keep_learning(context, pool.task.name, 1)], timeout=POLL_SECONDS)
        await asyncio.to_thread(
            context.pools.get, pool.task.name
        )  # raises once it has been deleted


async def _keep_up(context: Context, task: str, least: int) -> None:
    is_bulk_work.set(True)
    try:
        with suppress(NotFound):
            while True:
                pool = await asyncio.to_thread(context.pools.get, task)
                if not (learned := await learned_of(context, task)).is_behind(pool, least):
                    break
                await _under_lease(context, pool, learned)
                least = ANSWERS_A_ROUND
    except DATABASE_OUTAGES as error:
        context.outages.explain(error)
    finally:
        del context.learning[task]


async def _under_lease(context: Context, pool: Pool, learned: LearnerRevision) -> None:
    name, seconds = uuid.uuid4().hex, context.settings.worker_timeout_seconds

    async def claim() -> bool:
        lease = timedelta(seconds=seconds)
        return await asyncio.to_thread(context.learners.claim, pool.task.name, name, lease)

    if not await claim():
        await asyncio.sleep(POLL_SECONDS)
        return
    learning = asyncio.create_task(_learn(context, pool, learned))
    try:
        while not (await asyncio.wait([learning], timeout=seconds / RENEWALS_PER_LEASE))[0]:
            await claim()
        learning.result()
    finally:
        learning.cancel()
    await asyncio.to_thread(context.learners.release, pool.task.name, name)


async def _learn(context: Context, pool: Pool, before: LearnerRevision) -> None:
    """A round that fails is noted, and tried again with the next answers.

    It counts as having learned `pool`, which was read before it began. A later count could take in
    answers that its snapshot lacks.
    """
    trouble = None
    try:
        if pool.task.active_version or pool.hunts or pool.changes >= FEWEST_ANSWERS:
            inputs = await read_pool_as_is(context, pool.task.name)
            assert inputs.draft.pool
            shortlist, dropped = await next_shortlist(
                context, inputs.draft.pool, inputs, pool.changes - before.changes
            )
            found = {"shortlist": shortlist.model_dump_json(), "trouble": None}
            await remember(
                context, inputs, dropped, learned=vars(LearnerRevision.at(pool)), **found
            )
            return
    except DATABASE_OUTAGES:
        raise
    except ServiceError as error:
        trouble = None if error.code in TOO_EARLY else error.detail
    except Exception:
        logger.exception("Learning from a pool's answers failed")
        trouble = "See the service's log."
    notice = trouble and {
        "code": "not_learning",
        "detail": f"Answers are stored, but the queue could not learn from them. {trouble}",
    }
    changes = {"learned": vars(LearnerRevision.at(pool)), "trouble": notice}
    await asyncio.to_thread(context.learners.save, pool.task, changes)
