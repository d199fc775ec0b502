"""A task's audit: its settings, the live rows that it keeps, and the answers that they got."""

import json
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, fields, replace
from datetime import UTC, datetime
from typing import Any

from cachetools import LRUCache
from sqlalchemy import (
    Connection,
    Engine,
    ScalarSelect,
    Text,
    cast,
    delete,
    distinct,
    exists,
    func,
    select,
)

from service.data.audit import MOST_WAITING_ROWS, GivenAnswer, LiveRow
from service.data.naming import Naming
from service.data.record import Record, Row, Scope, Snapshot
from service.store.database import in_parts, scrub
from service.store.pool import Pool, PoolWriter, find_pool, get_pool
from service.store.record import append, read_entries
from service.store.tables import audit_answers, audits, labels, rows
from service.store.tasks import TaskState, take_numbers, task_deleted, task_state, touch_task

DEFAULT_TARGET = 0.95
AUDITS_KEPT = 32
ANSWER_COLUMNS = tuple(each.name for each in fields(GivenAnswer))
_undoing = labels.alias()
IS_UNDONE = exists().where(
    _undoing.c.task == labels.c.task,
    _undoing.c.row == labels.c.row,
    _undoing.c.retracts == labels.c.number,
)


@dataclass(frozen=True)
class AuditSettings:
    row_set: int
    share: float
    target_precision: float


@dataclass(frozen=True)
class StoredAudit:
    settings: AuditSettings
    snapshot: Snapshot  # its labels and draws, without the rows themselves
    answers: dict[int, GivenAnswer]  # by drawn row


@dataclass(frozen=True)
class _Entries:
    """An audit's part of the record, up to the number `through`. It never changes."""

    through: int
    record: Record
    answers: dict[int, GivenAnswer]


def find_audit(connection: Connection, task: str) -> AuditSettings | None:
    query = select(*audits.c["row_set", "share", "target_precision"]).filter_by(task=task)
    row = connection.execute(query).first()
    return AuditSettings(*row) if row else None


class AuditWriter(PoolWriter):
    """An audit's rows are drawn, held and answered as a pool's are."""

    def __init__(self, connection: Connection, task: TaskState, audit: AuditSettings) -> None:
        super().__init__(connection, Pool(task, audit.row_set, [], [], {}, {}, None, 0, 0, 0, {}))

    def note_answers(self, count: int) -> None:
        """Any answer may withdraw the promise, so every replica must see it."""
        if count:
            touch_task(self._connection, self._task)

    def unlabelled(self, labeller: str) -> list[Row]:
        """The drawn rows, without their text, on which no person's label stands.

        A skipped row is for the other labellers, so not those that this one has skipped.
        """
        by_person = (labels.c.action == "label") & ~labels.c.by_model
        own_skip = (labels.c.action == "skip") & (labels.c.labeller == labeller)
        is_settled = exists().where(
            labels.c.task == self._task,
            labels.c.row == audit_answers.c.row,
            by_person | own_skip,
            ~IS_UNDONE,
        )
        drawn = select(audit_answers.c.row).filter_by(task=self._task, drawn=True)
        numbers = self._connection.scalars(drawn.where(~is_settled)).all()
        return sorted(self.having("number", numbers, with_text=False), key=lambda row: row.rank)

    def labelled_by_several(self) -> Sequence[int]:
        query = select(labels.c.row).filter_by(task=self._task, row_set=self.pool.row_set)
        several = func.count(distinct(labels.c.labeller)) > 1
        return self._connection.scalars(query.group_by(labels.c.row).having(several)).all()

    def undrawn(self, limit: int) -> list[Row]:
        """In the random order, and without their text."""
        own = (audit_answers.c.task == self._task) & (audit_answers.c.row == rows.c.number)
        query = self._select(with_text=False).where(exists().where(own, ~audit_answers.c.drawn))
        return self._fetch(query.order_by(rows.c.rank).limit(limit))

    def add_draw(self, numbers: Sequence[int], reach: int, labeller: str) -> None:
        """New rows keep coming at any rank, so each row is marked, and `reach` means nothing."""
        super().add_draw(numbers, reach, labeller)
        for part in in_parts(numbers):
            these = (audit_answers.c.task == self._task) & audit_answers.c.row.in_(part)
            self._connection.execute(audit_answers.update().where(these).values(drawn=True))


