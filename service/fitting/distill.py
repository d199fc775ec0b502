"""A version with a student: the active one fitted again, and taught to a smaller classifier."""

import asyncio
import random
from collections.abc import Sequence
from dataclasses import dataclass, replace

from calibrators.students.teaching import Wishes
from linc.schemas.calibration import AddExamplesRequest, DistillRequest
from service.context import Context
from service.data.record import Row
from service.data.texts import exact_hash
from service.errors import InvalidInput
from service.fitting.draft import draft_version
from service.fitting.from_pool import with_self_training
from service.fitting.inputs import FitInputs, parents_setup, read_inputs
from service.fitting.new_version import retry_if_task_changed
from service.fitting.pile import Pile, check_enough, pick_rows, read_pile, rows_of_pool
from service.reading.reader import ReportProgress
from service.reading.rows import unlabelled_rows


@dataclass(frozen=True)
class _Reading:
    inputs: FitInputs
    pile: Pile
    for_model: list[Row]


async def rows_to_learn(context: Context, task: str, request: DistillRequest) -> Sequence[Row]:
    """The rows on offer, in a random order. It refuses what it can without the model."""
    cached = await context.cache.load(task, None)
    fields = cached.version.plan.prompt.template.fields
    if cached.version.details.config.feature_fields:
        raise InvalidInput(
            "invalid_feature_fields",
            "A student reads only the text, so it cannot learn a version with `feature_fields`. "
            "Make a version without them first.",
        )
    if request.inputs is None:
        rows = await asyncio.to_thread(rows_of_pool, context, cached.state, cached.version.plan)
    else:
        rows = await asyncio.to_thread(unlabelled_rows, request.inputs, fields)
        random.Random(0).shuffle(rows)
    check_enough(len({row.normalised_hash for row in rows}))
    return rows


async def distill(
    context: Context,
    task: str,
    request: DistillRequest,
    progress: ReportProgress | None = None,
    job_id: str | None = None,
) -> int:
    """Fit the active version's rows again, with a student. Returns the new version's number."""
    # The long reading is done before the task's lock is taken, so that no correction waits for it.
    early = await _read(context, task, request, progress, None)

    async def attempt() -> tuple[FitInputs, Pile]:
        reading = await _read(context, task, request, progress, early)
        inputs = reading.inputs
        if request.inputs is not None:  # the task has no such rows to keep readings for
            for row in reading.for_model:
                inputs.stored.packed.pop(exact_hash(row.fields), None)
        parent = (await context.cache.load(task, None)).version.details
        if "unlabelled_rows" in parent.config.method_options:
            inputs = await with_self_training(context, inputs)
        agreement = None if request.agreement == "auto" else request.agreement
        return inputs, replace(reading.pile, wishes=Wishes(agreement, request.ngrams_only))

    return await retry_if_task_changed(context, task, attempt, request.activate, job_id)


async def _read(
    context: Context,
    task: str,
    request: DistillRequest,
    progress: ReportProgress | None,
    early: _Reading | None,
) -> _Reading:
    """Read the examples and the pile's rows, but for what the `early` reading has."""
    unchanged = AddExamplesRequest()
    draft = await asyncio.to_thread(draft_version, context, task, unchanged, "version")
    setup = await parents_setup(context, draft, unchanged)
    inputs = await read_inputs(context, draft, early.inputs.setup if early else setup, progress)

    offered = await rows_to_learn(context, task, request)
    were_sent = request.inputs is not None
    picked = await asyncio.to_thread(pick_rows, inputs, offered, were_sent=were_sent)
    known_features = None
    if early:
        before = early.inputs
        inputs.usage.prompts += before.usage.prompts
        inputs.usage.prompt_tokens += before.usage.prompt_tokens
        if before.stored.key == inputs.stored.key:
            wanted = {exact_hash(x.fields) for x in picked.for_model} & before.stored.packed.keys()
            inputs.stored.packed |= {each: before.stored.packed[each] for each in wanted}
            known_features = early.pile.further_features
    pile = await read_pile(context, inputs, picked, progress, known_features)
    return _Reading(inputs, pile, picked.for_model)
