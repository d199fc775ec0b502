"""The rows that students are made of, as numbers. A student keeps nothing else of a row."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from sqlalchemy import Connection, Engine, delete, func, select

from service.store.database import upsert
from service.store.tables import student_readings, student_rows, versions


@dataclass(frozen=True)
class StudentRow:
    id: str
    normalised_hash: str
    numbers: bytes = b""  # empty for a further id of a text, by which it can be erased too


def add_student(
    connection: Connection, task: str, version: int, rows: Sequence[StudentRow]
) -> None:
    records = [vars(row) | {"number": number} for number, row in enumerate(rows, start=1)]
    if records:
        connection.execute(student_rows.insert().values(task=task, version=version), records)


def add_student_readings(
    connection: Connection, task: str, plan: str, packed: Mapping[str, bytes]
) -> None:
    """`packed` is by normalised hash. Versions that read alike share them."""
    records = [{"normalised_hash": text, "numbers": numbers} for text, numbers in packed.items()]
    if records:
        insert = upsert(connection.engine, student_readings).values(task=task, plan=plan)
        connection.execute(insert.on_conflict_do_nothing(), records)


def delete_student(connection: Connection, task: str, version: int) -> None:
    """Delete its rows, and the readings that no other student has a row for."""
    connection.execute(delete(student_rows).filter_by(task=task, version=version))
    texts = select(student_rows.c.normalised_hash).where(student_rows.c.task == task)
    students = select(student_rows.c.version).where(student_rows.c.task == task)
    plans = select(versions.c.plan).where(versions.c.task == task, versions.c.number.in_(students))
    unused = student_readings.c.normalised_hash.not_in(texts) | student_readings.c.plan.not_in(
        plans
    )
    connection.execute(delete(student_readings).where(student_readings.c.task == task, unused))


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
    for table in (student_rows, student_readings):
        of_task = delete(table).filter_by(task=task)
        connection.execute(of_task.where(table.c.normalised_hash.in_(texts)))


class StudentStore:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    def count(self, task: str, version: int) -> int:
        query = select(func.count()).select_from(student_rows).filter_by(task=task, version=version)
        with self._engine.connect() as connection:
            return connection.scalar(query.where(student_rows.c.numbers != b"")) or 0

    def rows(self, task: str, version: int) -> list[StudentRow]:
        query = select(*student_rows.c["id", "normalised_hash", "numbers"])
        query = query.filter_by(task=task, version=version).order_by(student_rows.c.number)
        with self._engine.connect() as connection:
            return [StudentRow(*row) for row in connection.execute(query)]

    def numbers(self, task: str, version: int) -> dict[str, bytes]:
        """By each row's normalised hash."""
        return {row.normalised_hash: row.numbers for row in self.rows(task, version) if row.numbers}

    def readings(self, task: str, plan: str) -> dict[str, bytes]:
        """By each row's normalised hash."""
        query = select(*student_readings.c["normalised_hash", "numbers"])
        with self._engine.connect() as connection:
            found = connection.execute(query.filter_by(task=task, plan=plan))
            return {row.normalised_hash: row.numbers for row in found}
