"""Reading a task's record, and appending to it."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import fields
from datetime import UTC, datetime
from typing import Any, TypeAlias

from sqlalchemy import Connection, Engine, Select, exists, func, null, select

from service.data.record import QUEUED_KINDS, Draw, Label, Record, Row, Scope, Snapshot
from service.data.texts import fingerprint
from service.store.database import in_parts
from service.store.tables import draws, labels, row_sets, rows
from service.store.tasks import TaskState

Query: TypeAlias = "Select[*tuple[Any, ...]]"

LABEL_COLUMNS = tuple(each.name for each in fields(Label))
DRAW_COLUMNS = tuple(each.name for each in fields(Draw))
HAS_LABELS = exists().where(labels.c.task == rows.c.task, labels.c.row == rows.c.number)


def select_rows(task: str, *, with_text: bool = True) -> Query:
    """The query whose results `fetch_rows` takes."""
    always = rows.c["id", "normalised_hash", "fingerprint", "number", "row_set", "origin", "rank"]
    text = rows.c["fields", "cells", "cell_types"] if with_text else (null(), null(), null())
    return select(*always, *text).where(rows.c.task == task)


def fetch_rows(connection: Connection, task: TaskState, query: Query) -> list[Row]:
    found = connection.execute(query)
    return [
        Row(
            name or "",
            text or {},
            text_hash or "",
            fingerprint(task.secret, text_hash) if text_hash else kept,
            number,
            row_set,
            origin or number,
            rank,
            *cells,
        )
        for name, text_hash, kept, number, row_set, origin, rank, text, *cells in found
    ]


def rows_numbered(
    connection: Connection, task: TaskState, numbers: Iterable[int], *, with_text: bool = True
) -> dict[int, Row]:
    query = select_rows(task.name, with_text=with_text)
    return {
        row.number: row
        for part in in_parts(numbers)
        for row in fetch_rows(connection, task, query.where(rows.c.number.in_(part)))
    }


def read_record(
    connection: Connection,
    task: TaskState,
    sets: Collection[int],
    *,
    with_text: bool = False,
    only_rows: Collection[int] | None = None,
) -> Record:
    """The entries of these row sets, and the rows that they are about.

    So of a pool it reads only the rows that were drawn or answered. With `only_rows`, it reads
    just those rows' labels.
    """
    named = select(*row_sets.c["number", "kind"]).where(row_sets.c.task == task.name)
    kinds = {number: kind for number, kind in connection.execute(named) if number in sets}

    said = select(*labels.c[LABEL_COLUMNS]).where(labels.c.task == task.name)
    if only_rows is None:
        queries = [said.where(labels.c.row_set.in_(part)) for part in in_parts(kinds)]
    else:
        queries = [said.where(labels.c.row.in_(part)) for part in in_parts(only_rows)]
    found_labels = [label for query in queries for label in _fetch_labels(connection, query)]

    found_draws = []
    pools = [number for number, kind in kinds.items() if kind in QUEUED_KINDS]
    if pools and only_rows is None:
        drawn = select(*draws.c[DRAW_COLUMNS]).where(draws.c.task == task.name)
        found_draws = _fetch_draws(connection, drawn.where(draws.c.row_set.in_(pools)))

    numbers = {label.row for label in found_labels}.union(*(draw.rows for draw in found_draws))
    found_rows = rows_numbered(connection, task, sorted(numbers), with_text=with_text)
    for number, kind in kinds.items():
        if kind == "unlabelled":
            own = select_rows(task.name, with_text=with_text).where(rows.c.row_set == number)
            found_rows |= {row.number: row for row in fetch_rows(connection, task, own)}
    for number in numbers - found_rows.keys():  # deleted between these queries
        found_rows[number] = Row("", {}, "", number=number, origin=number)
    return Record(kinds, found_rows, found_labels, found_draws)


def read_entries(
    connection: Connection, task: str, row_set: int, after: int, through: int
) -> Record:
    """One set's labels and draws between two numbers, without the rows that they are about."""
    said = select(*labels.c[LABEL_COLUMNS]).filter_by(task=task, row_set=row_set)
    drawn = select(*draws.c[DRAW_COLUMNS]).filter_by(task=task, row_set=row_set)
    return Record(
        labels=_fetch_labels(connection, said.where(labels.c.number.between(after + 1, through))),
        draws=_fetch_draws(connection, drawn.where(draws.c.number.between(after + 1, through))),
    )


def _fetch_labels(connection: Connection, query: Query) -> list[Label]:
    return [
        Label(number, row, row_set, action, tuple(categories), *rest)
        for number, row, row_set, action, categories, *rest in connection.execute(query)
    ]


def _fetch_draws(connection: Connection, query: Query) -> list[Draw]:
    found = connection.execute(query)
    return [Draw(number, row_set, tuple(taken), *rest) for number, row_set, taken, *rest in found]


def row_values(row: Row) -> dict[str, Any]:
    return {
        "number": row.number,
        "row_set": row.row_set,
        "origin": None if row.origin == row.number else row.origin,
        "rank": row.rank,
        "id": row.id,
        "normalised_hash": row.normalised_hash,
        "fields": row.fields,
        "cells": row.cells,
        "cell_types": row.cell_types,
    }


def append(connection: Connection, task: str, entries: Record) -> None:
    """Add entries whose numbers have been taken. The task must be locked."""

    def values(entry: Label | Draw, names: Sequence[str]) -> dict[str, Any]:
        return {name: getattr(entry, name) for name in names}

    now = {"created_at": datetime.now(UTC)}
    new: dict[Any, list[dict[str, Any]]] = {
        row_sets: [{"number": number, "kind": kind} for number, kind in entries.row_sets.items()],
        rows: [row_values(row) for row in entries.rows.values()],
        labels: [values(label, LABEL_COLUMNS) | now for label in entries.labels],
        draws: [values(draw, DRAW_COLUMNS) for draw in entries.draws],
    }
    for table, records in new.items():
        if records:
            connection.execute(table.insert().values(task=task), records)


class RecordStore:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    def read(self, task: TaskState, sets: Collection[int], *, with_text: bool = False) -> Record:
        with self._engine.connect() as connection:
            return read_record(connection, task, sets, with_text=with_text)

    def snapshot(self, task: TaskState, scope: Scope, *, with_text: bool = False) -> Snapshot:
        return Snapshot.of(self.read(task, set(scope.row_sets), with_text=with_text), scope)

    def rows(self, task: TaskState, numbers: Iterable[int]) -> dict[int, Row]:
        """By number, with their text. Those that have been erased are left out."""
        with self._engine.connect() as connection:
            found = rows_numbered(connection, task, numbers)
        return {number: row for number, row in found.items() if not row.erased}

    def first_arrivals(self, task: TaskState) -> dict[int, int]:
        """By fingerprint, the number of the first labelled row with that text."""
        text = rows.c.normalised_hash, rows.c.fingerprint
        labelled = select(labels.c.row).where(labels.c.task == task.name)
        query = select(*text, func.min(rows.c.number)).group_by(*text)
        query = query.where(rows.c.task == task.name, rows.c.number.in_(labelled))
        first: dict[int, int] = {}
        with self._engine.connect() as connection:
            for text_hash, kept, number in connection.execute(query):
                key = fingerprint(task.secret, text_hash) if text_hash else kept
                first[key] = min(number, first.get(key, number))
        first.pop(0, None)  # erased rows whose text is not known
        return first
