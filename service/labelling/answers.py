"""Storing and undoing a person's answers. Each is committed before it is acknowledged."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime

from linc.schemas.common import MAX_LABELS
from linc.schemas.pool import Answer, Answered
from service.context import Context
from service.errors import InvalidInput, NotFound
from service.labelling.learner import keep_learning
from service.labelling.scheme import Scheme, scheme_of
from service.prompts.labels import listed
from service.reading.rows import Row
from service.reading.spelling import spelt_alike
from service.store.pool_marks import Mark, Marks


async def store_answers(context: Context, task: str, answers: Sequence[Answer]) -> Answered:
    """All or none."""
    scheme = await scheme_of(context, await asyncio.to_thread(context.pools.get, task))
    stored = await asyncio.to_thread(_store, context, task, scheme, answers)
    keep_learning(context, task)
    return stored


def _store(context: Context, task: str, scheme: Scheme, answers: Sequence[Answer]) -> Answered:
    latest, now = {answer.id: answer for answer in answers}, datetime.now(UTC)
    with context.marks.locked(task) as (pool, marks):
        by_id = _marks_by_id(marks, task, list(latest))
        sent = [Row(name, {}, _labels(answer, scheme), "") for name, answer in latest.items()]
        sent, warnings = spelt_alike(sent, scheme.labels(by_id.values()))
        changed: list[Mark] = []
        for row in sent:
            old, skipped = by_id[row.id], latest[row.id].skip
            new = replace(old, labels=None if skipped else list(row.labels), skipped=skipped)
            if new != old:
                change = old.change or pool.changes + len(changed) + 1
                by_id[row.id] = replace(new, change=change, answered_at=now)
                changed.append(by_id[row.id])
        if len(scheme.labels(by_id.values())) > MAX_LABELS:
            raise InvalidInput("too_many_labels", f"A task has at most {MAX_LABELS} labels.")
        marks.put(changed)
        marks.set_pool(changes=pool.changes + len(changed))
    labelled = sum(mark.labels is not None for mark in by_id.values())
    return Answered(stored=len(changed), labelled=labelled, warnings=warnings)


def _labels(answer: Answer, scheme: Scheme) -> tuple[str, ...]:
    given = [answer.label] if isinstance(answer.label, str) else answer.label or []
    labels = sorted(set(given))
    if len(labels) != 1 and not answer.skip and scheme.settings.multi_label is False:
        raise InvalidInput(
            "one_label_needed",
            f"The answer for {answer.id!r} has {len(labels)} labels, and this task takes one "
            "a row. Give it one, or set `multi_label`.",
        )
    return tuple(labels)


def _marks_by_id(marks: Marks, task: str, wanted: Sequence[str]) -> dict[str, Mark]:
    """Every mark, and a blank one for each `wanted` row that has none."""
    by_id = {mark.id: mark for mark in marks.every()}
    for row in marks.rows("id", (name for name in wanted if name not in by_id)):
        by_id[row.id] = Mark(row.number, row.id, row.digest, row.rank)
    if unknown := [name for name in wanted if name not in by_id]:
        raise NotFound(
            "unknown_row",
            f"The pool has no row {listed(unknown)}, so nothing was changed. "
            f"GET /tasks/{task}/pool lists its rows.",
        )
    return by_id


async def undo_answer(
    context: Context, task: str, name: str, *, hold: bool, keep_answer: bool
) -> None:
    """The row goes back to the queue, answered or not; with `hold`, to the caller."""

    def undo() -> None:
        with context.marks.locked(task) as (pool, marks):
            mark = _marks_by_id(marks, task, [name])[name]
            if keep_answer and mark.answered:
                return
            served_at = datetime.now(UTC) if hold else None
            marks.put([replace(mark, labels=None, skipped=False, served_at=served_at)])
            marks.set_pool(changes=pool.changes + mark.answered)

    await asyncio.to_thread(undo)
    keep_learning(context, task)
