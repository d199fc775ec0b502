"""Listing a task's labelled rows."""

import asyncio
from typing import Any

from linc.schemas.common import Page
from linc.schemas.tasks import StoredExample
from service.context import Context
from service.data.record import Row, Scope, Snapshot
from service.data.teaching import teaching
from service.evidence.outcomes import Outcomes
from service.reading.features import feature_values
from service.reading.rows import as_sent
from service.store.tasks import TaskState
from service.store.versions import RowUse
from service.versions.cache import active_version


async def list_examples(
    context: Context, task: str, number: int | None, cursor: int, limit: int
) -> Page[StoredExample]:
    state = await context.cache.state(task)
    number = number or active_version(task, state)
    return await asyncio.to_thread(_page, context, state, number, cursor, limit)


def _page(
    context: Context, task: TaskState, number: int, cursor: int, limit: int
) -> Page[StoredExample]:
    """The cursor is the last example's origin, so an erasure between two pages skips no row."""
    stored = context.versions.get(task.name, number, "scope", "row_use", "summary", "estimate")
    use, summary = RowUse(**stored["row_use"]), stored["summary"]
    snapshot = context.record.snapshot(task, Scope(**stored["scope"]))
    sampled = list(use.left_out)
    if stored["estimate"]:
        sampled += Outcomes.load(stored["estimate"]).facts["number"].tolist()
    sampled_origins = {snapshot.rows[each].origin for each in sampled}
    sampled_texts = {(snapshot.rows[each].id, snapshot.rows[each].fingerprint) for each in sampled}

    examples = sorted(teaching(snapshot), key=lambda row: row.origin)
    later = [row for row in examples if row.origin > cursor]
    texts = context.record.rows(task, (row.number for row in later[:limit]))
    items = [
        StoredExample(
            id=row.id,
            label=as_sent(row.labels, summary["multi_label"]),
            labelled_by="model" if row.by_model else "person",
            demonstration=row.number in use.shown,
            representative=row.origin in sampled_origins
            or (row.id, row.fingerprint) in sampled_texts,
            **_columns(
                texts[row.number], snapshot, summary["fields"], summary.get("feature_fields", [])
            ),
        )
        for row in later[:limit]
        if row.number in texts
    ]
    return Page(items=items, next=str(later[limit - 1].origin) if len(later) > limit else None)


def _columns(row: Row, snapshot: Snapshot, names: list[str], features: list[str]) -> dict[str, Any]:
    """All the fields that the example came with. A pool lists its rows' other columns itself."""
    columns = row.columns | row.fields
    if snapshot.row_sets.get(row.row_set) == "pool":
        return {name: columns.get(name) for name in names} | feature_values(columns, features)
    return columns
