"""A task's pool and its rows."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from sqlalchemy import ColumnElement, Connection, Engine, Select, delete, exists, select

from service.errors import NotFound
from service.store.database import scrub, upsert
from service.store.rows import free_readings, in_parts
from service.store.tables import pool_learners, pool_marks, pool_rows, pools, readings, rows, tasks
from service.store.tasks import EXISTS, change_rows, create_task, unknown_task

Query: TypeAlias = "Select[*tuple[Any, ...]]"

WITH_MARK = pool_rows.outerjoin(
    pool_marks,
    (pool_marks.c.task == pool_rows.c.task) & (pool_marks.c.number == pool_rows.c.number),
)
LABELLED, SKIPPED = pool_marks.c.labels.is_not(None), pool_marks.c.skipped.is_(True)
STATUSES: dict[str, ColumnElement[bool]] = {
    "labelled": LABELLED,
    "skipped": SKIPPED,
    "unlabelled": ~LABELLED & ~SKIPPED,
}


@dataclass(frozen=True)
class Pool:
    task: str
    fields: list[str]
    columns: list[str]
    settings: dict[str, Any]
    demonstrations: list[dict[str, Any]] | None  # each an `example` and its `digest`
    size: int
    last_number: int
    changes: int
    looks: list[int]
    hunted: str | None
    # The task's:
    active_version: int | None
    rows_revision: int
    deletions: int


@dataclass(frozen=True)
class NewRow:
    id: str
    other_id: str  # if `id` names another text already
    digest: str
    rank: int
    fields: dict[str, str]
    cells: dict[str, Any] | None
    words: str


@dataclass(frozen=True)
class StoredRow:
    number: int
    id: str
    digest: str
    rank: int
    fields: dict[str, str]
    cells: dict[str, Any] | None
    labels: list[str] | None
    skipped: bool | None  # None: it has never been served or answered

    @property
    def columns(self) -> dict[str, Any]:
        return self.fields if self.cells is None else self.cells


def no_pool(connection: Connection, task: str) -> NotFound:
    if not connection.scalar(select(tasks.c.name).where(tasks.c.name == task, EXISTS)):
        return unknown_task(task)
    return NotFound("no_pool", f"Task {task!r} has no pool. POST /tasks/{task}/pool makes one.")


def find_pool(connection: Connection, task: str) -> Pool | None:
    query = select(pools, *tasks.c["active_version", "rows_revision", "deletions"]).join(tasks)
    row = connection.execute(query.where(pools.c.task == task)).mappings().first()
    return Pool(**row) if row else None


def set_pool(connection: Connection, task: str, **changes: Any) -> bool:
    """That locks it, with no changes too. False if there is none."""
    statement = pools.update().where(pools.c.task == task).values(changes or {"size": pools.c.size})
    return connection.execute(statement).rowcount > 0


def lock_pool(connection: Connection, task: str, **changes: Any) -> Pool:
    if not (set_pool(connection, task, **changes) and (pool := find_pool(connection, task))):
        raise no_pool(connection, task)
    return pool


def rows_of(task: str) -> Query:
    own = pool_rows.c["number", "id", "digest", "rank", "fields", "cells"]
    query = select(*own, *pool_marks.c["labels", "skipped"]).select_from(WITH_MARK)
    return query.where(pool_rows.c.task == task)


def rows_with(
    connection: Connection, task: str, column: str, values: Iterable[Any]
) -> list[StoredRow]:
    return [
        StoredRow(*row)
        for part in in_parts(values)
        for row in connection.execute(rows_of(task).where(pool_rows.c[column].in_(part)))
    ]


def forget_readings(connection: Connection, task: str, hashes: Iterable[str] | None) -> None:
    """Of these texts or else of all, unless a version has the text."""
    in_a_version = exists().where(rows.c.task == task, rows.c.hash == readings.c.hash)
    statement = delete(readings).where(readings.c.task == task, ~in_a_version)
    if hashes is None:
        connection.execute(statement)
    for part in in_parts(hashes or ()):
        connection.execute(statement.where(readings.c.hash.in_(part)))


def digests_named(connection: Connection, pool: Pool, name: str) -> set[str]:
    shown = (each["digest"] for each in pool.demonstrations or () if each["example"]["id"] == name)
    return {row.digest for row in rows_with(connection, pool.task, "id", [name])} or set(shown)


def erase_from_pool(connection: Connection, pool: Pool, digests: set[str]) -> list[dict[str, str]]:
    """The rows with these texts, and their answers. Returns their fields."""
    task, gone = pool.task, rows_with(connection, pool.task, "digest", digests)
    for part in in_parts(row.number for row in gone):
        for table in (pool_marks, pool_rows):
            connection.execute(delete(table).where(table.c.task == task, table.c.number.in_(part)))
    shown = pool.demonstrations and [x for x in pool.demonstrations if x["digest"] not in digests]
    set_pool(connection, task, size=pool.size - len(gone), demonstrations=shown)
    # The learner's prompt may show the text.
    connection.execute(
        pool_learners.update().where(pool_learners.c.task == task).values(memory=None)
    )
    return [row.fields for row in gone]


class PoolStore:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    def find(self, task: str) -> Pool | None:
        with self._engine.connect() as connection:
            return find_pool(connection, task)

    def get(self, task: str) -> Pool:
        with self._engine.connect() as connection:
            if pool := find_pool(connection, task):
                return pool
            raise no_pool(connection, task)

    def sizes(self, names: Sequence[str]) -> dict[str, int]:
        query = select(*pools.c["task", "size"]).where(pools.c.task.in_(names))
        with self._engine.connect() as connection:
            return {row.task: row.size for row in connection.execute(query)}

    def open(
        self,
        task: str,
        fields: list[str],
        columns: Iterable[str],
        settings: Mapping[str, Any],
        demonstrations: list[dict[str, Any]] | None,
    ) -> Pool:
        """Make the pool and its task if need be, and add these columns and settings to it."""
        empty = {"columns": [], "settings": {}, "looks": [], "size": 0, "last_number": 0}
        new = upsert(self._engine, pools).values(task=task, fields=fields, changes=0, **empty)
        with self._engine.begin() as connection:
            create_task(connection, task)
            change_rows(connection, task)
            connection.execute(new.on_conflict_do_nothing())
            pool = lock_pool(connection, task)
            return lock_pool(
                connection,
                task,
                columns=list(dict.fromkeys([*pool.columns, *columns])),
                settings={**pool.settings, **settings},
                demonstrations=pool.demonstrations if demonstrations is None else demonstrations,
            )

    def add(self, task: str, new: Sequence[NewRow]) -> tuple[int, int]:
        """How many of the rows were not there yet, and how many of those needed another id."""
        with self._engine.begin() as connection:
            pool = lock_pool(connection, task)
            digests: dict[str, str] = {}

            def look_up(names: Iterable[str]) -> None:
                query = select(*pool_rows.c["id", "digest"]).where(pool_rows.c.task == task)
                for part in in_parts(names):
                    found = connection.execute(query.where(pool_rows.c.id.in_(part)))
                    digests.update({row.id: row.digest for row in found})

            look_up(row.id for row in new)
            records: list[dict[str, Any]] = []
            renamed = 0
            for row in new:
                name = row.id
                if digests.get(name, row.digest) != row.digest:
                    look_up([name := row.other_id])
                if name not in digests:
                    digests[name] = row.digest
                    renamed += name != row.id
                    place = {"task": task, "number": pool.last_number + len(records) + 1}
                    records.append(vars(row) | place | {"id": name})
            if count := len(records):
                connection.execute(pool_rows.insert(), records)
                set_pool(
                    connection, task, size=pool.size + count, last_number=pool.last_number + count
                )
        return count, renamed

    def _rows(self, query: Query) -> list[StoredRow]:
        with self._engine.connect() as connection:
            return [StoredRow(*row) for row in connection.execute(query)]

    def page(
        self,
        task: str,
        after: int,
        limit: int,
        words: Sequence[str] = (),
        status: str | None = None,
    ) -> list[StoredRow]:
        """In the order of their arrival."""
        query = rows_of(task).where(
            pool_rows.c.number > after,
            *(pool_rows.c.words.contains(word, autoescape=True) for word in words),
            *([STATUSES[status]] if status else []),
        )
        return self._rows(query.order_by(pool_rows.c.number).limit(limit))

    def ids(self, task: str, after: int, limit: int) -> Sequence[tuple[int, str]]:
        query = select(*pool_rows.c["number", "id"]).order_by(pool_rows.c.number).limit(limit)
        with self._engine.connect() as connection:
            later = query.where(pool_rows.c.task == task, pool_rows.c.number > after)
            return [(row.number, row.id) for row in connection.execute(later)]

    def first_by_rank(self, task: str, limit: int) -> list[StoredRow]:
        """A random sample, of which the random stream is the beginning."""
        return self._rows(rows_of(task).order_by(pool_rows.c.rank).limit(limit))

    def last_by_rank(self, task: str, limit: int) -> list[StoredRow]:
        """Another random sample."""
        return self._rows(rows_of(task).order_by(pool_rows.c.rank.desc()).limit(limit))

    def untouched(self, task: str, below: int | None, limit: int) -> list[StoredRow]:
        """From the far end of the random order, so that the random stream seldom meets them."""
        query = rows_of(task).where(pool_marks.c.number.is_(None))
        if below is not None:
            query = query.where(pool_rows.c.rank < below)
        return self._rows(query.order_by(pool_rows.c.rank.desc()).limit(limit))

    def having(self, task: str, column: str, values: Iterable[Any]) -> list[StoredRow]:
        with self._engine.connect() as connection:
            return rows_with(connection, task, column, values)

    def delete(self, task: str) -> None:
        """With its answers. Rows that a version has stay in that version."""
        with self._engine.begin() as connection:
            change_rows(connection, task)
            lock_pool(connection, task)
            for table in (pools, pool_rows, pool_marks, pool_learners):
                connection.execute(delete(table).where(table.c.task == task))
            free_readings(connection, task)
            forget_readings(connection, task, None)
        scrub(self._engine)
