"""The model's numbers for a task's texts, by reading plan and exact hash."""

from collections.abc import Collection, Iterable, Mapping

from sqlalchemy import Connection, Engine, delete, select

from service.store.database import in_parts, upsert
from service.store.tables import pool_learners, readings, versions


def add_readings(connection: Connection, task: str, plan: str, values: Mapping[str, bytes]) -> None:
    """Write those that are not there now, whether they never were or have been freed meanwhile."""
    query = select(readings.c.exact_hash).where(readings.c.task == task, readings.c.plan == plan)
    stored = set(connection.scalars(query))
    missing = [
        {"exact_hash": text_hash, "numbers": numbers}
        for text_hash, numbers in values.items()
        if text_hash not in stored
    ]
    if missing:
        insert = upsert(connection.engine, readings).values(task=task, plan=plan)
        connection.execute(insert.on_conflict_do_nothing(), missing)


def stored_hashes(connection: Connection, task: str) -> set[str]:
    return set(connection.scalars(select(readings.c.exact_hash).where(readings.c.task == task)))


def delete_readings(connection: Connection, task: str, hashes: Iterable[str]) -> None:
    of_task = delete(readings).where(readings.c.task == task)
    for part in in_parts(hashes):
        connection.execute(of_task.where(readings.c.exact_hash.in_(part)))


def delete_unused_plans(connection: Connection, task: str) -> None:
    """Delete the readings of plans that neither a version nor the pool's learner reads by."""
    of_versions = select(versions.c.plan).where(versions.c.task == task)
    of_learner = select(pool_learners.c.plan).where(
        pool_learners.c.task == task, pool_learners.c.plan.is_not(None)
    )
    unused = readings.c.plan.not_in(of_versions.union(of_learner))
    connection.execute(delete(readings).where(readings.c.task == task, unused))


class ReadingStore:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    def find(self, task: str, plan: str, hashes: Collection[str]) -> dict[str, bytes]:
        query = select(*readings.c["exact_hash", "numbers"])
        query = query.where(readings.c.task == task, readings.c.plan == plan)
        found: dict[str, bytes] = {}
        with self._engine.connect() as connection:
            for part in in_parts(hashes):
                some = connection.execute(query.where(readings.c.exact_hash.in_(part)))
                found.update({row.exact_hash: row.numbers for row in some})
        return found
