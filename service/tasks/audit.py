"""Beginning, ending and looking at a task's audit."""

import asyncio
from contextlib import suppress

from linc.schemas.audit import Audit, AuditRequest
from linc.schemas.common import Notice
from service.context import Context
from service.errors import Conflict, Gone, NotFound
from service.evidence.watching import Watch


async def change_audit(context: Context, task: str, request: AuditRequest) -> Audit:
    await context.audit_buffer.flush()
    await asyncio.to_thread(context.audits.change, task, request.share, request.target_precision)
    context.cache.forget(task)
    return await get_audit(context, task)


async def end_audit(context: Context, task: str) -> None:
    await asyncio.to_thread(context.audits.end, task)
    context.cache.forget(task)


async def get_audit(context: Context, task: str) -> Audit:
    await context.audit_buffer.flush()
    state = await context.cache.state(task)
    audit = Audit(
        share=0,
        target_precision=None,
        version=state.active_version,
        waiting=0,
        labelled=0,
        accepted=0,
        wrong=0,
        status="too_few",
        series=[],
    )
    settings = await asyncio.to_thread(context.audits.find, task)
    if settings is None:
        return audit
    audit.share, audit.target_precision = settings.share, settings.target_precision
    audit.waiting, audit.labelled = await asyncio.to_thread(context.audits.counts, task)
    if watch := await _watch(context, task):
        audit.accepted, audit.wrong = len(watch.mistakes), int(watch.mistakes.sum())
        audit.status, audit.series, audit.warnings = watch.status, watch.series(), _warnings(watch)
    return audit


async def every_audit(context: Context) -> dict[str, Audit]:
    """By task. Those that have ended are there too, since a refutation outlasts its audit."""
    found = {}
    for task in await asyncio.to_thread(context.audits.shares):
        with suppress(NotFound):
            found[task] = await get_audit(context, task)
    return found


async def _watch(context: Context, task: str) -> Watch | None:
    try:
        cached = await context.cache.load(task, None, fresh=False)
    except (Conflict, Gone):  # no version is serving
        return None
    return await asyncio.to_thread(lambda: cached.assessment.watch)


def _warnings(watch: Watch) -> list[Notice]:
    warnings = []
    if not watch.has_promise:
        target = watch.audited.settings.target_precision
        detail = (
            f"The active version makes no promise of {100 * target:g}%, so it accepts no row and "
            "there is nothing to test."
        )
        remedy = "Watch a lower target, or label rows and fit again."
        warnings.append(Notice(code="nothing_to_watch", detail=detail, remedy=remedy))
    if unlabelled := int((~watch.audited.has_label[watch.places]).sum()):
        detail = (
            f"{unlabelled} of the accepted rows were skipped or passed over, and count as wrong "
            "until a person labels them."
        )
        warnings.append(Notice(code="skipped_random_rows", detail=detail))
    return warnings
