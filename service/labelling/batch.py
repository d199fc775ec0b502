"""Labels a whole pool. A batch holds only the rows' ids, so an erasure leaves no copy in it."""

import asyncio
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from linc.schemas.prediction import PredictOptions
from service.context import Context
from service.evidence.terms import Terms
from service.files.blocks import EMPTY_PREDICTION, Answer
from service.serving.predict import UnreadableRow, predict
from service.store.members import Role
from service.store.pool import StoredRow
from service.versions.cache import CachedVersion

IDS_AT_ONCE = 5_000


@dataclass(frozen=True)
class PoolInput:
    """Stands in a batch's inputs for a row of the task's pool."""

    id: str


def pool_inputs(context: Context, task: str) -> Iterator[PoolInput]:
    """It blocks."""
    after = 0
    while page := context.pools.ids(task, after, IDS_AT_ONCE):
        yield from (PoolInput(name) for _, name in page)
        after = page[-1][0]


async def label_rows(
    context: Context, options: PredictOptions, ids: Sequence[str], terms: Terms
) -> list[Answer]:
    """A row that a person has labelled is not read by the model."""
    rows = {
        row.id: row
        for row in await asyncio.to_thread(context.pools.having, options.task, "id", ids)
    }
    given = await asyncio.to_thread(peoples_labels, context, options.task, list(rows.values()))
    cached = await context.cache.load(options.task, options.version, fresh=False)
    version, examples = cached.version, await asyncio.to_thread(_examples_by_text, context, cached)
    for name, row in rows.items():
        if row.skipped is None and row.digest in examples:  # labelled before it came into the pool
            given.setdefault(name, examples[row.digest])
    inputs: list[Any] = [
        rows[name].columns | rows[name].fields | {"id": name}
        if name in rows
        else UnreadableRow("The row is no longer in the pool.", name)
        for name in ids
        if name not in given
    ]
    found = iter((await predict(context, options, inputs, terms=terms))["predictions"])
    place = terms.policy.label
    positive = None if place is None else version.labels[place]

    def by_person(name: str) -> Answer:
        labels = given[name]
        accepted = positive is None or positive in labels
        return EMPTY_PREDICTION | {
            "id": name,
            "label": labels[0] if labels else None,
            "labels": labels if version.multi_label or len(labels) != 1 else None,
            "accepted": accepted if terms.guarantee else None,
            "reason": "other_label" if terms.guarantee and not accepted else None,
            "flagged": positive in labels if terms.recall_guarantee else None,
            "prediction_set": labels if options.coverage else None,
            "labelled_by": "person",
        }

    def by_model(answer: Answer) -> Answer:
        return answer | {"labelled_by": None if answer["error"] else "model"}

    return [by_person(name) if name in given else by_model(next(found)) for name in ids]


def _examples_by_text(context: Context, cached: CachedVersion) -> dict[str, list[str]]:
    derived = cached.derived
    if (found := derived.get("labels_by_text")) is None:
        current = cached.members.having(Role.CURRENT)
        events = context.rows.events(cached.task, current, with_fields=False).values()
        found = derived["labels_by_text"] = {each["digest"]: each["labels"] for each in events}
    return found


def peoples_labels(context: Context, task: str, rows: Sequence[StoredRow]) -> dict[str, list[str]]:
    """By id: a row's own answer, or else that of another row with the same text. It blocks."""
    by_text = context.marks.labels_by_text(task, {row.digest for row in rows})
    found = (
        (row.id, by_text.get(row.digest) if row.labels is None else row.labels) for row in rows
    )
    return {name: labels for name, labels in found if labels is not None}
