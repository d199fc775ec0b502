"""Tasks and their versions."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from sqlalchemy import ColumnElement, Connection, Engine, RowMapping, delete, exists, select

from service.errors import Conflict, NotFound
from service.store.database import scrub, upsert
from service.store.tables import examples, jobs, tasks, versions


@dataclass(frozen=True)
class NewVersion:
    task: str
    parent: int | None
    settings: dict[str, Any]
    summary: dict[str, Any]
    document: str
    examples: Sequence[dict[str, Any]]


@dataclass(frozen=True)
class TaskState:
    active_version: int | None
    revision: int


class TaskChanged(Conflict):
    pass


def unknown_task(task: str) -> NotFound:
    return NotFound(
        "unknown_task",
        f"There is no task {task!r}. GET /tasks lists them, and POST /calibrate makes one.",
    )


def touch_task(connection: Connection, task: str, **changes: Any) -> None:
    """Raise the revision. That locks the task's row, so do it first in a transaction."""
    statement = tasks.update().where(tasks.c.name == task)
    connection.execute(statement.values(revision=tasks.c.revision + 1, **changes))


_HAS_VERSIONS = exists().where(versions.c.task == tasks.c.name)


def _is(task: str, number: int) -> ColumnElement[bool]:
    return (versions.c.task == task) & (versions.c.number == number)


class VersionStore:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    def add(
        self, new: NewVersion, *, activate: bool, revision: int | None, job_id: str | None
    ) -> int:
        """Write a version whole, under the task's next number.

        With `revision`, only if the task has not changed since. A job writes at most one version,
        and none once it is cancelled.
        """
        with self._engine.begin() as connection:
            number, now_at = connection.execute(
                upsert(self._engine, tasks)
                .values(name=new.task, last_version=1, revision=1)
                .on_conflict_do_update(
                    index_elements=["name"],
                    set_={"last_version": tasks.c.last_version + 1},
                )
                .returning(tasks.c.last_version, tasks.c.revision)
            ).one()
            if job_id:
                written = connection.scalar(
                    select(versions.c.number).where(versions.c.job_id == job_id)
                )
                if written:
                    connection.rollback()
                    return int(written)
                running = jobs.update().where(jobs.c.id == job_id, jobs.c.status == "running")
                if not connection.execute(running.values(version=number)).rowcount:
                    raise Conflict("job_cancelled", "The job was cancelled.")
            if revision not in {None, now_at}:
                raise TaskChanged(
                    "task_changed", "The task kept changing during the fit. Send the rows again."
                )
            connection.execute(
                versions.insert().values(
                    task=new.task,
                    number=number,
                    parent=new.parent,
                    created_at=datetime.now(UTC),
                    job_id=job_id,
                    settings=new.settings,
                    summary=new.summary,
                    document=new.document,
                )
            )
            if new.examples:
                rows = [
                    {"task": new.task, "version": number, "position": position, **row}
                    for position, row in enumerate(new.examples)
                ]
                connection.execute(examples.insert(), rows)
            touch_task(connection, new.task, **({"active_version": number} if activate else {}))
        return int(number)

    def state(self, task: str) -> TaskState:
        query = select(tasks.c.active_version, tasks.c.revision)
        with self._engine.connect() as connection:
            row = connection.execute(query.where(tasks.c.name == task, _HAS_VERSIONS)).first()
        if row is None:
            raise unknown_task(task)
        return TaskState(*row)

    def get(self, task: str, number: int) -> RowMapping:
        with self._engine.connect() as connection:
            row = connection.execute(select(versions).where(_is(task, number))).mappings().first()
        if row is None:
            raise NotFound(
                "unknown_version",
                f"Task {task!r} has no version {number}. GET /tasks/{task} lists its versions.",
            )
        return row

    def names(self, after: str, limit: int) -> Sequence[str]:
        query = select(tasks.c.name).where(tasks.c.name > after, _HAS_VERSIONS)
        with self._engine.connect() as connection:
            return connection.scalars(query.order_by(tasks.c.name).limit(limit)).all()

    def summaries(self, names: Sequence[str]) -> Sequence[RowMapping]:
        query = (
            select(
                *versions.c["task", "number", "parent", "created_at", "summary"],
                versions.c.document.is_(None).label("erased"),
                tasks.c.active_version,
            )
            .join(tasks)
            .where(versions.c.task.in_(names))
            .order_by(versions.c.number)
        )
        with self._engine.connect() as connection:
            return connection.execute(query).mappings().all()

    def activate(self, task: str, number: int) -> None:
        with self._engine.begin() as connection:
            touch_task(connection, task, active_version=number)
            usable = exists().where(_is(task, number), versions.c.document.is_not(None))
            if not connection.scalar(select(usable)):
                raise Conflict("task_changed", f"Version {number} has just been deleted or erased.")

    def keep_held_out(self, task: str, number: int, evidence: str) -> None:
        with self._engine.begin() as connection:
            touch_task(connection, task)
            connection.execute(versions.update().where(_is(task, number)).values(held_out=evidence))

    def delete(self, task: str) -> None:
        """Delete the task's versions, rows and jobs."""
        with self._engine.begin() as connection:
            touch_task(connection, task, active_version=None)
            statements = (delete(table).where(table.c.task == task) for table in (versions, jobs))
            if not sum(connection.execute(statement).rowcount for statement in statements):
                raise unknown_task(task)
        scrub(self._engine)