@dataclass(frozen=True)
class QueuedSets:
    """The sets that a task's queue serves from, in one transaction. It has one at least."""

    audit: AuditWriter | None
    pool: PoolWriter | None

    def homes_of(self, names: Sequence[str]) -> list[tuple[PoolWriter, set[str]]]:
        """Each set, with those of the ids that are its own. An unknown id goes to the pool."""
        if not (self.audit and self.pool):
            return [(each, set(names)) for each in (self.audit, self.pool) if each]
        live = self.audit.texts_by_id(names).keys() - self.pool.texts_by_id(names).keys()
        homes = [(self.audit, live), (self.pool, set(names) - live)]
        return [(writer, own) for writer, own in homes if own]


class AuditStore:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        # An audit is read again after every answer, so only what is new is fetched.
        self._entries: LRUCache[tuple[str, int, int], _Entries] = LRUCache(AUDITS_KEPT)
        self._lock = threading.Lock()

    def find(self, task: str) -> AuditSettings | None:
        with self._engine.connect() as connection:
            return find_audit(connection, task)

    def shares(self, names: Sequence[str] | None = None) -> dict[str, float]:
        """By task, for those of `names` that have an audit."""
        query = select(*audits.c["task", "share"])
        if names is not None:
            query = query.where(audits.c.task.in_(names))
        with self._engine.connect() as connection:
            return {row.task: row.share for row in connection.execute(query)}

    def change(self, task: str, share: float, target_precision: float | None) -> None:
        """Begin the task's audit, or change it. A target of None keeps the one that it has."""
        with self._engine.begin() as connection:
            touch_task(connection, task)
            task_state(connection, task)  # raises if it has been deleted
            if audit := find_audit(connection, task):
                target = target_precision or audit.target_precision
                this = audits.update().filter_by(task=task)
                connection.execute(this.values(share=share, target_precision=target))
            elif share:
                number = take_numbers(connection, task, 1).last_number
                append(connection, task, Record({number: "audit"}))
                values = {"share": share, "target_precision": target_precision or DEFAULT_TARGET}
                connection.execute(audits.insert().values(task=task, row_set=number, **values))

    def end(self, task: str) -> None:
        """Keep no more rows, and delete those that nobody has been served."""
        with self._engine.begin() as connection:
            touch_task(connection, task)
            task_state(connection, task)
            connection.execute(audits.update().filter_by(task=task).values(share=0))
            _trim(connection, task, 0)
        scrub(self._engine)

    def keep(self, then: TaskState, live: Sequence[LiveRow]) -> None:
        """Store the rows, unless one may have been erased since `then`: it must not come back."""
        task = then.name
        with self._engine.begin() as connection:
            state = take_numbers(connection, task, len(live))
            audit = find_audit(connection, task)
            if not (audit and audit.share) or state.rows_revision != then.rows_revision:
                return
            new_rows, answers = {}, []
            for number, each in zip(state.last_numbers(len(live)), live, strict=True):
                own: dict[str, Any] = {"number": number, "origin": number, "row_set": audit.row_set}
                new_rows[number] = replace(each.row, **own)
                answer = {name: getattr(each.answer, name) for name in ANSWER_COLUMNS}
                answers.append(answer | {"row": number, "input_id": each.input_id})
            append(connection, task, Record(rows=new_rows))
            connection.execute(audit_answers.insert().values(task=task, drawn=False), answers)
            _trim(connection, task, MOST_WAITING_ROWS)

    def read(self, task: str, naming: Naming) -> StoredAudit | None:
        with self._engine.connect() as connection:
            audit = find_audit(connection, task)
            if audit is None:
                return None
            state = task_state(connection, task)
            key = task, state.deletions, audit.row_set
            with self._lock:
                known = self._entries.get(key, _Entries(0, Record({audit.row_set: "audit"}), {}))
                known = self._entries[key] = _read_on(connection, state, audit.row_set, known)
        scope = Scope(naming=naming).with_pool(audit.row_set, known.through, datetime.now(UTC))
        return StoredAudit(audit, Snapshot.of(known.record, scope), known.answers)

    def categories(self, task: str) -> list[str]:
        """Those of the labels that stand on the audit's rows."""
        query = select(cast(labels.c.categories, Text)).distinct()
        query = query.where(labels.c.task == task, labels.c.row_set == _row_set(task), ~IS_UNDONE)
        with self._engine.connect() as connection:
            given = connection.scalars(query)
            return sorted({category for each in given for category in json.loads(each)})

    def counts(self, task: str) -> tuple[int, int]:
        """How many of the rows wait for a person's label, and how many have one."""
        row_set = _row_set(task)
        said = (labels.c.task == task, labels.c.row_set == row_set)
        by_person = (*said, labels.c.action == "label", ~labels.c.by_model, ~IS_UNDONE)
        living = (rows.c.task == task, rows.c.row_set == row_set, rows.c.id.is_not(None))
        unlabelled = rows.c.number.not_in(select(labels.c.row).where(*by_person))
        with self._engine.connect() as connection:
            waiting = connection.scalar(select(func.count()).where(*living, unlabelled))
            labelled = connection.scalar(
                select(func.count(distinct(labels.c.row))).where(*by_person)
            )
        return waiting or 0, labelled or 0

    @contextmanager
    def writing(self, task: str, deletions: int | None = None) -> Iterator[QueuedSets]:
        """Lock the task. It refuses if that has been deleted since it had so many `deletions`."""
        with self._engine.begin() as connection:
            state = take_numbers(connection, task, 0)
            if deletions not in {None, state.deletions}:
                raise task_deleted(task)
            audit = find_audit(connection, task)
            pool = find_pool(connection, state) if audit else get_pool(connection, state)
            yield QueuedSets(
                AuditWriter(connection, state, audit) if audit else None,
                PoolWriter(connection, pool) if pool else None,
            )


