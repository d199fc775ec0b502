"""Reads a pool's labelled rows for a fit, and remembers how, so that each is read only once."""

import asyncio
import json
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from typing import Any

from pydantic import BaseModel

from calibrators.self_training import with_unlabelled
from linc.schemas.calibration import AddExamplesRequest
from service.context import Context
from service.data.texts import exact_hash
from service.fitting.draft import Draft, draft_version
from service.fitting.inputs import FitInputs, parents_setup, read_inputs
from service.fitting.parent import ReadingSetup
from service.prompts.defaults import MOST_AUTO_SHOTS, ROWS_PER_AUTO_SHOT
from service.reading.reader import ReportProgress, with_ngrams
from service.reading.stored import unpack

ROWS_FOR_ALL_SHOTS = MOST_AUTO_SHOTS * ROWS_PER_AUTO_SHOT
CHOOSE_THE_PROMPT = {"shots", "demonstrations", "ordering"}


class SavedPrompt(BaseModel):
    basis: tuple[int | None, int]  # the active version and the pool's settings that it was made on
    setup: ReadingSetup
    shown: list[int]  # the demonstrations' numbers
    chose_order: set[int]
    drawn_from: int  # how many rows there were to draw them from


async def read_pool_inputs(
    context: Context, task: str, request: AddExamplesRequest, progress: ReportProgress | None
) -> tuple[FitInputs, SavedPrompt]:
    """With the prompt that the queue has been reading by, unless the request asks for another."""
    draft = await asyncio.to_thread(draft_version, context, task, request, "pool")
    setup = await parents_setup(context, draft, request)
    drawn_from = len(draft.examples)
    if saved := await _saved_prompt(context, draft):
        setup = saved.setup
        if not request.model_fields_set & CHOOSE_THE_PROMPT:
            draft.demonstrations = draft.examples_numbered(saved.shown)
            draft.chose_order, drawn_from = saved.chose_order, saved.drawn_from
    inputs = await read_inputs(context, draft, setup, progress)
    return inputs, SavedPrompt(
        basis=_basis(draft),
        setup=inputs.setup,
        shown=[row.number for row in inputs.shown],
        chose_order=inputs.search.labels_used,
        drawn_from=drawn_from,
    )


async def read_pool_as_is(
    context: Context, task: str, progress: ReportProgress | None = None
) -> FitInputs:
    """With the task's own settings. The next fit is then spared this reading."""
    async with context.task_lock(f"{task}/pool"):
        inputs, prompt = await read_pool_inputs(context, task, AddExamplesRequest(), progress)
        await remember(context, inputs, saved_prompt=prompt.model_dump_json())
    return inputs


async def remember(
    context: Context, inputs: FitInputs, unneeded: Iterable[str] = (), **changes: Any
) -> None:
    """Store the learner's `changes` with the new readings, less those of `unneeded` hashes."""
    stored, task = inputs.stored, inputs.draft.task
    await asyncio.to_thread(
        context.learners.save, task, changes, stored.key, stored.packed, unneeded
    )


def _basis(draft: Draft) -> tuple[int | None, int]:
    return draft.task.active_version, draft.scope.pool_settings_through


async def _saved_prompt(context: Context, draft: Draft) -> SavedPrompt | None:
    found = await asyncio.to_thread(context.learners.get, draft.task.name, "saved_prompt")
    saved = SavedPrompt.model_validate_json(found) if found else None
    if saved is None or saved.basis != _basis(draft):
        return None
    # A prompt and probes from the first few rows are worth replacing while that costs little.
    is_outgrown = len(draft.examples) >= min(2 * saved.drawn_from, ROWS_FOR_ALL_SHOTS)
    if not draft.parent and saved.drawn_from < ROWS_FOR_ALL_SHOTS and is_outgrown:
        return None
    changed = await context.model_check.change(saved.setup.plan, saved.setup.reference)
    return None if changed else saved


async def with_self_training(context: Context, inputs: FitInputs) -> FitInputs:
    """Let the method learn from the rows that the queue has read too. No further row is read."""
    draft, stored = inputs.draft, inputs.stored
    shortlist = await asyncio.to_thread(context.learners.get, stored.task, "shortlist")
    if not (shortlist and inputs.rows.rows and inputs.method.reads_widely):
        return inputs
    if inputs.data.rows.has_fields:  # its guesses would only repeat the other model's
        return inputs
    rows = await asyncio.to_thread(
        context.record.rows, draft.task, json.loads(shortlist)["numbers"]
    )
    known = {row.fingerprint for row in (*inputs.rows.rows, *inputs.shown)}
    texts = {exact_hash(x.fields): x.fields for x in rows.values() if x.fingerprint not in known}
    packed = await asyncio.to_thread(context.readings.find, stored.task, stored.key, texts)
    if not packed:
        return inputs
    read = unpack(stored.plan, stored.reference, list(packed.values()))
    read = await with_ngrams(stored.plan, read, [texts[text_hash] for text_hash in packed])
    choose = partial(with_unlabelled, inputs.method.fit, inputs.data, inputs.rows.teaches, read)
    return replace(
        inputs, method=replace(inputs.method, fit=await context.fit(choose, *inputs.size))
    )
