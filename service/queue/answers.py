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
        state = context.tasks.state(task)
        view = read_view(context, task) if context.pools.find(state) else None
        scheme = view.scheme if view else label_scheme(context, state, None)
        known = view.labels if view else scheme.labels()
        known += scheme.scope.naming.labels_of(context.audits.categories(task))
        checked, warnings = checked_answers(answers, scheme, known)
        new: list[Label] = []
        with context.audits.writing(task, state.deletions) as sets:
            for writer, names in sets.homes_of([answer.id for answer in checked]):
                own = [answer for answer in checked if answer.id in names]
                new += append_answers(writer, scheme, own, labeller)
        if not (view and sets.pool):
            _, labelled = context.audits.counts(task)
            return Answered(stored=len(new), labelled=labelled, warnings=warnings)

        in_pool = [label for label in new if label.row_set == view.pool.row_set]
        others_meanwhile = sets.pool.pool.changes - view.pool.changes
        if count_by_people(view) + others_meanwhile + len(in_pool) >= sets.pool.pool.size:
            with context.pools.writing(task) as pool:
                draw_the_rest_if_answered(pool, scheme)
        rows = {label.row for label in (*view.labelled, *in_pool) if label.action == "label"}
        return Answered(stored=len(new), labelled=len(rows), warnings=warnings)

    stored = await asyncio.to_thread(store)
    context.cache.forget(task)
    keep_learning(context, task)
    return stored


async def undo_answer(
    context: Context, task: str, name: str, labeller: Labeller, *, hold: bool, keep_answer: bool
) -> None:
    """Retract the labeller's own answers to a row, and give it back, or with `hold` keep it."""

    def undo() -> None:
        scope = label_scheme(context, context.tasks.state(task), None).scope
        with context.audits.writing(task) as sets:
            ((pool, _),) = sets.homes_of([name])
            row = rows_named(pool, [name])[name].number
            standing = standing_labels(pool.snapshot(scope, [row]))
            own = [label for label in standing if label.labeller == labeller.name]
            if keep_answer and own:
                return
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
            pool.note_answers(int(bool(own)))

    await asyncio.to_thread(undo)
    keep_learning(context, task)