def _read_on(connection: Connection, task: TaskState, row_set: int, known: _Entries) -> _Entries:
    if task.last_number <= known.through:
        return known
    new = read_entries(connection, task.name, row_set, known.through, task.last_number)
    answers = dict(known.answers)
    query = select(*audit_answers.c[("row", *ANSWER_COLUMNS)]).filter_by(task=task.name)
    for part in in_parts(number for draw in new.draws for number in draw.rows):
        found = connection.execute(query.where(audit_answers.c.row.in_(part)))
        answers.update({row: GivenAnswer(*rest) for row, *rest in found})
    return _Entries(task.last_number, known.record + new, answers)


def _row_set(task: str) -> ScalarSelect[int]:
    return select(audits.c.row_set).filter_by(task=task).scalar_subquery()


def _trim(connection: Connection, task: str, most: int) -> None:
    """Of the rows that have not been drawn, delete all but the `most` of lowest rank."""
    undrawn = (audit_answers.c.task == task) & ~audit_answers.c.drawn
    if (connection.scalar(select(func.count()).where(undrawn)) or 0) <= most:
        return
    own_row = (rows.c.task == task) & (rows.c.number == audit_answers.c.row)
    query = select(rows.c.number).where(undrawn, own_row).order_by(rows.c.rank).offset(most)
    for part in in_parts(connection.scalars(query).all()):
        connection.execute(delete(rows).where(rows.c.task == task, rows.c.number.in_(part)))
        connection.execute(delete(audit_answers).where(undrawn, audit_answers.c.row.in_(part)))
