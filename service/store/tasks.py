"""A task's own row, which every change to the task locks first."""

import secrets
from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any

from sqlalchemy import ColumnElement, Connection, Engine, delete, exists, select

from linc.schemas.tasks import USUAL_TARGET
from service.errors import Conflict, NotFound
from service.store import tables
from service.store.database import scrub, upsert
from service.store.tables import pools, tasks, versions

# What a task consists of, and takes along when it is exported.
TASK_TABLES = (
    tables.row_sets,
    tables.pools,
    tables.audits,
    tables.rows,
    tables.labels,
    tables.draws,
    tables.audit_answers,
    tables.readings,
    tables.versions,
    tables.student_rows,
    tables.student_readings,
    tables.student_features,
    tables.looks,
    tables.activations,
)
HAS_VERSION = exists().where(versions.c.task == tasks.c.name)
EXISTS: ColumnElement[bool] = HAS_VERSION | exists().where(pools.c.task == tasks.c.name)


@dataclass(frozen=True)
class TaskState:
    name: str
    last_version: int
    active_version: int | None
    revision: int
    rows_revision: int
    deletions: int
    last_number: int
    secret: str
    target_precision: float = USUAL_TARGET

    def last_numbers(self, count: int) -> range:
        """The numbers that `take_numbers` has just taken."""
        return range(self.last_number - count + 1, self.last_number + 1)


STATE = tasks.c[tuple(each.name for each in fields(TaskState))]


def unknown_task(task: str) -> NotFound:
    return NotFound(
        "unknown_task",
        f"There is no task {task!r}. GET /tasks lists them, and POST /calibrate makes one.",
    )


def task_deleted(task: str) -> Conflict:
    return Conflict("task_deleted", f"Task {task!r} was deleted meanwhile, so nothing was stored.")


def create_task(connection: Connection, task: str) -> None:
    """Add the task's row, unless its name has been used before."""
    values = {"name": task, "last_version": 0, "revision": 0, "secret": secrets.token_hex(16)}
    connection.execute(upsert(connection.engine, tasks).values(values).on_conflict_do_nothing())


def _update(connection: Connection, task: str, **changes: Any) -> TaskState:
    statement = tasks.update().where(tasks.c.name == task).values(changes).returning(*STATE)
    row = connection.execute(statement).first()
    if row is None:
        raise unknown_task(task)
    return TaskState(*row)


def take_numbers(connection: Connection, task: str, count: int) -> TaskState:
    """Lock the task, and take that many numbers for new entries."""
    return _update(connection, task, last_number=tasks.c.last_number + count)


def touch_task(connection: Connection, task: str, **changes: Any) -> TaskState:
    """Lock the task for a change that every replica's cache must see."""
    return _update(connection, task, revision=tasks.c.revision + 1, **changes)


def change_rows(connection: Connection, task: str, **changes: Any) -> TaskState:
    """`touch_task`, for a change that makes a fit in progress start again."""
    return touch_task(connection, task, rows_revision=tasks.c.rows_revision + 1, **changes)


def task_state(connection: Connection, task: str) -> TaskState:
    row = connection.execute(select(*STATE).where(tasks.c.name == task, EXISTS)).first()
    if row is None:
        raise unknown_task(task)
    return TaskState(*row)


class TaskStore:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    def state(self, task: str) -> TaskState:
        with self._engine.connect() as connection:
            return task_state(connection, task)

    def reserve(self, task: str, count: int) -> TaskState:
        """Take numbers for entries that are appended later. The task need not exist yet."""
        with self._engine.begin() as connection:
            create_task(connection, task)
            return take_numbers(connection, task, count)

    def set_target(self, task: str, precision: float) -> None:
        with self._engine.begin() as connection:
            task_state(connection, task)  # raises if there is no such task
            touch_task(connection, task, target_precision=precision)

    def targets(self, names: Sequence[str]) -> dict[str, float]:
        query = select(*tasks.c["name", "target_precision"]).where(tasks.c.name.in_(names))
        with self._engine.connect() as connection:
            return {row.name: row.target_precision for row in connection.execute(query)}

    def deletions(self, task: str) -> int:
        with self._engine.connect() as connection:
            return connection.scalar(select(tasks.c.deletions).where(tasks.c.name == task)) or 0

    def names(self, after: str, limit: int, among: Sequence[str] | None = None) -> Sequence[str]:
        query = select(tasks.c.name).where(tasks.c.name > after, EXISTS)
        if among is not None:
            query = query.where(tasks.c.name.in_(among))
        with self._engine.connect() as connection:
            return connection.scalars(query.order_by(tasks.c.name).limit(limit)).all()

    def delete(self, task: str, *, being_made: bool = False) -> None:
        """Delete everything but its name. `being_made` says that its first rows are on the way."""
        fresh = {
            "active_version": None,
            "secret": secrets.token_hex(16),
            "target_precision": USUAL_TARGET,
        }
        with self._engine.begin() as connection:
            create_task(connection, task)
            change_rows(connection, task, deletions=tasks.c.deletions + 1, **fresh)
            deleted = 0
            not_exported = tables.holds, tables.pool_learners, tables.student_weights, tables.jobs
            for table in (*TASK_TABLES, *not_exported):
                deleted += connection.execute(delete(table).where(table.c.task == task)).rowcount
            if not deleted and not being_made:
                raise unknown_task(task)
        scrub(self._engine)
