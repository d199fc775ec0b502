"""Labels a whole pool. A batch holds only the rows' ids, so an erasure leaves no copy in it."""

import asyncio
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from linc.schemas.prediction import PredictOptions
from service.context import Context
from service.data.record import Row
from service.data.teaching import teaching
from service.errors import NotFound
from service.evidence.rules import DecisionRules
from service.files.blocks import EMPTY_PREDICTION, Answer
from service.pool.view import read_view
from service.serving.predict import UnreadableRow, predict
from service.store.pool import PoolRows
from service.versions.cache import CachedVersion

IDS_AT_ONCE = 5_000


@dataclass(frozen=True)
class PoolInput:
    """Stands in a batch's inputs for a row of the task's pool."""

    id: str


def pool_inputs(context: Context, task: str) -> Iterator[PoolInput]:
    """Every row of the pool, in order. It blocks."""
    without_text = partial(PoolRows.page, with_text=False)
    for page in context.pools.pages(context.pools.get(task), without_text, IDS_AT_ONCE):
        yield from (PoolInput(row.id) for row in page)


async def label_rows(
    context: Context, options: PredictOptions, ids: Sequence[str], rules: DecisionRules
) -> list[Answer]:
    """A prediction for each id. A row that a person has labelled is not read by the model."""
    cached = await context.cache.load(options.task, options.version, fresh=False)
    rows, given = await asyncio.to_thread(_rows_and_peoples_labels, context, cached, ids)
    inputs = [_as_input(name, rows.get(name)) for name in ids if name not in given]
    found = iter((await predict(context, options, inputs, rules=rules, live=False))["predictions"])
    version, place = cached.version, rules.policy.label
    positive = None if place is None else version.labels[place]

    parents = version.details.config.parents

    def by_person(name: str) -> Answer:
        labels = given[name]
        accepted = positive is None or positive in labels
        return EMPTY_PREDICTION | {
            "id": name,
            "label": labels[0] if labels else None,
            "labels": labels if version.multi_label or len(labels) != 1 else None,
            "accepted": accepted if rules.guarantee else None,
            "reason": "other_label" if rules.guarantee and not accepted else None,
            "flagged": positive in labels if rules.recall_guarantee else None,
            "prediction_set": labels if options.coverage else None,
            "labelled_by": "person",
            "parent": parents.get(labels[0], labels[0]) if parents and labels else None,
            "parent_accepted": True if rules.parent_guarantee else None,
        }

    def by_model(answer: Answer) -> Answer:
        return answer | {"labelled_by": None if answer["error"] else "model"}

    return [by_person(name) if name in given else by_model(next(found)) for name in ids]


async def inputs_for_the_model(
    context: Context, options: PredictOptions, ids: Sequence[str]
) -> list[Any]:
    """Those of the rows that no person has labelled."""
    cached = await context.cache.load(options.task, options.version, fresh=False)
    rows, given = await asyncio.to_thread(_rows_and_peoples_labels, context, cached, ids)
    return [_as_input(name, rows.get(name)) for name in ids if name not in given]


def _as_input(name: str, row: Row | None) -> Any:
    if row is None:
        return UnreadableRow("The row is no longer in the pool.", name)
    return row.columns | row.fields | {"id": name}


def _rows_and_peoples_labels(
    context: Context, cached: CachedVersion, ids: Sequence[str]
) -> tuple[dict[str, Row], dict[str, list[str]]]:
    """Both by id. A row has its own label, or else that of an answer or example with its text."""
    try:
        view = read_view(context, cached.task)
    except NotFound:  # the pool has been deleted since
        return {}, {}
    with context.pools.reading(view.pool) as pool:
        rows = {row.id: row for row in pool.having("id", ids)}
    examples = teaching(context.record.snapshot(cached.state, cached.scope))
    # The pool's own rows are as their answers stand, whatever the version learned.
    of_example = {
        row.fingerprint: row.labels
        for row in examples
        if not row.by_model and row.row_set != view.pool.row_set
    }
    given = {}
    for name, row in rows.items():
        label = view.label_of(row)
        if label and label.is_persons_label:
            given[name] = list(cached.scope.naming.labels_of(label.categories))
        elif row.fingerprint in of_example and row.number not in view.snapshot.rows:
            given[name] = list(of_example[row.fingerprint])
    return rows, given
