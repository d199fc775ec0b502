"""Users' rows, checked against a template's fields."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from linc.errors import LincError
from linc.inference.arrays import Flags
from linc.inference.inputs import read_fields
from linc.schemas.common import MAX_NAME_CHARACTERS, Example, Notice, spell
from service.data.record import Row
from service.data.texts import Fields, normalised_hash
from service.errors import InvalidInput
from service.prompts.labels import listed, shortened
from service.reading.features import feature_values

ROWS_IN_A_MESSAGE = 20
FAULTY_ROWS_NAMED = 1000
MADE_UP_ID_DIGITS = 12
# The list of examples adds these, so they come back with a row that is sent again.
LISTED_BESIDE_FIELDS = {"demonstration", "representative"}


def fields_of(value: Any, names: Sequence[str], where: str) -> Fields:
    """The named fields of one input. A bare text fills a template's only field."""
    try:
        return read_fields(value, names, where)
    except LincError as fault:
        raise InvalidInput(fault.code, fault.detail) from None


def labelled_rows(examples: Sequence[Example], names: Sequence[str], where: str) -> list[Row]:
    """A request's examples as rows. One without an id gets one from its text."""
    rows, faults = [], []
    repeats: Counter[str] = Counter()
    for index, example in enumerate(examples):
        place = f"{where}[{index}]"
        try:
            fields = fields_of(example.model_extra, names, place)
        except InvalidInput as fault:
            faults.append((place, fault))
            continue
        text_hash = normalised_hash(fields)
        repeats[text_hash] += 1
        made_up = text_hash[:MADE_UP_ID_DIGITS]
        if repeats[text_hash] > 1:
            made_up += f"-{repeats[text_hash]}"
        unread = _unread_of(example, names)
        row = Row(
            id=example.id or made_up,
            fields=fields,
            normalised_hash=text_hash,
            cells=fields | unread if unread else None,
            labels=as_labels(example.label),
            by_model=example.labelled_by == "model",
            place=None if example.id else place,
        )
        rows.append(row)
    refuse_all(faults)
    return rows


def cells_of(value: Any, fields: Fields, features: Sequence[str]) -> dict[str, Any] | None:
    """What is kept of an input that has some of the feature fields, as `Row.cells`."""
    values = feature_values(value, features)
    return fields | values if values else None


def unlabelled_rows(inputs: Sequence[Any], names: Sequence[str]) -> list[Row]:
    rows, faults = [], []
    for index, value in enumerate(inputs):
        place = f"inputs[{index}]"
        try:
            fields = fields_of(value, names, place)
        except InvalidInput as fault:
            faults.append((place, fault))
            continue
        text_hash = normalised_hash(fields)
        rows.append(Row(given_id(value) or text_hash[:MADE_UP_ID_DIGITS], fields, text_hash))
    refuse_all(faults)
    return rows


def given_id(value: Any) -> str | None:
    """An input's id, if it is one that an answer and a path can name."""
    given = spell(value.get("id")) if isinstance(value, Mapping) else None
    if not isinstance(given, str) or not given.strip():
        return None
    return given if len(given) <= MAX_NAME_CHARACTERS and min(given) >= " " else None


def refuse_all(faults: Sequence[tuple[str, InvalidInput]]) -> None:
    """Raise the first row's fault, and name the other rows, so that one round mends them all."""
    if faults:
        (_, first), *others = faults
        names = shortened([name for name, _ in others], FAULTY_ROWS_NAMED)
        more = f" These cannot be used either: {names}." if others else ""
        rows = [name for name, _ in faults[:FAULTY_ROWS_NAMED]]
        raise InvalidInput(first.code, first.detail + more, rows=rows)


def check_ids(rows: Sequence[Row]) -> None:
    if repeated := [name for name, count in Counter(row.id for row in rows).items() if count > 1]:
        raise InvalidInput(
            "duplicate_id", f"Several examples have the id {listed(repeated)}. Give each its own."
        )


def check_labels(rows: Sequence[Row], labels: Sequence[str], where: str, multi_label: bool) -> None:
    """`rows` are those of the request's `where`, in order."""
    allowed, faults = set(labels), []
    for index, row in enumerate(rows):
        place = f"{where}[{index}]"
        if unknown := [label for label in row.labels if label not in allowed]:
            detail = (
                f"{place} has the label {unknown[0]!r}, which is not among {listed(labels)}. "
                "Correct it, or add it to the task's `labels`."
            )
            faults.append((place, InvalidInput("unknown_label", detail)))
        elif len(row.labels) != 1 and not multi_label:
            detail = (
                f"{place} has {len(row.labels)} labels, and this task takes one a row. "
                "Give it one, or calibrate with `multi_label`."
            )
            faults.append((place, InvalidInput("one_label_needed", detail)))
    refuse_all(faults)


def check_no_label_is_meant(rows: Sequence[Row], where: str) -> None:
    """For a task that has not said `multi_label`. Tools write `[]` for a row that nobody saw."""
    faults = []
    for index, row in enumerate(rows):
        if not row.labels:
            place = f"{where}[{index}]"
            detail = (
                f"{place} has no label. If it is not labelled yet, leave it out. If no label "
                "applies to it, set `multi_label`."
            )
            faults.append((place, InvalidInput("one_label_needed", detail)))
    refuse_all(faults)


def as_labels(given: str | Sequence[str]) -> tuple[str, ...]:
    return (given,) if isinstance(given, str) else tuple(sorted(set(given)))


def as_sent(labels: Sequence[str], multi_label: bool) -> str | list[str]:
    """A row's labels as the API writes them: one name, or a list."""
    return list(labels) if multi_label or len(labels) != 1 else labels[0]


def truth_matrix(rows: Sequence[Row], labels: Sequence[str]) -> Flags:
    """(rows, labels): which of `labels` each row has."""
    column_of = {label: column for column, label in enumerate(labels)}
    truth = np.zeros((len(rows), len(labels)), dtype=bool)
    for index, row in enumerate(rows):
        truth[index, [column_of[label] for label in row.labels if label in column_of]] = True
    return truth


def contradictions(rows: Sequence[Row]) -> list[Notice]:
    """A warning that names the texts whose copies have different labels."""
    by_text: dict[str, dict[tuple[str, ...], Row]] = defaultdict(dict)
    for row in rows:
        by_text[row.normalised_hash].setdefault(row.labels, row)
    clashes = [[*differing.values()] for differing in by_text.values() if len(differing) > 1]
    if not clashes:
        return []
    pairs = [" against ".join(listed(x.labels) or "no label" for x in clash) for clash in clashes]
    notice = Notice(
        code="contradictory_labels",
        detail=f"The same text has different labels: {shortened(pairs, ROWS_IN_A_MESSAGE)}.",
        remedy="Correct the wrong ones.",
        rows=[row.place or row.id for clash in clashes[:ROWS_IN_A_MESSAGE] for row in clash],
    )
    return [notice]


def _unread_of(example: Example, names: Sequence[str]) -> dict[str, Any]:
    """The example's fields that the template does not name."""
    others = (example.model_extra or {}).items()
    return {key: x for key, x in others if key not in names and key not in LISTED_BESIDE_FIELDS}


def unread_fields(examples: Sequence[Example], names: Sequence[str]) -> list[Notice]:
    unread = sorted({key for example in examples for key in _unread_of(example, names)})
    detail = f"The model does not read {listed(unread)}, because the task does not name that."
    remedy = "To have it read, send a `template` that does."
    return [Notice(code="dropped_columns", detail=detail, remedy=remedy)] if unread else []
