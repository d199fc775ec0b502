"""The rows that students are made of, as numbers, and the weights that were solved from them."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from sqlalchemy import Connection, Engine, Table, delete, exists, func, select

from service.store.database import upsert
from service.store.tables import (
    student_features,
    student_readings,
    student_rows,
    student_weights,
    tasks,
    versions,
)
from service.store.tasks import take_numbers

# Weights take megabytes, and each correction makes a version. Older ones are solved again if asked.
NEWEST_WEIGHTS_KEPT = 3
RECORDS_AT_ONCE = 2_000


@dataclass(frozen=True, slots=True)
class StudentRow:
    id: str
    normalised_hash: str
    # Empty for a row that the model has not read, whose numbers are in `student_features`; and for
    # another id of a text, by which it can be erased too.
    numbers: bytes = b""
    is_example: bool = False


@dataclass(frozen=True)
class NewStudent:
    rows: Sequence[StudentRow]
    # These two are by normalised hash. Versions that read alike share them.
    readings: Mapping[str, bytes]
    features: Mapping[str, bytes]
    weights: bytes


def add_student(
    connection: Connection, task: str, version: int, plan: str, student: NewStudent
) -> None:
    records = [
        {
            "number": number,
            "id": row.id,
            "normalised_hash": row.normalised_hash,
            "numbers": row.numbers,
            "is_example": row.is_example,
        }
        for number, row in enumerate(student.rows, start=1)
    ]
    connection.execute(student_rows.insert().values(task=task, version=version), records)
    _add_by_text(connection, student_readings, task, plan, student.readings)
    _add_by_text(connection, student_features, task, plan, student.features)
    _add_weights(connection, task, version, student.weights)


def _add_by_text(
    connection: Connection, table: Table, task: str, plan: str, packed: Mapping[str, bytes]
) -> None:
    records = [{"normalised_hash": text, "numbers": numbers} for text, numbers in packed.items()]
    insert = upsert(connection.engine, table).values(task=task, plan=plan).on_conflict_do_nothing()
    for start in range(0, len(records), RECORDS_AT_ONCE):
        connection.execute(insert, records[start : start + RECORDS_AT_ONCE])


def _add_weights(connection: Connection, task: str, version: int, weights: bytes) -> None:
    """Drop all others but the active version's and the newest."""
    insert = upsert(connection.engine, student_weights).on_conflict_do_nothing()
    connection.execute(insert.values(task=task, version=version, weights=weights))
    stored = connection.scalars(select(student_weights.c.version).filter_by(task=task))
    active = connection.scalar(select(tasks.c.active_version).filter_by(name=task))
    kept = {version, active or version, *sorted(stored)[-NEWEST_WEIGHTS_KEPT:]}
    of_task = delete(student_weights).filter_by(task=task)
    connection.execute(of_task.where(student_weights.c.version.not_in(kept)))


def delete_student(connection: Connection, task: str, version: int) -> None:
    """Delete its rows and weights, and what no other student needs of those rows."""
    for table in (student_rows, student_weights):
        connection.execute(delete(table).filter_by(task=task, version=version))
    students = select(student_rows.c.version).where(student_rows.c.task == task)
    plans = select(versions.c.plan).where(versions.c.task == task, versions.c.number.in_(students))
    for table in (student_readings, student_features):
        has_row = exists().where(
            student_rows.c.task == task, student_rows.c.normalised_hash == table.c.normalised_hash
        )
        of_task = delete(table).filter_by(task=task)
        connection.execute(of_task.where(table.c.plan.not_in(plans)))
        connection.execute(of_task.where(~has_row))


def student_texts(
    connection: Connection, task: str, name: str, version: int | None
) -> list[set[str]]:
    """For each student that has the id, the hashes of the texts that it names."""
    query = select(*student_rows.c["version", "normalised_hash"]).filter_by(task=task, id=name)
    if version:
        query = query.filter_by(version=version)
    found = defaultdict(set)
    for number, text_hash in connection.execute(query):
        found[number].add(text_hash)
    return list(found.values())


def erase_from_students(connection: Connection, task: str, texts: Collection[str]) -> None:
    """Weights that were solved from one of the texts go too."""
    learned = select(student_rows.c.version).filter_by(task=task)
    learned = learned.where(student_rows.c.normalised_hash.in_(texts))
    weights = delete(student_weights).filter_by(task=task)
    connection.execute(weights.where(student_weights.c.version.in_(learned)))
    for table in (student_rows, student_readings, student_features):
        of_task = delete(table).filter_by(task=task)
        connection.execute(of_task.where(table.c.normalised_hash.in_(texts)))


def _count(connection: Connection, task: str, version: int) -> int:
    query = select(func.count()).select_from(student_rows).filter_by(task=task, version=version)
    return connection.scalar(query) or 0


class StudentStore:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    def count(self, task: str, version: int) -> int:
        """Of its `rows`. It falls with every erasure that concerns the student."""
        with self._engine.connect() as connection:
            return _count(connection, task, version)

    def rows(self, task: str, version: int) -> list[StudentRow]:
        query = select(*student_rows.c["id", "normalised_hash", "numbers", "is_example"])
        query = query.filter_by(task=task, version=version).order_by(student_rows.c.number)
        with self._engine.connect() as connection:
            return [StudentRow(*row) for row in connection.execute(query)]

    def readings(self, task: str, plan: str) -> dict[str, bytes]:
        """By each row's normalised hash."""
        return self._by_text(student_readings, task, plan)

    def features(self, task: str, plan: str) -> dict[str, bytes]:
        """By each row's normalised hash."""
        return self._by_text(student_features, task, plan)

    def _by_text(self, table: Table, task: str, plan: str) -> dict[str, bytes]:
        query = select(*table.c["normalised_hash", "numbers"]).filter_by(task=task, plan=plan)
        with self._engine.connect() as connection:
            return {row.normalised_hash: row.numbers for row in connection.execute(query)}

    def weights(self, task: str, version: int) -> bytes | None:
        query = select(student_weights.c.weights).filter_by(task=task, version=version)
        with self._engine.connect() as connection:
            weights: bytes | None = connection.scalar(query)
        return weights

    def keep_weights(self, task: str, version: int, weights: bytes, count: int) -> None:
        """Store weights that were solved from `count` rows, unless one has been erased since."""
        with self._engine.begin() as connection:
            take_numbers(connection, task, 0)  # it takes the lock that an erasure needs
            if count and _count(connection, task, version) == count:
                _add_weights(connection, task, version, weights)
