"""Appends answers to a pool's record, whether they come from the queue or in a file."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from linc.schemas.common import MAX_LABELS, Notice
from linc.schemas.pool import Answer
from service.data.arrivals import is_new_label
from service.data.draws import drawn_numbers
from service.data.record import LAST_RANK, Label, Record, Row
from service.data.sample import persons_labels
from service.data.teaching import standing_labels
from service.errors import InvalidInput, NotFound
from service.pool.view import LabelScheme, PoolView, view_of
from service.prompts.labels import listed
from service.reading.rows import as_labels
from service.reading.spelling import spelt_alike
from service.store.pool import PoolWriter


@dataclass(frozen=True)
class Labeller:
    name: str = ""
    key_id: str | None = None
    only_own_key: bool = False  # it can undo only what was given with this key


def checked_answers(
    answers: Sequence[Answer], scheme: LabelScheme, known: Sequence[str]
) -> tuple[list[Answer], list[Notice]]:
    """Each row's last answer, in the spelling of the `known` labels."""
    latest = list({answer.id: answer for answer in answers}.values())
    rows = [Row(each.id, {}, "", labels=as_labels(each.label or [])) for each in latest]
    rows, warnings = spelt_alike(rows, known)
    if len({*known}.union(*(row.labels for row in rows))) > MAX_LABELS:
        raise InvalidInput("too_many_labels", f"A task has at most {MAX_LABELS} labels.")
    checked = []
    for answer, row in zip(latest, rows, strict=True):
        if len(row.labels) != 1 and not answer.skip and not scheme.multi_label:
            raise InvalidInput(
                "one_label_needed",
                f"The answer for {answer.id!r} has {len(row.labels)} labels, and this task takes "
                "one a row. Give it one, or send the pool `multi_label`.",
            )
        checked.append(answer.model_copy(update={"label": list(row.labels)}))
    return checked, warnings


def rows_named(pool: PoolWriter, names: Sequence[str]) -> dict[str, Row]:
    found = {row.id: row for row in pool.having("id", names, with_text=False)}
    if unknown := [name for name in names if name not in found]:
        raise NotFound(
            "unknown_row",
            f"The queue has no row {listed(unknown)}, so nothing was changed. "
            f"GET /tasks/{pool.pool.task.name}/pool lists the pool's rows.",
        )
    return found


def append_answers(
    pool: PoolWriter, scheme: LabelScheme, answers: Sequence[Answer], labeller: Labeller
) -> list[Label]:
    """Store those of the checked `answers` that say something new, and return them."""
    rows = rows_named(pool, [answer.id for answer in answers])
    snapshot = pool.snapshot(scheme.scope, (row.number for row in rows.values()))
    standing = standing_labels(snapshot)
    # To repeat one's answer says something new after a correction, but not after another's vote.
    last_said = {
        (label.row, label.by_model): label
        for label in standing
        if label.labeller == labeller.name or label.row_set != pool.pool.row_set
    }
    labelled = {
        label.row
        for label in standing
        if label.is_persons_label and label.labeller == labeller.name
    }
    # A second person's label is an opinion, and never mends the first person's slip.
    first_labellers = {label.row: label.labeller for label in reversed(persons_labels(snapshot))}
    is_before_any_version = not pool.ever_fitted()

    new = []
    for answer in answers:
        names, row = as_labels(answer.label or []), rows[answer.id].number
        is_own_row = first_labellers.get(row, labeller.name) == labeller.name
        label = Label(
            number=0,
            row=row,
            row_set=pool.pool.row_set,
            action="skip" if answer.skip else "label",
            categories=scheme.scope.naming.categories_of(names),
            labeller=labeller.name,
            key_id=labeller.key_id,
            by_model=answer.labelled_by == "model",
            blind=(is_before_any_version and is_own_row)
            or is_new_label(names, scheme.version_labels),
        )
        last = last_said.get((label.row, label.by_model))
        is_repeat = last is not None and _says(last, scheme) == _says(label, scheme)
        if not is_repeat and not (answer.skip and label.row in labelled):
            new.append(label)

    numbered = [replace(x, number=n) for x, n in zip(new, pool.take_numbers(len(new)), strict=True)]
    pool.append(Record(labels=numbered))
    pool.note_answers(len(new))
    # A model's label is no answer to a random row, which stays held like any other.
    pool.release(rows[each.id].number for each in answers if each.labelled_by == "person")
    return numbered


def _says(label: Label, scheme: LabelScheme) -> tuple[object, ...]:
    return label.action, label.labeller, scheme.scope.naming.labels_of(label.categories)


def draw_the_rest_if_answered(pool: PoolWriter, scheme: LabelScheme) -> None:
    """Once people have answered every row, nobody's choice is left in which of them are scored."""
    view = view_of(pool.pool, scheme, pool.snapshot(scheme.scope))
    if count_by_people(view) < pool.pool.size:
        return
    drawn = set(drawn_numbers(view.snapshot, pool.pool.row_set))
    rest = sorted(view.answers.keys() - drawn, key=lambda number: view.snapshot.rows[number].rank)
    if rest:
        pool.add_draw(rest, LAST_RANK, "")


def count_by_people(view: PoolView) -> int:
    return sum(not label.by_model for label in view.answers.values())
