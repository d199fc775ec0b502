"""A version with a student: the active one fitted again, and taught to a smaller classifier."""

import asyncio
import random
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import compress, islice

from calibrators.crossfit import FEWEST_ROWS_TO_CHOOSE
from linc.schemas.calibration import STUDENT_ROWS, AddExamplesRequest, DistillRequest
from linc.schemas.common import Notice
from service.context import Context
from service.errors import InvalidInput
from service.labelling.fit import with_pool
from service.prompts.labels import listed
from service.reading.reader import ReportProgress
from service.reading.rows import Row, hash_of, unlabelled_rows
from service.store.members import Role
from service.store.tasks import task_deleted
from service.store.versions import Footing
from service.training.calibrate import on_a_steady_task, prepare, store_version
from service.training.distilling import Unlabelled
from service.training.ingredients import Ingredients
from service.training.parent import next_draft

MOST_INPUTS_LEARNED = 2 * STUDENT_ROWS
# Repeats and examples are passed over, so more are looked at than are needed.
POOL_ROWS_LOOKED_AT = 5 * STUDENT_ROWS


async def rows_to_learn(context: Context, task: str, request: DistillRequest) -> Sequence[Row]:
    """In a random order. It refuses what it can without the model."""
    fields = (await context.cache.load(task, None)).version.plan.prompt.template.fields
    if request.inputs is not None:
        rows = await asyncio.to_thread(unlabelled_rows, request.inputs, fields)
        random.Random(0).shuffle(rows)
    else:
        pool = await asyncio.to_thread(context.pools.find, task)
        if not pool:
            raise InvalidInput(
                "no_rows",
                f"A student learns from unlabelled rows, and task {task!r} has no pool. "
                f"Send about {STUDENT_ROWS:,} as `inputs`, or to POST /tasks/{task}/pool.",
            )
        if {*pool.fields} != {*fields}:  # erasing a row would not find the readings of a part of it
            raise InvalidInput(
                "missing_field",
                f"The pool's rows have the fields {listed(pool.fields)}, and the active version "
                f"reads {listed(fields)}. Send the rows as `inputs`.",
            )
        # Shares are counted on the other end of the order, where the student has seen nothing.
        found = await asyncio.to_thread(context.pools.last_by_rank, task, POOL_ROWS_LOOKED_AT)
        inputs = [row.fields | {"id": row.id} for row in found]
        rows = await asyncio.to_thread(unlabelled_rows, inputs, fields)
    _check_enough(len({row.digest for row in rows}))
    return rows


async def distill(
    context: Context,
    task: str,
    request: DistillRequest,
    progress: ReportProgress | None = None,
    job_id: str | None = None,
) -> int:
    """Returns the new version's number."""
    deletions = (await context.cache.state(task)).deletions
    # The long reading is done before the task's turn is taken, so that no correction waits for it.
    early, _ = await _read(context, task, request, progress, None)

    async def attempt() -> int:
        made, footing = await _read(context, task, request, progress, early)
        if footing.deletions != deletions:
            raise task_deleted(task)
        if request.inputs is not None:  # the task has no such rows to keep readings for
            for hash in _hashes(made):
                made.stored.unsaved.pop(hash, None)
        if made.parent and made.parent.learned_from_pool:
            made = await with_pool(context, made)
        return await store_version(context, made, footing, request.activate, job_id)

    return await on_a_steady_task(context, task, attempt)


async def _read(
    context: Context,
    task: str,
    request: DistillRequest,
    progress: ReportProgress | None,
    early: Ingredients | None,
) -> tuple[Ingredients, Footing]:
    draft, parent, footing = await next_draft(context, task, AddExamplesRequest())
    made = await prepare(context, draft, parent, progress, early.reusable if early else None)
    most = STUDENT_ROWS if request.inputs is None else MOST_INPUTS_LEARNED
    # An example that has been erased since the early reading must not return as an unlabelled row.
    examples = [*draft.rows, *(early.draft.rows if early else ())]
    labelled = {row.digest for row in examples if not row.plays(Role.UNLABELLED)}
    offered = await rows_to_learn(context, task, request)
    rows = list(islice(_new_texts(offered, labelled), most))
    _check_enough(len(rows))

    stored, reader = made.stored, context.reader()
    if early and early.stored.key == stored.key:  # but not for a row that was erased meanwhile
        wanted = {hash_of(row.fields) for row in rows} & early.stored.unsaved.keys()
        stored.unsaved |= {hash: early.stored.unsaved[hash] for hash in wanted}
    reader.usage = made.usage
    if early:
        reader.usage.prompts += early.usage.prompts
        reader.usage.prompt_tokens += early.usage.prompt_tokens
    found = await stored.read(reader, [row.fields for row in rows], progress)
    _check_enough(len(found.rows))
    if unread := len(rows) - len(found.rows):
        detail = f"The model could not read {unread} of the rows, so the student did without them."
        draft.warnings.append(Notice(code="rows_left_out", detail=detail))
    agreement = None if request.agreement == "auto" else request.agreement
    unlabelled = Unlabelled(list(compress(rows, found.readable)), found.rows, agreement)
    return replace(made, unlabelled=unlabelled), footing


def _new_texts(rows: Iterable[Row], seen: set[str]) -> Iterable[Row]:
    for row in rows:
        if row.digest not in seen:
            seen.add(row.digest)
            yield row


def _hashes(made: Ingredients) -> Iterable[str]:
    return (hash_of(row.fields) for row in (made.unlabelled.rows if made.unlabelled else ()))


def _check_enough(count: int) -> None:
    if count < FEWEST_ROWS_TO_CHOOSE:
        raise InvalidInput(
            "too_few_rows",
            f"A student needs at least {FEWEST_ROWS_TO_CHOOSE} distinct unlabelled texts besides "
            f"the examples, and there are {count}. About {STUDENT_ROWS:,} make a good one.",
        )
