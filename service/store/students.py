"""The rows that students are made of, as numbers. A student keeps nothing else of a row."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from sqlalchemy import ColumnElement, Connection, Engine, delete, func, select

from service.store.tables import student_rows


@dataclass(frozen=True)
class StudentRow:
    id: str
    digest: str
    numbers: bytes


def _of_version(task: str, version: int) -> ColumnElement[bool]:
    return (student_rows.c.task == task) & (student_rows.c.version == version)


def add_student(
    connection: Connection, task: str, version: int, rows: Sequence[StudentRow]
) -> None:
    place = {"task": task, "version": version}
    if records := [vars(row) | place | {"number": n} for n, row in enumerate(rows, start=1)]:
        connection.execute(student_rows.insert(), records)


def delete_student(connection: Connection, task: str, version: int) -> None:
    connection.execute(delete(student_rows).where(_of_version(task, version)))


def student_digests(
    connection: Connection, task: str, name: str, version: int | None
) -> list[set[str]]:
    """For each student that has the id, the texts that it names."""
    within = _of_version(task, version) if version else student_rows.c.task == task
    query = select(*student_rows.c["version", "digest"]).where(within, student_rows.c.id == name)
    found = defaultdict(set)
    for number, digest in connection.execute(query):
        found[number].add(digest)
    return [*found.values()]


def erase_from_students(connection: Connection, task: str, digests: Collection[str]) -> None:
    these = (student_rows.c.task == task) & student_rows.c.digest.in_(digests)
    connection.execute(delete(student_rows).where(these))


class StudentStore:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    def count(self, task: str, version: int) -> int:
        query = select(func.count()).where(_of_version(task, version))
        with self._engine.connect() as connection:
            return connection.scalar(query) or 0

    def numbers(self, task: str, version: int) -> dict[str, bytes]:
        """By each row's digest."""
        query = select(*student_rows.c["digest", "numbers"]).where(_of_version(task, version))
        with self._engine.connect() as connection:
            found = connection.execute(query.order_by(student_rows.c.number))
            return {row.digest: row.numbers for row in found}
