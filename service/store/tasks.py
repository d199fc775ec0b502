"""A task's own row, which every change to the task locks first."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Column, ColumnElement, Connection, Engine, delete, exists, func, select

from service.errors import Conflict, NotFound
from service.store.database import scrub, upsert
from service.store.tables import (
    evaluations,
    jobs,
    label_events,
    pool_learners,
    pool_marks,
    pool_rows,
    pools,
    readings,
    rows,
    student_rows,
    tasks,
    versions,
)

# What a task consists of, and takes along when it is exported.
TASK_TABLES = (
    pools,
    pool_rows,
    pool_marks,
    rows,
    label_events,
    readings,
    versions,
    student_rows,
    evaluations,
)
EXISTS: ColumnElement[bool] = exists().where(versions.c.task == tasks.c.name) | exists().where(
    pools.c.task == tasks.c.name
)


@dataclass(frozen=True)
class TaskState:
    active_version: int | None
    revision: int
    rows_revision: int
    deletions: int


def unknown_task(task: str) -> NotFound:
    return NotFound(
        "unknown_task",
        f"There is no task {task!r}. GET /tasks lists them, and POST /calibrate makes one.",
    )


def task_deleted(task: str) -> Conflict:
    return Conflict("task_deleted", f"Task {task!r} was deleted meanwhile, so nothing was stored.")


def create_task(connection: Connection, task: str) -> None:
    """Unless its name has been used before."""
    new = upsert(connection.engine, tasks).values(name=task, last_version=0, revision=0)
    connection.execute(new.on_conflict_do_nothing())


def touch_task(connection: Connection, task: str, **changes: Any) -> Any:
    """Raise the revision, and return the task's row. That locks it, so do this first."""
    statement = tasks.update().where(tasks.c.name == task)
    statement = statement.values(revision=tasks.c.revision + 1, **changes)
    if (row := connection.execute(statement.returning(tasks)).first()) is None:
        raise unknown_task(task)
    return row


def change_rows(connection: Connection, task: str, **changes: Any) -> Any:
    """`touch_task`, for a change that a fit in progress must not write over."""
    return touch_task(connection, task, rows_revision=tasks.c.rows_revision + 1, **changes)


def next_number(connection: Connection, number: Column[Any], task: str) -> int:
    last = select(func.max(number)).where(number.table.c.task == task)
    return int(connection.scalar(last) or 0) + 1


class TaskStore:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    def state(self, task: str) -> TaskState:
        query = select(*tasks.c["active_version", "revision", "rows_revision", "deletions"])
        with self._engine.connect() as connection:
            row = connection.execute(query.where(tasks.c.name == task, EXISTS)).first()
        if row is None:
            raise unknown_task(task)
        return TaskState(*row)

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
        """Everything but its name. `being_made` says that its first version is on the way."""
        with self._engine.begin() as connection:
            create_task(connection, task)
            change_rows(connection, task, active_version=None, deletions=tasks.c.deletions + 1)
            tables = (*TASK_TABLES, pool_learners, jobs)
            statements = (delete(each).where(each.c.task == task) for each in tables)
            if not sum(connection.execute(each).rowcount for each in statements) and not being_made:
                raise unknown_task(task)
        scrub(self._engine)
