"""The rows that students are made of, as numbers. A student keeps nothing else of a row."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from sqlalchemy import Connection, Engine, delete, func, select

from service.store.tables import student_rows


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


def delete_student(connection: Connection, task: str, version: int) -> None:
    connection.execute(delete(student_rows).filter_by(task=task, version=version))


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
    of_task = delete(student_rows).filter_by(task=task)
    connection.execute(of_task.where(student_rows.c.normalised_hash.in_(texts)))


class StudentStore:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    def count(self, task: str, version: int) -> int:
        query = select(func.count()).select_from(student_rows).filter_by(task=task, version=version)
        with self._engine.connect() as connection:
            return connection.scalar(query.where(student_rows.c.numbers != b"")) or 0

    def numbers(self, task: str, version: int) -> dict[str, bytes]:
        """By each row's normalised hash."""
        query = select(*student_rows.c["normalised_hash", "numbers"])
        query = query.filter_by(task=task, version=version).order_by(student_rows.c.number)
        with self._engine.connect() as connection:
            return {text: numbers for text, numbers in connection.execute(query) if numbers}
