"""The looks that a task has had: fits on a new sample, and tests on fresh rows."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

import numpy as np
from sqlalchemy import Connection, Engine, RowMapping, select

from service.data.looks import Look
from service.store.jobs import JobStore
from service.store.tables import looks
from service.store.tasks import TaskState, take_numbers, task_deleted, touch_task


def _add_look(connection: Connection, task: str, version: int, **values: Any) -> None:
    number = take_numbers(connection, task, 1).last_number
    own = {"task": task, "number": number, "version": version, "created_at": datetime.now(UTC)}
    connection.execute(looks.insert().values(**own, **values))


def add_fit(connection: Connection, task: str, version: int, sample: Look) -> None:
    packed = np.array(sorted(sample), dtype="<i8").tobytes()
    _add_look(connection, task, version, sample=packed, task_wide=False, drifted=False)


class LookStore:
    def __init__(self, engine: Engine, job_store: JobStore) -> None:
        self._engine = engine
        self._jobs = job_store

    def add_test(
        self, task: TaskState, version: int, job_id: str | None, result: Any, **values: Any
    ) -> None:
        """Write a test's `values`, and end the job that made it with `result`."""
        with self._engine.begin() as connection:
            if touch_task(connection, task.name).deletions != task.deletions:
                raise task_deleted(task.name)
            if job_id:
                self._jobs.succeed(connection, job_id, version=version, result=result)
            _add_look(connection, task.name, version, **values)

    def fits(self, task: str) -> list[Look]:
        """Oldest first."""
        query = select(looks.c.sample).where(looks.c.task == task, looks.c.sample.is_not(None))
        with self._engine.connect() as connection:
            found = connection.scalars(query.order_by(looks.c.number))
            return [frozenset(np.frombuffer(packed, "<i8").tolist()) for packed in found]

    def tests(self, task: str, *, after: int = 0, limit: int | None = None) -> Sequence[RowMapping]:
        """The latest `limit` of those after that number, oldest first."""
        query = select(looks).where(looks.c.task == task, looks.c.number > after)
        query = query.where(looks.c.outcomes.is_not(None)).order_by(looks.c.number.desc())
        with self._engine.connect() as connection:
            return connection.execute(query.limit(limit)).mappings().all()[::-1]
