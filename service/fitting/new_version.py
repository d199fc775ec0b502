"""Makes a version: draft it, read its rows, fit, and store the result whole. Start reading here."""

import asyncio
from collections.abc import Awaitable, Callable, Collection
from contextlib import suppress
from functools import partial
from itertools import count

from linc.schemas.calibration import AddExamplesRequest, CalibrateRequest, TaskSettings
from linc.schemas.pool import FitRequest
from service.context import Context
from service.data.arrivals import Arrival
from service.fitting.assembly import assemble
from service.fitting.draft import Draft, Source, apply_request, draft_version
from service.fitting.from_pool import read_pool_inputs, with_self_training
from service.fitting.inputs import FitInputs, parents_setup, read_inputs
from service.fitting.live import live_version
from service.fitting.pile import Pile, parents_pile
from service.fitting.settings import field_names, next_settings
from service.reading.reader import ReportProgress
from service.reading.rows import unlabelled_rows
from service.store.tasks import TaskState, task_deleted
from service.store.versions import TaskChanged

# Each failure means that another replica's change went through.
ATTEMPTS_ON_A_CHANGING_TASK = 100


async def calibrate(
    context: Context,
    task: str,
    request: CalibrateRequest,
    progress: ReportProgress | None = None,
    job_id: str | None = None,
) -> int:
    """Fit the rows sent, and no others. Returns the new version's number."""
    with context.making(task):
        inputs = await read_request(context, task, _as_change(request), "request", progress)
        return await store_version(context, inputs, request.activate, job_id)


def check_calibration(request: CalibrateRequest) -> None:
    """Refuse what `calibrate` would, as far as that needs neither the model nor the database."""
    change = _as_change(request)
    no_task = TaskState(request.task, 0, None, 0, 0, 0, 0, "")
    apply_request(Draft(no_task, settings=next_settings(TaskSettings(), change)), change, count(1))


async def add_examples(
    context: Context,
    task: str,
    request: AddExamplesRequest,
    progress: ReportProgress | None = None,
    job_id: str | None = None,
) -> int:
    """Fit the active version's rows, with those sent."""

    async def attempt() -> tuple[FitInputs, Pile | None]:
        inputs = await read_request(context, task, request, "version", progress)
        return inputs, await parents_pile(context, inputs, progress)

    return await retry_if_task_changed(context, task, attempt, _activates(request), job_id)


async def refit_without(context: Context, task: str, erased: Collection[int]) -> int:
    """Switch to a version that does without these rows, which are about to be erased."""
    unchanged = AddExamplesRequest()

    async def attempt() -> tuple[FitInputs, Pile | None]:
        draft = await asyncio.to_thread(draft_version, context, task, unchanged, "version", erased)
        setup = await parents_setup(context, draft, unchanged)
        inputs = await read_inputs(context, draft, setup, None)
        return inputs, await parents_pile(context, inputs, None)

    return await retry_if_task_changed(context, task, attempt, True, None)


async def fit_pool(
    context: Context,
    task: str,
    request: FitRequest,
    progress: ReportProgress | None = None,
    job_id: str | None = None,
) -> int:
    """Fit the active version's rows, with the answers to the pool and the audit."""

    async def attempt() -> tuple[FitInputs, Pile | None]:
        async with context.task_lock(f"{task}/pool"):
            inputs, _ = await read_pool_inputs(context, task, _as_change(request), progress)
        pile = await parents_pile(context, inputs, progress)
        return await with_self_training(context, inputs), pile

    return await retry_if_task_changed(context, task, attempt, _activates(request), job_id)


def _activates(request: AddExamplesRequest | FitRequest) -> bool | None:
    """None leaves it to the comparison with the live version. A rename is never held back."""
    if request.activate is None and request.rename_labels:
        return True
    return request.activate


def _as_change(request: CalibrateRequest | FitRequest) -> AddExamplesRequest:
    given = {name: getattr(request, name) for name in request.model_fields_set - {"task"}}
    return AddExamplesRequest.model_construct(**given)


async def read_request(
    context: Context,
    task: str,
    request: AddExamplesRequest,
    source: Source,
    progress: ReportProgress | None,
) -> FitInputs:
    draft = await asyncio.to_thread(draft_version, context, task, request, source)
    return await read_inputs(context, draft, await parents_setup(context, draft, request), progress)


async def retry_if_task_changed(
    context: Context,
    task: str,
    attempt: Callable[[], Awaitable[tuple[FitInputs, Pile | None]]],
    activate: bool | None,
    job_id: str | None,
) -> int:
    """Store a version. After an activation or an erasure, start again, so that it is not undone."""
    deletions = (await context.cache.state(task)).deletions

    async def read_and_store() -> int:
        inputs, pile = await attempt()
        if inputs.draft.task.deletions != deletions:
            raise task_deleted(task)
        return await store_version(context, inputs, activate, job_id, pile)

    async with context.task_lock(task):
        for _ in range(ATTEMPTS_ON_A_CHANGING_TASK - 1):
            with suppress(TaskChanged):
                return await read_and_store()
        return await read_and_store()


async def store_version(
    context: Context,
    inputs: FitInputs,
    activate: bool | None,
    job_id: str | None,
    pile: Pile | None = None,
) -> int:
    task = inputs.draft.task.name
    await asyncio.to_thread(_keep_probing_rows, context, inputs)
    looks = await asyncio.to_thread(context.looks.fits, task)
    rows, labels = inputs.size
    rows += pile.size if pile else 0
    live = await live_version(context, inputs, may_hold_back=activate is None)
    new = await context.fit(partial(assemble, inputs, looks, pile, live), rows, labels)
    add = partial(context.versions.add, new, activate=activate is not False, job_id=job_id)
    await context.audit_buffer.flush()  # an activation drops the rows that are on their way
    number = await asyncio.to_thread(add)
    context.cache.forget(task)
    return number


def _keep_probing_rows(context: Context, inputs: FitInputs) -> None:
    """A version has unlabelled rows only if it was fitted on them, so that it can be again."""
    draft = inputs.draft
    others = [x for x in draft.scope.row_sets if draft.stored.row_sets.get(x) != "unlabelled"]
    draft.scope = draft.scope.changed(row_sets=tuple(others))
    if not inputs.probing_rows:
        return
    rows = {x.id: x for x in unlabelled_rows(inputs.probing_rows, field_names(draft.settings))}
    numbers = context.tasks.reserve(draft.task.name, len(rows) + 1).last_numbers(len(rows) + 1)
    arrival = Arrival(iter(numbers), draft.task.secret, draft.scope.naming)
    row_set = arrival.new_set("unlabelled")
    for row in rows.values():
        arrival.add_row(row, row_set)
    draft.entries += arrival.entries
    draft.scope = draft.scope.with_sets(row_set)
