"""Which of a pool's rows have been served, and what people answered."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any

from sqlalchemy import ColumnElement, Connection, Engine, select

from service.store.database import upsert
from service.store.pool import (
    LABELLED,
    SKIPPED,
    WITH_MARK,
    Pool,
    Query,
    StoredRow,
    lock_pool,
    rows_with,
    set_pool,
)
from service.store.rows import in_parts
from service.store.tables import pool_marks, pool_rows


@dataclass(frozen=True)
class Mark:
    number: int
    id: str
    digest: str
    rank: int
    drawn: bool = False
    served_at: datetime | None = None
    labels: list[str] | None = None
    skipped: bool = False
    change: int | None = None
    answered_at: datetime | None = None

    @property
    def answered(self) -> bool:
        return self.skipped or self.labels is not None


@dataclass(frozen=True)
class PoolChanges:
    """What a new version means for its task's pool."""

    renames: Mapping[str, str] = field(default_factory=dict)
    corrections: Mapping[tuple[str, str], Sequence[str]] = field(default_factory=dict)  # id, digest
    from_pool: bool = False
    scored: int = 0


OF_ROW = pool_rows.c["number", "id", "digest", "rank"]
OWN = ("drawn", "served_at", "labels", "skipped", "change", "answered_at")


def _marked(task: str, *columns: Any) -> Query:
    # Without the inner query, SQLite would go through all the rows and look up each one's mark.
    numbers = select(pool_marks.c.number).where(pool_marks.c.task == task).correlate(None)
    query = select(*columns).select_from(WITH_MARK)
    return query.where(pool_rows.c.task == task, pool_rows.c.number.in_(numbers))


class Marks:
    """A pool's marks, on one connection."""

    def __init__(self, connection: Connection, task: str) -> None:
        self._connection = connection
        self._task = task

    def every(self) -> list[Mark]:
        """In the random order."""
        return self._where()

    def changed_since(self, change: int) -> list[Mark]:
        return self._where(pool_marks.c.change > change)

    def _where(self, *conditions: ColumnElement[bool]) -> list[Mark]:
        query = _marked(self._task, *OF_ROW, *pool_marks.c[OWN]).where(*conditions)
        return sorted((Mark(*row) for row in self._connection.execute(query)), key=lambda m: m.rank)

    def unanswered(self, limit: int, *, from_the_end: bool = False) -> list[Mark]:
        """In the random order, each with a blank mark."""
        query = select(*OF_ROW).select_from(WITH_MARK).limit(limit)
        query = query.where(pool_rows.c.task == self._task, ~LABELLED, ~SKIPPED)
        query = query.order_by(pool_rows.c.rank.desc() if from_the_end else pool_rows.c.rank)
        return [Mark(*row) for row in self._connection.execute(query)]

    def first_unmarked_rank(self) -> int | None:
        query = select(pool_rows.c.rank).select_from(WITH_MARK).order_by(pool_rows.c.rank).limit(1)
        unmarked = query.where(pool_rows.c.task == self._task, pool_marks.c.number.is_(None))
        rank: int | None = self._connection.scalar(unmarked)
        return rank

    def rows(self, column: str, values: Iterable[Any]) -> list[StoredRow]:
        return rows_with(self._connection, self._task, column, values)

    def put(self, marks: Iterable[Mark]) -> None:
        records = [
            {"task": self._task, **{name: getattr(mark, name) for name in ("number", *OWN)}}
            for mark in marks
        ]
        insert = upsert(self._connection.engine, pool_marks)
        replaced = {name: insert.excluded[name] for name in OWN}
        if records:
            self._connection.execute(
                insert.on_conflict_do_update(index_elements=["task", "number"], set_=replaced),
                records,
            )

    def set_pool(self, **changes: Any) -> None:
        set_pool(self._connection, self._task, **changes)


class MarkStore:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    @contextmanager
    def locked(self, task: str) -> Iterator[tuple[Pool, Marks]]:
        """One transaction, in which nobody else can serve or answer a row of this pool."""
        with self._engine.begin() as connection:
            yield lock_pool(connection, task), Marks(connection, task)

    def labels_by_text(self, task: str, digests: Collection[str]) -> dict[str, list[str]]:
        """By digest, the latest answer to a row with that text."""
        found: dict[str, list[str]] = {}
        with self._engine.connect() as connection:
            for part in in_parts(digests):
                query = _marked(task, pool_rows.c.digest, pool_marks.c.labels)
                query = query.where(LABELLED, pool_rows.c.digest.in_(part))
                for digest, labels in connection.execute(query.order_by(pool_marks.c.answered_at)):
                    found[digest] = labels
        return found

    @contextmanager
    def reading(self, task: str) -> Iterator[Marks]:
        with self._engine.connect() as connection:
            yield Marks(connection, task)


def follow_version(connection: Connection, task: str, made: PoolChanges, *, active: bool) -> None:
    """Keep the answers in step with the active version, or the next fit would undo its changes."""
    if not set_pool(connection, task):
        return
    pool, marks = lock_pool(connection, task), Marks(connection, task)
    if made.from_pool and made.scored:
        marks.set_pool(looks=sorted({*pool.looks, made.scored}))
    if not active:
        return
    if made.from_pool:
        marks.set_pool(settings={}, demonstrations=None)
    elif made.renames:
        marks.set_pool(**_renamed_settings(pool, made.renames))
    changed = []
    for mark in marks.every() if made.renames or made.corrections else ():
        renamed = mark.labels and sorted({made.renames.get(each, each) for each in mark.labels})
        labels = made.corrections.get((mark.id, mark.digest), renamed)
        if mark.change and labels is not None and list(labels) != mark.labels:
            changed.append(replace(mark, labels=list(labels), skipped=False))
    marks.put(changed)


def _renamed_settings(pool: Pool, names: Mapping[str, str]) -> dict[str, Any]:
    def renamed(label: Any) -> Any:
        return list(map(renamed, label)) if isinstance(label, list) else names.get(label, label)

    settings = dict(pool.settings)
    if declared := settings.get("labels"):
        entries = ({"name": each} if isinstance(each, str) else each for each in declared)
        by_name = {renamed(each["name"]): each for each in entries}
        settings["labels"] = [each | {"name": name} for name, each in by_name.items()]
    demonstrations = pool.demonstrations and [
        each | {"example": each["example"] | {"label": renamed(each["example"]["label"])}}
        for each in pool.demonstrations
    ]
    return {"settings": settings, "demonstrations": demonstrations}
