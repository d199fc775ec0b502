"""A version with a student: the active one fitted again, and taught to a smaller classifier."""

import asyncio
import random
from collections.abc import Sequence
from dataclasses import replace

from linc.schemas.calibration import STUDENT_ROWS, AddExamplesRequest, DistillRequest
from service.context import Context
from service.data.record import Row
from service.data.texts import exact_hash
from service.errors import InvalidInput
from service.fitting.draft import draft_version
from service.fitting.from_pool import with_self_training
from service.fitting.inputs import FitInputs, parents_setup, read_inputs
from service.fitting.new_version import retry_if_task_changed
from service.fitting.pile import Pile, check_enough, read_pile, rows_of_pool, unlabelled_texts
from service.reading.reader import ReportProgress
from service.reading.rows import unlabelled_rows

MOST_INPUTS_LEARNED = 2 * STUDENT_ROWS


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
        rows = await asyncio.to_thread(rows_of_pool, context, cached.state, fields)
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
    early, *_ = await _read(context, task, request, progress, None)

    async def attempt() -> tuple[FitInputs, Pile]:
        inputs, pile, rows = await _read(context, task, request, progress, early)
        if request.inputs is not None:  # the task has no such rows to keep readings for
            for row in rows:
                inputs.stored.packed.pop(exact_hash(row.fields), None)
        parent = (await context.cache.load(task, None)).version.details
        if "unlabelled_rows" in parent.config.method_options:
            inputs = await with_self_training(context, inputs)
        agreement = None if request.agreement == "auto" else request.agreement
        return inputs, replace(pile, agreement=agreement)

    return await retry_if_task_changed(context, task, attempt, request.activate, job_id)


async def _read(
    context: Context,
    task: str,
    request: DistillRequest,
    progress: ReportProgress | None,
    early: FitInputs | None,
) -> tuple[FitInputs, Pile, list[Row]]:
    """Read the examples and the pile's rows, but for what the `early` reading has."""
    unchanged = AddExamplesRequest()
    draft = await asyncio.to_thread(draft_version, context, task, unchanged, "version")
    setup = await parents_setup(context, draft, unchanged)
    inputs = await read_inputs(context, draft, early.setup if early else setup, progress)

    offered = await rows_to_learn(context, task, request)
    most = STUDENT_ROWS if request.inputs is None else MOST_INPUTS_LEARNED
    rows = unlabelled_texts(inputs, offered, most)
    if early:
        inputs.usage.prompts += early.usage.prompts
        inputs.usage.prompt_tokens += early.usage.prompt_tokens
        if early.stored.key == inputs.stored.key:
            wanted = {exact_hash(row.fields) for row in rows} & early.stored.packed.keys()
            inputs.stored.packed |= {each: early.stored.packed[each] for each in wanted}
    return inputs, await read_pile(context, inputs, rows, offered, progress), rows
