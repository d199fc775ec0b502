"""A task's versions, and which of them have served."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from pydantic import BaseModel
from sqlalchemy import Connection, Engine, RowMapping, delete, exists, select

from service.data.looks import Look
from service.data.record import Record
from service.errors import Conflict, NotFound
from service.store.cleanup import free_unused
from service.store.database import scrub
from service.store.jobs import JobStore
from service.store.looks import add_fit
from service.store.readings import add_readings
from service.store.record import append
from service.store.students import NewStudent, add_student, delete_student
from service.store.tables import activations, jobs, looks, tasks, versions
from service.store.tasks import TaskState, change_rows, take_numbers, task_deleted, touch_task

ERASED = versions.c.document.is_(None).label("erased")


class RowUse(BaseModel):
    """What a version's fit did with some of its rows, besides learning from them."""

    shown: list[int] = []  # the demonstrations' numbers, in the prompt's order
    chose_order: list[int] = []  # fingerprints of the rows whose labels chose that order
    left_out: list[int] = []  # the sample's rows that had those two jobs, and so have no outcome
    landmarks: list[int] = []  # new text is compared with these, to tell whether it is familiar


@dataclass(frozen=True)
class NewVersion:
    task: TaskState  # as it was when the fit began
    builds_on_record: bool  # so that it is void if the task's `rows_revision` has risen since
    columns: dict[str, Any]
    entries: Record
    look: Look | None  # its sample, unless an earlier fit had the same
    readings: Mapping[str, bytes]
    student: NewStudent | None
    held_back: bool  # it is clearly worse than the active version


class TaskChanged(Conflict):
    pass


def unknown_version(task: str, number: int) -> NotFound:
    return NotFound(
        "unknown_version",
        f"Task {task!r} has no version {number}. GET /tasks/{task} lists its versions.",
    )


def get_version(connection: Connection, task: str, number: int, *columns: str) -> RowMapping:
    """Those columns, and whether the version is `erased`."""
    query = select(*(versions.c[name] for name in columns), ERASED)
    query = query.where(versions.c.task == task, versions.c.number == number)
    row = connection.execute(query).mappings().first()
    if row is None:
        raise unknown_version(task, number)
    return row


def _activate(connection: Connection, task: str, version: int) -> None:
    change_rows(connection, task, active_version=version)
    number = take_numbers(connection, task, 1).last_number
    connection.execute(activations.insert().values(task=task, number=number, version=version))


class VersionStore:
    def __init__(self, engine: Engine, job_store: JobStore) -> None:
        self._engine = engine
        self._jobs = job_store

    def add(self, new: NewVersion, *, activate: bool, job_id: str | None) -> int:
        """Append the version's entries, write it under the next number, and end its job."""
        task = new.task.name
        with self._engine.begin() as connection:
            now = touch_task(connection, task, last_version=tasks.c.last_version + 1)
            number = now.last_version
            if now.deletions != new.task.deletions:
                raise task_deleted(task)
            if job_id:
                self._jobs.succeed(connection, job_id, version=number)
            if new.builds_on_record and now.rows_revision != new.task.rows_revision:
                raise TaskChanged(
                    "task_changed", "The task kept changing during the fit. Send the rows again."
                )
            append(connection, task, new.entries)
            add_readings(connection, task, new.columns["plan"], new.readings)
            own = {"number": number, "created_at": datetime.now(UTC), "job_id": job_id}
            connection.execute(versions.insert().values(task=task, **own, **new.columns))
            if new.student:
                add_student(connection, task, number, new.columns["plan"], new.student)
            if new.look is not None:
                add_fit(connection, task, number, new.look)
            if activate and not new.held_back:
                _activate(connection, task, number)
        return number

    def get(self, task: str, number: int, *columns: str) -> RowMapping:
        with self._engine.connect() as connection:
            return get_version(connection, task, number, *columns)

    def summaries(self, names: Sequence[str]) -> Sequence[RowMapping]:
        """Every version of these tasks. Without `ever_drifted`, none needs a closer look."""
        drifted = exists().where(looks.c.task == versions.c.task, looks.c.drifted)
        own = versions.c["task", "number", "parent", "created_at", "summary"]
        query = select(*own, ERASED, drifted.label("ever_drifted"), tasks.c.active_version)
        query = query.join(tasks).where(versions.c.task.in_(names)).order_by(versions.c.number)
        with self._engine.connect() as connection:
            return connection.execute(query).mappings().all()

    def activations(self, names: Sequence[str]) -> dict[str, list[int]]:
        """By task, the versions in the order in which they went live."""
        query = select(*activations.c["task", "version"]).where(activations.c.task.in_(names))
        found = defaultdict(list)
        with self._engine.connect() as connection:
            for task, version in connection.execute(query.order_by(activations.c.number)):
                found[task].append(version)
        return found

    def activate(self, task: str, number: int) -> None:
        with self._engine.begin() as connection:
            _activate(connection, task, number)
            if get_version(connection, task, number)["erased"]:
                raise Conflict("task_changed", f"Version {number} has just been erased.")

    def delete(self, task: str, number: int) -> None:
        """Delete the version, and whatever only it needed."""
        with self._engine.begin() as connection:
            state = touch_task(connection, task)
            if state.active_version == number:
                raise Conflict(
                    "version_active",
                    f"Version {number} is the one that serves. Activate another first, "
                    "or delete the task.",
                )
            this = delete(versions).filter_by(task=task, number=number)
            if not connection.execute(this).rowcount:
                raise unknown_version(task, number)
            using = select(jobs.c.id).filter_by(task=task, version=number)
            unended = jobs.c.status.not_in(["succeeded", "failed", "cancelled"])
            if job := connection.scalar(using.where(unended)):
                raise Conflict(
                    "version_in_use",
                    f"Job {job} is using version {number}. Wait for it, or cancel it.",
                )
            delete_student(connection, task, number)
            free_unused(connection, state)
        scrub(self._engine)
