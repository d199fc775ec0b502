"""Makes a version: settle the prompt, read the rows, fit, and store the result whole."""

import asyncio
from collections import Counter
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial

from linc.schemas.calibration import AddExamplesRequest, CalibrateRequest, TaskSettings
from service.context import Context
from service.prompts.label_tokens import tokenize_labels
from service.reading.language import language_warnings
from service.reading.plan import ReadingPlan
from service.reading.reader import ReportProgress
from service.store.members import Role
from service.store.tasks import task_deleted
from service.store.versions import Footing, TaskChanged
from service.training.assembly import assemble
from service.training.draft import Draft, first_draft, method_for
from service.training.gathering import gather_readings, settle_readings
from service.training.ingredients import Ingredients
from service.training.ordering import OrderSearch, search_orders
from service.training.parent import Parent, next_draft
from service.training.prompting import Prompter, settle_excerpts
from service.training.reuse import Reusable

# Each failure means that another replica's change went through.
ATTEMPTS_ON_A_CHANGING_TASK = 100


async def calibrate(
    context: Context,
    request: CalibrateRequest,
    progress: ReportProgress | None = None,
    job_id: str | None = None,
) -> int:
    """Returns the new version's number."""
    context.calibrating[request.task] += 1
    try:
        footing = Footing(await asyncio.to_thread(context.tasks.deletions, request.task))
        draft = await asyncio.to_thread(first_draft, request)
        made = await prepare(context, draft, None, progress)
        return await store_version(context, made, footing, request.activate, job_id)
    finally:
        context.calibrating -= Counter([request.task])


async def add_examples(
    context: Context,
    task: str,
    request: AddExamplesRequest,
    progress: ReportProgress | None = None,
    job_id: str | None = None,
) -> int:
    """If the task changes meanwhile, starts again from there, so that no row is lost or revived."""
    deletions = (await context.cache.state(task)).deletions

    async def attempt() -> int:
        draft, parent, footing = await next_draft(context, task, request)
        if footing.deletions != deletions:
            raise task_deleted(task)
        made = await prepare(context, draft, parent, progress)
        return await store_version(context, made, footing, request.activate, job_id)

    return await on_a_steady_task(context, task, attempt)


async def on_a_steady_task(
    context: Context, task: str, attempt: Callable[[], Awaitable[int]]
) -> int:
    async with context.turn(task):
        for _ in range(ATTEMPTS_ON_A_CHANGING_TASK - 1):
            with suppress(TaskChanged):
                return await attempt()
        return await attempt()


async def prepare(
    context: Context,
    draft: Draft,
    parent: Parent | None,
    progress: ReportProgress | None,
    reusable: Reusable | None = None,
) -> Ingredients:
    """All that needs the model. Readings are those of `reusable` or the parent, if they suit."""
    backend, reader = context.backend, context.reader()
    model = await backend.describe(draft.settings.model)
    reusable = reusable or (parent.reusable if parent else None)
    if reusable and _cuts_alike(reusable.settings, draft.settings):
        excerpts = reusable.plan.excerpts
    else:
        excerpts = await settle_excerpts(backend, model, draft)
    prompter = Prompter(backend, model, draft, excerpts)
    shown = await prompter.demonstrations()
    keeps_order = draft.keeps_order and shown is draft.demonstrations

    # A row whose text the prompt shows is neither fitted nor scored, as it was or as it is.
    shown_texts = {row.digest for row in shown}
    shown_ids = {row.id for row in draft.current if row.digest in shown_texts}
    rows = [
        row
        for row in draft.rows
        if not (row.erased or row.digest in shown_texts or row.id in shown_ids)
    ]
    examples = [row for row in rows if row.plays(Role.CURRENT)]
    method = method_for(draft, len(examples))
    prompt = prompter.prompt(shown)
    plan = ReadingPlan(
        model=model.name,
        exact=model.exact,
        embedder=None,
        prompt=prompt,
        label_tokens=await tokenize_labels(backend, model.name, prompt),
        probes=[],
        reads_whole_labels=True,
        excerpts=excerpts,
    )
    if keeps_order:
        search = OrderSearch(range(len(shown)), labels_used=draft.chose_order)
    else:
        search = await search_orders(reader, plan, draft, examples, progress)
    shown = [shown[index] for index in search.best]
    plan = plan.changed(prompt=prompter.prompt(shown))

    stored = await settle_readings(
        context.rows, reader, model, plan, method, draft, examples, reusable
    )
    gathered = await gather_readings(reader, stored, method, draft, rows, progress)
    gathered.warnings += await language_warnings(reader, stored.plan, draft.current)
    return Ingredients(draft, parent, method, shown, rows, search, stored, gathered, reader.usage)


def _cuts_alike(then: TaskSettings, now: TaskSettings) -> bool:
    return (then.model, then.max_text_tokens) == (now.model, now.max_text_tokens)


async def store_version(
    context: Context, made: Ingredients, footing: Footing, activate: bool, job_id: str | None
) -> int:
    rows = len(made.rows) + (len(made.unlabelled.rows) if made.unlabelled else 0)
    new = await context.fit(partial(assemble, made), rows, len(made.draft.verbalizers))
    number = await asyncio.to_thread(
        context.versions.add, new, footing, activate=activate, job_id=job_id
    )
    context.cache.forget(new.task)
    return number
