"""Users' rows, checked against a template's fields."""

import hashlib
import json
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

import numpy as np

from calibrators.arrays import Flags
from linc.schemas.common import MAX_NAME_CHARACTERS, MAX_TEXT_CHARACTERS, Example, Notice, spell
from service.errors import InvalidInput
from service.prompts.excerpt import Fields as Fields
from service.prompts.labels import listed, shortened
from service.store.members import Role

ROWS_IN_A_MESSAGE = 20
FAULTY_ROWS_NAMED = 1000


@dataclass(frozen=True)
class Row:
    """A text with its labels, and the part that it plays in a version."""

    id: str
    fields: Fields  # none once erased
    labels: tuple[str, ...]
    digest: str  # of the fields; equal for repeats of a text
    role: Role = Role.CURRENT | Role.SAMPLED
    place: str | None = None  # in the request, for a row that came without an id
    event: int | None = None  # None until it is stored
    origin: int | None = None
    labelled_at: datetime | None = None

    @property
    def name(self) -> str:
        return self.place or repr(self.id)

    @property
    def erased(self) -> bool:
        return not self.fields

    @property
    def length(self) -> int:
        return sum(map(len, self.fields.values()))

    def plays(self, role: Role) -> bool:
        return bool(self.role & role)


def fields_of(value: Any, names: Sequence[str], where: str) -> Fields:
    """The named fields of one input. A bare text fills a template's only field."""
    if type(value) is str and len(names) == 1 and len(value) <= MAX_TEXT_CHARACTERS:
        return {names[0]: value}  # the commonest case by far, in a tenth of the time
    if not isinstance(value, Mapping):
        if len(names) > 1:
            raise InvalidInput(
                "missing_field", f"{where} must be an object with the fields {listed(names)}."
            )
        value = {names[0]: value}
    fields = {}
    for name in names:
        text = spell(value.get(name))
        if text is None and name in value and any(spell(value.get(other)) for other in names):
            text = ""  # an empty cell beside a filled one
        if text is None:
            raise InvalidInput(
                "missing_field",
                f"{where} has no {name!r}, which the template needs. "
                "Add it, or calibrate with a `template` that names the fields you have.",
            )
        if not isinstance(text, str):
            raise InvalidInput(
                "invalid_field", f"{name!r} in {where} must be a text, a number or a boolean."
            )
        if len(text) > MAX_TEXT_CHARACTERS:
            raise InvalidInput(
                "text_too_long",
                f"{name!r} in {where} has {len(text)} characters, "
                f"and the limit is {MAX_TEXT_CHARACTERS}. Shorten it.",
            )
        fields[name] = text
    return fields


def hash_of(fields: Fields) -> str:
    return hashlib.sha256(json.dumps(fields, sort_keys=True).encode()).hexdigest()[:32]


def digest_of(fields: Fields) -> str:
    """Texts that differ only in case or spacing count as repeats."""
    plain = {name: text.casefold().split() for name, text in fields.items()}
    return hashlib.sha256(json.dumps(plain, sort_keys=True).encode()).hexdigest()[:32]


def labelled_rows(examples: Sequence[Example], names: Sequence[str], where: str) -> list[Row]:
    """A row without an id gets one from its text, so it has the same id whenever it is sent."""
    rows, faults = [], []
    repeats: Counter[str] = Counter()
    for index, example in enumerate(examples):
        place = f"{where}[{index}]"
        try:
            fields = fields_of(example.model_extra, names, place)
        except InvalidInput as fault:
            faults.append((place, fault))
            continue
        digest = digest_of(fields)
        repeats[digest] += 1
        made_up = digest[:12] + (f"-{repeats[digest]}" if repeats[digest] > 1 else "")
        labels = example.label if isinstance(example.label, list) else [example.label]
        row = Row(example.id or made_up, fields, tuple(sorted(set(labels))), digest)
        rows.append(row if example.id else replace(row, place=place))
    refuse_all(faults)
    return rows


def unlabelled_rows(inputs: Sequence[Any], names: Sequence[str]) -> list[Row]:
    rows, faults = [], []
    for index, value in enumerate(inputs):
        try:
            fields = fields_of(value, names, place := f"inputs[{index}]")
        except InvalidInput as fault:
            faults.append((place, fault))
            continue
        digest, given = digest_of(fields), isinstance(value, Mapping) and spell(value.get("id"))
        usable = (
            isinstance(given, str) and given.isprintable() and len(given) <= MAX_NAME_CHARACTERS
        )
        rows.append(
            Row(str((usable and given) or digest[:12]), fields, (), digest, Role.UNLABELLED)
        )
    refuse_all(faults)
    return rows


def refuse_all(faults: Sequence[tuple[str, InvalidInput]]) -> None:
    """Raise the first row's fault, and name the other rows, so that one round mends them all."""
    if faults:
        (_, first), *others = faults
        names = shortened([name for name, _ in others], FAULTY_ROWS_NAMED)
        more = f" These cannot be used either: {names}." if others else ""
        raise InvalidInput(first.code, first.detail + more)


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


def as_sent(labels: Sequence[str], multi_label: bool) -> str | list[str]:
    return list(labels) if multi_label else labels[0]


def truth_matrix(rows: Sequence[Row], labels: Sequence[str]) -> Flags:
    """(rows, labels): which of `labels` each row has."""
    column_of = {label: column for column, label in enumerate(labels)}
    truth = np.zeros((len(rows), len(labels)), dtype=bool)
    for index, row in enumerate(rows):
        truth[index, [column_of[label] for label in row.labels if label in column_of]] = True
    return truth


def contradictions(rows: Sequence[Row]) -> list[Notice]:
    by_text = defaultdict(list)
    for row in rows:
        by_text[row.digest].append(row)
    clashes = [
        " against ".join(f"{row.name} ({listed(row.labels) or 'no label'})" for row in differing)
        for copies in by_text.values()
        if len(differing := list({row.labels: row for row in copies[::-1]}.values())[::-1]) > 1
    ]
    shown = shortened(clashes, ROWS_IN_A_MESSAGE)
    detail = f"The same text has different labels: {shown}. Correct the wrong ones."
    return [Notice(code="contradictory_labels", detail=detail)] if clashes else []


def dropped_columns(examples: Sequence[Example], names: Sequence[str]) -> list[Notice]:
    unused = sorted({key for example in examples for key in example.model_extra or ()} - {*names})
    detail = f"The template does not name {listed(unused)}, so that was neither used nor stored."
    return [Notice(code="dropped_columns", detail=detail)] if unused else []
