"""A version with a student: the active one fitted again, and taught to a smaller classifier."""

import asyncio
import random
from collections.abc import Sequence
from itertools import compress

from calibrators.crossfit import FEWEST_ROWS_TO_CHOOSE
from linc.schemas.calibration import STUDENT_ROWS, AddExamplesRequest, DistillRequest
from linc.schemas.common import Notice
from service.context import Context
from service.data.record import LAST_RANK, Row
from service.data.texts import exact_hash, fingerprint
from service.errors import InvalidInput
from service.fitting.draft import draft_version
from service.fitting.from_pool import with_self_training
from service.fitting.inputs import FitInputs, parents_setup, read_inputs
from service.fitting.new_version import retry_if_task_changed
from service.fitting.student import Pile
from service.prompts.labels import listed
from service.reading.reader import ReportProgress
from service.reading.rows import unlabelled_rows
from service.store.tasks import TaskState

MOST_INPUTS_LEARNED = 2 * STUDENT_ROWS
# Repeats and examples are passed over, so more are looked at than are needed.
POOL_ROWS_LOOKED_AT = 5 * STUDENT_ROWS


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
        rows = await asyncio.to_thread(_rows_of_pool, context, cached.state, fields)
    else:
        rows = await asyncio.to_thread(unlabelled_rows, request.inputs, fields)
        random.Random(0).shuffle(rows)
    _check_enough(len({row.normalised_hash for row in rows}))
    return rows


def _rows_of_pool(context: Context, task: TaskState, fields: list[str]) -> list[Row]:
    pool = context.pools.find(task)
    if pool is None:
        raise InvalidInput(
            "no_rows",
            f"A student learns from unlabelled rows, and task {task.name!r} has no pool. "
            f"Send about {STUDENT_ROWS:,} as `inputs`, or to POST /tasks/{task.name}/pool.",
        )
    if set(pool.fields) != set(fields):
        raise InvalidInput(
            "missing_field",
            f"The pool's rows have the fields {listed(pool.fields)}, and the active version "
            f"reads {listed(fields)}. Send the rows as `inputs`.",
        )
    # Shares are counted on the other end of the order, where the student has seen nothing.
    with context.pools.reading(pool) as rows:
        return rows.from_the_end(LAST_RANK, POOL_ROWS_LOOKED_AT)


async def distill(
    context: Context,
    task: str,
    request: DistillRequest,
    progress: ReportProgress | None = None,
    job_id: str | None = None,
) -> int:
    """Fit the active version's rows again, with a student. Returns the new version's number."""
    # The long reading is done before the task's lock is taken, so that no correction waits for it.
    early, _ = await _read(context, task, request, progress, None)

    async def attempt() -> tuple[FitInputs, Pile]:
        inputs, pile = await _read(context, task, request, progress, early)
        if request.inputs is not None:  # the task has no such rows to keep readings for
            for row in pile.rows:
                del inputs.stored.packed[exact_hash(row.fields)]
        parent = (await context.cache.load(task, None)).version.details
        if "unlabelled_rows" in parent.config.method_options:
            inputs = await with_self_training(context, inputs)
        return inputs, pile

    return await retry_if_task_changed(context, task, attempt, request.activate, job_id)


async def _read(
    context: Context,
    task: str,
    request: DistillRequest,
    progress: ReportProgress | None,
    early: FitInputs | None,
) -> tuple[FitInputs, Pile]:
    """Read the examples and the pile, but for what the `early` reading has."""
    unchanged = AddExamplesRequest()
    draft = await asyncio.to_thread(draft_version, context, task, unchanged, "version")
    setup = await parents_setup(context, draft, unchanged)
    inputs = await read_inputs(context, draft, early.setup if early else setup, progress)

    # A labelled row that has been erased must not return as an unlabelled one.
    known = {draft.stored.rows[label.row].fingerprint for label in draft.snapshot().labels}
    known |= {each.row.fingerprint for each in draft.sample.rows}
    offered = await rows_to_learn(context, task, request)
    new: dict[int, Row] = {}
    for row in offered:
        new.setdefault(fingerprint(draft.task.secret, row.normalised_hash), row)
    most = STUDENT_ROWS if request.inputs is None else MOST_INPUTS_LEARNED
    rows = [row for text, row in new.items() if text not in known][:most]
    _check_enough(len(rows))

    stored, reader = inputs.stored, context.reader()
    reader.usage = inputs.usage
    if early:
        reader.usage.prompts += early.usage.prompts
        reader.usage.prompt_tokens += early.usage.prompt_tokens
        if early.stored.key == stored.key:
            wanted = {exact_hash(row.fields) for row in rows} & early.stored.packed.keys()
            stored.packed |= {each: early.stored.packed[each] for each in wanted}
    found = await stored.read(reader, [row.fields for row in rows], progress)
    _check_enough(len(found.rows))
    if unread := len(rows) - len(found.rows):
        detail = f"The model could not read {unread} of the rows, so the student did without them."
        draft.warnings.append(Notice(code="rows_left_out", detail=detail))
    agreement = None if request.agreement == "auto" else request.agreement
    return inputs, Pile(list(compress(rows, found.readable)), found.rows, agreement, offered)


def _check_enough(count: int) -> None:
    if count < FEWEST_ROWS_TO_CHOOSE:
        raise InvalidInput(
            "too_few_rows",
            f"A student needs at least {FEWEST_ROWS_TO_CHOOSE} distinct unlabelled texts besides "
            f"the examples, and there are {count}. About {STUDENT_ROWS:,} make a good one.",
        )
