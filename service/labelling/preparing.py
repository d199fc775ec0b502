"""Reads a pool's labelled rows for a fit, and remembers how, so that each is read only once."""

import asyncio
import hashlib
import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel

from calibrators.arrays import Flags
from calibrators.readings import Readings
from linc.schemas.pool import FitRequest
from service.context import Context
from service.labelling.drafting import pool_draft, with_pool_settings
from service.labelling.sample import Answers, read_answers
from service.prompts.defaults import MOST_AUTO_SHOTS, ROWS_PER_AUTO_SHOT
from service.reading.reader import ReportProgress
from service.reading.rows import Fields
from service.store.pool import Pool
from service.training.calibrate import prepare
from service.training.draft import Draft
from service.training.ingredients import Ingredients
from service.training.parent import check_model
from service.training.reuse import Reusable

ROWS_FOR_ALL_SHOTS = MOST_AUTO_SHOTS * ROWS_PER_AUTO_SHOT
CHOOSE_THE_PROMPT = {"shots", "demonstrations", "ordering"}


class Memory(BaseModel):
    basis: str  # the version and settings that it was made on
    reusable: Reusable
    shown: list[str]  # the demonstrations' ids
    chose_order: set[str]
    drawn_from: int  # how many rows there were to draw them from


@dataclass(frozen=True)
class Prepared:
    pool: Pool
    answers: Answers
    made: Ingredients
    memory: Memory


async def prepare_fit(
    context: Context, task: str, request: FitRequest, progress: ReportProgress | None = None
) -> Prepared:
    pool = await asyncio.to_thread(context.pools.get, task)
    answers = await asyncio.to_thread(read_answers, context, task)
    asked = with_pool_settings(pool, request)
    draft, parent = await asyncio.to_thread(pool_draft, context, pool, answers, asked)
    await check_model(context, draft, parent, asked)

    earlier, drawn_from = await _recall(context, pool), len(draft.current)
    if earlier and not parent and _outgrown(earlier, draft):
        earlier = None
    if earlier and not request.model_fields_set & CHOOSE_THE_PROMPT:
        current = {row.id: row for row in draft.current}
        draft.demonstrations = [current[name] for name in earlier.shown if name in current]
        draft.keeps_order, draft.chose_order = True, earlier.chose_order
        drawn_from = earlier.drawn_from
    made = await prepare(context, draft, parent, progress, earlier.reusable if earlier else None)

    memory = Memory(
        basis=_basis(pool),
        reusable=made.reusable,
        shown=[row.id for row in made.shown],
        chose_order=made.search.labels_used,
        drawn_from=drawn_from,
    )
    return Prepared(pool, answers, made, memory)


async def prepare_as_is(
    context: Context, task: str, progress: ReportProgress | None = None
) -> Prepared:
    """With the task's own settings, which the next fit is then spared reading by."""
    async with context.turn(f"{task}/pool"):
        prepared = await prepare_fit(context, task, FitRequest(), progress)
        await remember(context, prepared, memory=prepared.memory.model_dump_json())
    return prepared


async def remember(
    context: Context, prepared: Prepared, unneeded: Iterable[str] = (), **changes: Any
) -> None:
    """Store these with the readings that are new, and forget those of the `unneeded` hashes."""
    stored = prepared.made.stored
    await asyncio.to_thread(
        context.learners.save, prepared.pool, changes, stored.key, stored.unsaved, unneeded
    )


def _basis(pool: Pool) -> str:
    basis = [pool.active_version, pool.settings, pool.demonstrations]
    return hashlib.sha256(json.dumps(basis, sort_keys=True).encode()).hexdigest()


async def _recall(context: Context, pool: Pool) -> Memory | None:
    found = await asyncio.to_thread(context.learners.get, pool.task, "memory")
    memory = Memory.model_validate_json(found["memory"]) if found["memory"] else None
    if memory is None or memory.basis != _basis(pool):
        return None
    changed = await context.model_check.change(memory.reusable.plan, memory.reusable.reference)
    return None if changed else memory


def _outgrown(memory: Memory, draft: Draft) -> bool:
    """A prompt and probes from the first few rows are worth replacing while that costs little."""
    few = memory.drawn_from < ROWS_FOR_ALL_SHOTS
    return few and len(draft.current) >= min(2 * memory.drawn_from, ROWS_FOR_ALL_SHOTS)


async def read_unlabelled(
    context: Context,
    made: Ingredients,
    rows: Sequence[Fields],
    progress: ReportProgress | None = None,
) -> tuple[Readings, Flags]:
    """The readings of those rows that the model will read, and which they are."""
    found = await made.stored.read(context.reader(), rows, progress)
    return found.rows, found.readable
