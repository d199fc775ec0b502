"""What a pool's queue has learned, and which replica is learning more."""

from collections.abc import Iterable, Mapping
from datetime import UTC, datetime, timedelta
from typing import Any

from sqlalchemy import Connection, Engine, select

from service.store.cleanup import forget_readings
from service.store.database import upsert
from service.store.pool import get_pool
from service.store.readings import add_readings, delete_unused_plans
from service.store.tables import pool_learners
from service.store.tasks import TaskState, take_numbers


def _lock(connection: Connection, task: str) -> TaskState:
    return get_pool(connection, take_numbers(connection, task, 0)).task


def _set(connection: Connection, task: str, **changes: Any) -> None:
    insert = upsert(connection.engine, pool_learners).values(task=task, **changes)
    connection.execute(insert.on_conflict_do_update(index_elements=["task"], set_=changes))


def _get(connection: Connection, task: str, column: str) -> Any:
    return connection.scalar(select(pool_learners.c[column]).filter_by(task=task))


class LearnerStore:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    def get(self, task: str, column: str) -> Any:
        with self._engine.connect() as connection:
            return _get(connection, task, column)

    def save(
        self,
        then: TaskState,
        changes: Mapping[str, Any],
        plan: str | None = None,
        readings: Mapping[str, bytes] | None = None,
        unneeded: Iterable[str] = (),
    ) -> None:
        """Store `changes`, unless a row may have been erased since `then`: it must not come back.

        A new `saved_prompt` makes `plan` the learner's. `readings` are kept only while it is.
        """
        task = then.name
        with self._engine.begin() as connection:
            if _lock(connection, task).rows_revision != then.rows_revision:
                return
            before = _get(connection, task, "plan")
            current = plan if "saved_prompt" in changes else before
            _set(connection, task, plan=current, **changes)
            if plan and plan == current:
                add_readings(connection, task, plan, readings or {})
                forget_readings(connection, task, set(unneeded))
                if plan != before:
                    delete_unused_plans(connection, task)

    def claim(self, task: str, learner: str, duration: timedelta) -> bool:
        """Take the work for that long, unless another has it. Claim again to keep it."""
        now = datetime.now(UTC)
        with self._engine.begin() as connection:
            _lock(connection, task)
            is_anothers = _get(connection, task, "learner") not in {None, learner}
            if is_anothers and _get(connection, task, "busy_until") > now:
                return False
            _set(connection, task, learner=learner, busy_until=now + duration)
        return True

    def release(self, task: str, learner: str) -> None:
        own = pool_learners.update().filter_by(task=task, learner=learner)
        with self._engine.begin() as connection:
            connection.execute(own.values(learner=None))
