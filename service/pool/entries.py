"""From what a user uploads to rows for a pool, each with an id and a random rank."""

import hashlib
import json
from array import array
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from pydantic import ValidationError

from linc.schemas.common import MAX_EXAMPLES, LabelledBy, spell
from linc.schemas.pool import Answer
from service.data.record import Row
from service.data.texts import ID_DIGITS, Fields, longer_id, normalised_hash
from service.errors import InvalidInput, TooLarge
from service.files.table import Table, is_blank
from service.files.writing import free_name
from service.pool.listing import searchable
from service.reading.rows import ROWS_IN_A_MESSAGE, fields_of, given_id


@dataclass(frozen=True)
class Entry:
    place: str
    values: Any  # an input as for `/predict`
    cells: dict[str, Any] | None = None  # None: the values themselves
    problem: str | None = None
    labels: Sequence[str] | None = None  # an answer that comes with the row
    labelled_by: LabelledBy = "person"


# Takes the template's fields. What it returns goes through the rows afresh at each call.
Source = Callable[[list[str]], Callable[[], Iterable[Entry]]]


class NewRow(NamedTuple):
    place: str
    row: Row
    words: str  # for searching


@dataclass
class Survey:
    usable: int = 0
    unusable: int = 0
    problems: list[str] = field(default_factory=list)  # the first few
    columns: dict[str, None] = field(default_factory=dict)
    answers: list[Answer] = field(default_factory=list)  # each under its entry's place
    repeated: set[int] = field(default_factory=set)  # by `_rough_key`, the texts that come again


def listed_inputs(inputs: list[Any]) -> Source:
    return lambda _: lambda: (Entry(f"inputs[{i}]", value) for i, value in enumerate(inputs))


def table_entries(table: Table, column_of: dict[str, str]) -> Iterator[Entry]:
    titles: list[str] = []
    for title in table.header:
        titles.append(free_name(title, titles, "_{}"))
    for record, values in table.inputs(column_of):
        cells = dict(zip(titles, record.cells, strict=True))
        yield Entry(record.place, values, cells, record.problem)


def survey_of(entries: Iterable[Entry], names: list[str], most: int) -> Survey:
    """A first pass, so that a file which fails near its end leaves nothing behind."""
    survey, keys = Survey(), array("q")
    for entry in entries:
        try:
            fields = _fields(entry, names)
        except InvalidInput as error:
            survey.unusable += 1
            if survey.unusable <= ROWS_IN_A_MESSAGE:
                survey.problems.append(error.detail)
            continue
        survey.usable += 1
        survey.columns |= dict.fromkeys(_cells(entry, fields))
        keys.append(_rough_key(fields))
        if entry.labels is not None:
            survey.answers.append(_answer(entry))
        if survey.usable > most:
            raise TooLarge("too_many_rows", f"An upload holds at most {most} rows. Split it.")
        if len(survey.answers) > MAX_EXAMPLES:
            raise TooLarge("too_many_examples", f"A task holds at most {MAX_EXAMPLES} labels.")
    distinct, counts = np.unique(keys, return_counts=True)
    survey.repeated = set(distinct[counts > 1].tolist())
    return survey


def new_rows(
    entries: Iterable[Entry], names: list[str], seed: int, survey: Survey
) -> Iterator[NewRow]:
    """Each repeat is a row of its own. It is numbered, so a file always gives the same ids."""
    repeats: Counter[str] = Counter()
    for entry in entries:
        try:
            fields = _fields(entry, names)
        except InvalidInput:
            continue
        cells, text_hash = _cells(entry, fields), normalised_hash(fields)
        name = given_id(entry.values) or _made_up_id(fields, cells, text_hash)
        if survey.repeated and _rough_key(fields) in survey.repeated:
            same = name + text_hash
            repeats[same] += 1
            if repeats[same] > 1:
                name = longer_id(name, f"{repeats[same]}-{text_hash}")
        rank = int(hashlib.sha256(f"{seed} {name} {text_hash}".encode()).hexdigest()[:15], 16)
        row = Row(name, fields, text_hash, rank=rank, cells=None if cells == fields else cells)
        words = "\n".join(str(cell) for cell in cells.values() if cell is not None)
        yield NewRow(entry.place, row, searchable(words))


def _fields(entry: Entry, names: list[str]) -> Fields:
    if entry.problem:
        raise InvalidInput("unreadable_row", entry.problem)
    if entry.cells is None or not entry.values.keys().isdisjoint(names):
        fields = fields_of(entry.values, names, entry.place)
        if any(text.strip() for text in fields.values()):
            return fields
    raise InvalidInput("missing_field", f"There is no text in {entry.place}.")


def _cells(entry: Entry, fields: Fields) -> dict[str, Any]:
    return entry.cells or (entry.values if isinstance(entry.values, dict) else fields)


def _answer(entry: Entry) -> Answer:
    try:
        return Answer(id=entry.place, label=list(entry.labels or ()), labelled_by=entry.labelled_by)
    except ValidationError:
        detail = f"A label in {entry.place} is not one short line of text."
        raise InvalidInput("invalid_label", detail) from None


def _rough_key(fields: Fields) -> int:
    """Equal for repeats, and small enough to keep for millions of rows."""
    return hash(tuple(" ".join(fields.values()).casefold().split()))


def _made_up_id(fields: Fields, cells: Mapping[str, Any], text_hash: str) -> str:
    """Without an id, rows are the same only if all their columns are."""
    if len(cells) == len(fields):
        return text_hash[:ID_DIGITS]
    filled = {name: str(spell(cell)) for name, cell in cells.items() if not is_blank(cell)}
    whole = json.dumps([text_hash, filled], sort_keys=True)
    return hashlib.sha256(whole.encode()).hexdigest()[:ID_DIGITS]
