"""A task's versions."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from sqlalchemy import ColumnElement, Engine, RowMapping, delete, exists, select

from service.errors import Conflict, NotFound
from service.store.database import scrub
from service.store.jobs import JobStore
from service.store.members import Members
from service.store.pool import set_pool
from service.store.pool_marks import PoolChanges, follow_version
from service.store.rows import NewEvent, add_events, add_readings, free_unused
from service.store.students import StudentRow, add_student, delete_student
from service.store.tables import evaluations, jobs, tasks, versions
from service.store.tasks import change_rows, create_task, task_deleted, touch_task


@dataclass(frozen=True)
class Footing:
    """The task as it was when work on a version began."""

    deletions: int
    rows_revision: int | None = None  # None: the version builds on no stored row


@dataclass(frozen=True)
class NewVersion:
    task: str
    parent: int | None
    sample: int | None  # None: its sample is a new one
    settings: dict[str, Any]
    summary: dict[str, Any]
    document: str
    evidence: str | None
    events: Sequence[int | NewEvent]
    roles: list[int]
    shown: list[int]  # places in `events`
    plan: str
    readings: dict[str, bytes]  # by hash, those that are not stored yet
    pool_changes: PoolChanges
    student: Sequence[StudentRow] = ()


class TaskChanged(Conflict):
    pass


def unknown_version(task: str, number: int) -> NotFound:
    return NotFound(
        "unknown_version",
        f"Task {task!r} has no version {number}. GET /tasks/{task} lists its versions.",
    )


def is_version(task: str, number: int) -> ColumnElement[bool]:
    return (versions.c.task == task) & (versions.c.number == number)


class VersionStore:
    def __init__(self, engine: Engine, job_store: JobStore) -> None:
        self._engine = engine
        self._jobs = job_store

    def add(self, new: NewVersion, footing: Footing, *, activate: bool, job_id: str | None) -> int:
        """Write a version whole, under the task's next number, and end the job that made it."""
        with self._engine.begin() as connection:
            create_task(connection, new.task)
            task = touch_task(connection, new.task, last_version=tasks.c.last_version + 1)
            set_pool(connection, new.task)  # its learner writes the same readings
            number: int = task.last_version
            if task.deletions != footing.deletions:
                raise task_deleted(new.task)
            if job_id:
                self._jobs.succeed(connection, job_id, version=number)
            if footing.rows_revision not in {None, task.rows_revision}:
                raise TaskChanged(
                    "task_changed", "The task kept changing during the fit. Send the rows again."
                )
            unstored = [event for event in new.events if isinstance(event, NewEvent)]
            numbers = iter(add_events(connection, new.task, unstored))
            events = [each if isinstance(each, int) else next(numbers) for each in new.events]
            members = Members(events=events, roles=new.roles, shown=[events[i] for i in new.shown])
            add_readings(connection, new.task, new.plan, new.readings)
            copied = ("task", "parent", "settings", "summary", "document", "evidence", "plan")
            connection.execute(
                versions.insert().values(
                    number=number,
                    created_at=datetime.now(UTC),
                    job_id=job_id,
                    members=members.model_dump(),
                    sample=new.sample or number,
                    **{name: getattr(new, name) for name in copied},
                )
            )
            add_student(connection, new.task, number, new.student)
            if activate:
                change_rows(connection, new.task, active_version=number)
            follow_version(connection, new.task, new.pool_changes, active=activate)
        return number

    def get(self, task: str, number: int, *columns: str) -> RowMapping:
        """Those columns, and whether the version is `erased`."""
        query = select(*(versions.c[name] for name in columns), _ERASED)
        with self._engine.connect() as connection:
            row = connection.execute(query.where(is_version(task, number))).mappings().first()
        if row is None:
            raise unknown_version(task, number)
        return row

    def summaries(self, names: Sequence[str]) -> Sequence[RowMapping]:
        """`ever_fell` is false where there is no need to look for a drift."""
        alike = (evaluations.c.task == versions.c.task) & (
            evaluations.c.sample == versions.c.sample
        )
        query = (
            select(
                *versions.c["task", "number", "parent", "created_at", "summary"],
                _ERASED,
                exists().where(alike, evaluations.c.fell).label("ever_fell"),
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
            change_rows(connection, task, active_version=number)
            if not connection.scalar(select(exists().where(is_version(task, number), ~_ERASED))):
                raise Conflict("task_changed", f"Version {number} has just been deleted or erased.")

    def delete(self, task: str, number: int) -> None:
        """The version, and whatever only it needed."""
        with self._engine.begin() as connection:
            if touch_task(connection, task).active_version == number:
                raise Conflict(
                    "version_active",
                    f"Version {number} is the one that serves. Activate another first, "
                    "or delete the task.",
                )
            if not connection.execute(delete(versions).where(is_version(task, number))).rowcount:
                raise unknown_version(task, number)
            using = select(jobs.c.id).where(jobs.c.task == task, jobs.c.version == number)
            unended = jobs.c.status.not_in(["succeeded", "failed", "cancelled"])
            if job := connection.scalar(using.where(unended)):
                raise Conflict(
                    "version_in_use",
                    f"Job {job} is using version {number}. Wait for it, or cancel it.",
                )
            delete_student(connection, task, number)
            set_pool(connection, task)
            free_unused(connection, task)
            samples = select(versions.c.sample).where(versions.c.task == task)
            forgotten = (evaluations.c.task == task) & evaluations.c.sample.not_in(samples)
            connection.execute(delete(evaluations).where(forgotten))
        scrub(self._engine)


_ERASED = versions.c.document.is_(None).label("erased")
