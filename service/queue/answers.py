"""Storing and undoing answers. Each is committed before it is acknowledged."""

import asyncio
from collections.abc import Sequence

from linc.schemas.pool import Answer, Answered
from service.context import Context
from service.data.record import Action, Label, Record
from service.data.teaching import standing_labels
from service.errors import Forbidden
from service.pool.labelling import (
    Labeller,
    append_answers,
    checked_answers,
    count_by_people,
    draw_the_rest_if_answered,
    rows_named,
)
from service.pool.view import label_scheme, read_view
from service.queue.learner import keep_learning


async def store_answers(
    context: Context, task: str, answers: Sequence[Answer], labeller: Labeller
) -> Answered:
    """Store all of them, or none."""

    def store() -> Answered:
        view = read_view(context, task)
        checked, warnings = checked_answers(answers, view.scheme, view.labels)
        with context.pools.writing(task, view.pool.task.deletions) as pool:
            new = append_answers(pool, view.scheme, checked, labeller)
        others_meanwhile = pool.pool.changes - view.pool.changes
        if count_by_people(view) + others_meanwhile + len(new) >= pool.pool.size:
            with context.pools.writing(task) as pool:
                draw_the_rest_if_answered(pool, view.scheme)
        labelled = {label.row for label in (*view.labelled, *new) if label.action == "label"}
        return Answered(stored=len(new), labelled=len(labelled), warnings=warnings)

    stored = await asyncio.to_thread(store)
    keep_learning(context, task)
    return stored


async def undo_answer(
    context: Context, task: str, name: str, labeller: Labeller, *, hold: bool, keep_answer: bool
) -> None:
    """Retract the labeller's own answers to a row, and give it back, or with `hold` keep it."""

    def undo() -> None:
        known = context.pools.get(task)
        scope = label_scheme(context, known.task, known).scope
        with context.pools.writing(task) as pool:
            row = rows_named(pool, [name])[name].number
            standing = standing_labels(pool.snapshot(scope, [row]))
            if keep_answer and standing:
                return
            own = [label for label in standing if label.labeller == labeller.name]
            if labeller.only_own_key and any(label.key_id != labeller.key_id for label in own):
                raise Forbidden("forbidden", "This key can undo only what was answered with it.")

            said: list[tuple[Action, int | None]] = [("retract", label.number) for label in own]
            holder = pool.holders().get(row, labeller.name)
            if hold and (own or holder == labeller.name):
                pool.hold([row], labeller.name)
            elif holder == labeller.name:
                pool.release([row])
                if not standing:
                    said.append(("give_back", None))
            labels = [
                Label(number, row, pool.pool.row_set, action, (), labeller.name, retracts=retracts)
                for number, (action, retracts) in zip(
                    pool.take_numbers(len(said)), said, strict=True
                )
            ]
            pool.append(Record(labels=labels))
            pool.set_pool(changes=pool.pool.changes + bool(own))

    await asyncio.to_thread(undo)
    keep_learning(context, task)
