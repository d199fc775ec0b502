"""From a user's entries to rows for a pool, each with an id and a random rank."""

import hashlib
import json
from array import array
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from pydantic import ValidationError

from linc.schemas.common import MAX_EXAMPLES, spell
from linc.schemas.pool import Answer
from service.data.record import NO_RANK, Row
from service.data.texts import ID_DIGITS, Fields, longer_id, normalised_hash, textless_hash
from service.errors import InvalidInput, TooLarge
from service.files.cells import as_text, is_blank
from service.files.ids import ROUNDED_NUMBER, one_spelling
from service.files.stored_cells import stored_cells
from service.files.table import as_input
from service.pool.listing import searchable
from service.pool.sources import Entry, SentRows
from service.reading.rows import ROWS_IN_A_MESSAGE, fields_of, given_id

LABELS_AS_A_COLUMN = (
    "To keep the labels only as a column, pass --no-read-labels (`?read_labels=false` over HTTP)."
)


class NewRow(NamedTuple):
    place: str
    row: Row
    words: str  # for searching


@dataclass
class Faults:
    count: int = 0
    details: list[str] = field(default_factory=list)  # the first few

    def add(self, detail: str) -> None:
        self.count += 1
        if self.count <= ROWS_IN_A_MESSAGE:
            self.details.append(detail)

    def __str__(self) -> str:
        more = self.count - len(self.details)
        return " ".join(self.details) + (f" And {more} more." if more else "")


@dataclass
class Survey:
    usable: int = 0
    unusable: Faults = field(default_factory=Faults)
    bad_labels: Faults = field(default_factory=Faults)
    columns: dict[str, None] = field(default_factory=dict)
    answers: list[Answer] = field(default_factory=list)  # each under its entry's place
    repeated: set[int] = field(default_factory=set)  # by `_rough_key`, the texts that come again
    rounded_id: str | None = None  # the first that has lost its last digits


def survey_of(sent: SentRows, names: list[str], most: int) -> Survey:
    """A first pass, so that a file which fails near its end leaves nothing behind."""
    survey, keys = Survey(columns=dict.fromkeys(sent.titles)), array("q")
    for count, entry in enumerate(sent.entries(), start=1):
        if count > most:
            raise TooLarge("too_many_rows", f"An upload holds at most {most} rows. Split it.")
        if entry.cells is None:
            survey.columns |= dict.fromkeys(_cells(entry, names))
        try:
            fields = _fields(entry, names)
        except InvalidInput as error:
            survey.unusable.add(error.detail)
            continue
        survey.usable += 1
        keys.append(_rough_key(fields))
        name = given_id(entry.values)
        if name and not survey.rounded_id and ROUNDED_NUMBER.fullmatch(name):
            survey.rounded_id = name
        _note_labels(survey, entry)
    distinct, counts = np.unique(keys, return_counts=True)
    survey.repeated = set(distinct[counts > 1].tolist())
    return survey


def _note_labels(survey: Survey, entry: Entry) -> None:
    labels = entry.labels
    if labels.fault:
        survey.bad_labels.add(f"{labels.fault}: {entry.place}.")
    if labels.names is None:
        return
    try:
        answer = Answer(
            id=entry.place, label=labels.names, labelled_by="model" if labels.by_model else "person"
        )
    except ValidationError:
        survey.bad_labels.add(f"The label is not one short line of text: {entry.place}.")
        return
    survey.answers.append(answer)
    if len(survey.answers) > MAX_EXAMPLES:
        detail = f"A task holds at most {MAX_EXAMPLES} labelled rows. {LABELS_AS_A_COLUMN}"
        raise TooLarge("too_many_examples", detail)


def new_rows(sent: SentRows, names: list[str], seed: int, survey: Survey) -> Iterator[NewRow]:
    """Each repeat is a row of its own. It is numbered, so a file always gives the same rows.

    A row's rank comes from its identity, which outlasts a respelling and a change of label. So a
    pool can know by the rank a row whose id has changed.
    """
    repeated_ids: Counter[int] = Counter()
    repeated_identities: Counter[int] = Counter()
    for entry in sent.entries():
        cells, given = _cells(entry, names), given_id(entry.values)
        values, types = stored_cells(cells)
        words = searchable("\n".join(map(as_text, cells.values())))
        try:
            fields = _fields(entry, names)
        except InvalidInput:
            identity = one_spelling(given) if given else _identity(sent, cells, "")
            name = _numbered(longer_id("no-text", textless_hash(identity)), "", repeated_ids)
            text_hash = textless_hash(given or name)
            row = Row(name, {}, text_hash, rank=NO_RANK, cells=values, cell_types=types or None)
            yield NewRow(entry.place, row, words)
            continue

        text_hash = normalised_hash(fields)
        name = given or _made_up_id(sent, cells, fields, text_hash)
        identity = one_spelling(given) if given else _identity(sent, cells, text_hash)
        if survey.repeated and _rough_key(fields) in survey.repeated:
            name = _numbered(name, text_hash, repeated_ids)
            identity = _numbered(identity, text_hash, repeated_identities)
        rank = int(hashlib.sha256(f"{seed} {identity} {text_hash}".encode()).hexdigest()[:15], 16)
        own = None if values == fields else values
        row = Row(name, fields, text_hash, rank=rank, cells=own, cell_types=types or None)
        yield NewRow(entry.place, row, words)


def _numbered(name: str, text_hash: str, seen: Counter[int]) -> str:
    key = hash((name, text_hash))
    seen[key] += 1
    return name if seen[key] == 1 else longer_id(name, f"{seen[key]}-{text_hash}")


def _fields(entry: Entry, names: list[str]) -> Fields:
    if entry.problem:
        raise InvalidInput("unreadable_row", entry.problem)
    if entry.cells is None or not entry.values.keys().isdisjoint(names):
        fields = fields_of(entry.values, names, entry.place)
        if any(text.strip() for text in fields.values()):
            return fields
    raise InvalidInput("missing_field", f"There is no text in {entry.place}.")


def _cells(entry: Entry, names: list[str]) -> dict[str, Any]:
    if entry.cells is not None:
        return entry.cells
    return entry.values if isinstance(entry.values, dict) else {names[0]: entry.values}


def _rough_key(fields: Fields) -> int:
    """Equal for repeats, and small enough to keep for millions of rows."""
    return hash(tuple(" ".join(fields.values()).casefold().split()))


def _made_up_id(sent: SentRows, cells: Mapping[str, Any], fields: Fields, text_hash: str) -> str:
    """From all the user's columns as they are spelt. Stored pools have such ids: keep the rule."""
    if len(cells) - len(sent.our_columns) == len(fields):
        return text_hash[:ID_DIGITS]
    filled = {
        column: str(spell(as_input(cell)))
        for column, cell in cells.items()
        if column not in sent.our_columns and not is_blank(cell)
    }
    return _digest(text_hash, filled)


def _identity(sent: SentRows, cells: Mapping[str, Any], text_hash: str) -> str:
    """Without an id, rows are the same only if their other columns are."""
    filled = {
        column: one_spelling(cell)
        for column, cell in cells.items()
        if column not in sent.unidentifying and not is_blank(cell)
    }
    return _digest(text_hash, filled) if filled else text_hash[:ID_DIGITS]


def _digest(text_hash: str, cells: dict[str, str]) -> str:
    whole = json.dumps([text_hash, cells], sort_keys=True)
    return hashlib.sha256(whole.encode()).hexdigest()[:ID_DIGITS]
