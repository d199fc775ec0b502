"""A whole task out of one database and into another."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import groupby, islice
from typing import Any

from sqlalchemy import Connection, Engine, select

from service.errors import Conflict
from service.store.tables import tasks
from service.store.tasks import EXISTS, TASK_TABLES, change_rows, create_task, unknown_task

RECORDS_AT_ONCE = 200
VERSION_NUMBERS = {
    "tasks": ("active_version", "last_version"),
    "versions": ("number", "parent", "sample"),
    "student_rows": ("version",),
    "evaluations": ("version", "sample"),
}

Record = tuple[str, Mapping[Any, Any]]  # a table's name, and one of its rows


def read_task(engine: Engine, task: str) -> Iterator[Record]:
    """As it was at one moment."""
    with engine.connect() as connection:
        if engine.dialect.name == "sqlite":
            connection.exec_driver_sql("BEGIN")
        else:
            connection.execution_options(isolation_level="REPEATABLE READ")
        own = select(*tasks.c["active_version", "last_version"]).where(tasks.c.name == task, EXISTS)
        if (row := connection.execute(own).mappings().first()) is None:
            raise unknown_task(task)
        yield "tasks", row
        for table in TASK_TABLES:
            columns = [column for column in table.c if column.name not in {"task", "job_id"}]
            query = select(*columns).where(table.c.task == task).order_by(*table.primary_key)
            for row in connection.execute(query.execution_options(yield_per=20)).mappings():
                yield table.name, row


def write_task(engine: Engine, task: str, records: Iterable[Record]) -> None:
    """All or nothing. Numbers are never reused, so those of a deleted namesake are skipped."""
    tables = {table.name: table for table in TASK_TABLES}
    with engine.begin() as connection:
        create_task(connection, task)
        used = change_rows(connection, task).last_version
        _refuse_if_taken(connection, task)
        for name, group in groupby(records, key=lambda record: record[0]):
            rows = map(_renumbered(VERSION_NUMBERS.get(name, ()), used), group)
            while part := list(islice(rows, RECORDS_AT_ONCE)):
                if name == "tasks":
                    change_rows(connection, task, **part[0])
                else:
                    connection.execute(tables[name].insert().values(task=task), part)


def check_free(engine: Engine, task: str) -> None:
    with engine.connect() as connection:
        _refuse_if_taken(connection, task)


def _refuse_if_taken(connection: Connection, task: str) -> None:
    if connection.scalar(select(tasks.c.name).where(tasks.c.name == task, EXISTS)):
        raise Conflict(
            "task_exists", f"There is a task {task!r} already. Delete it, or choose another name."
        )


def _renumbered(columns: tuple[str, ...], by: int) -> Callable[[Record], dict[str, Any]]:
    def shift(record: Record) -> dict[str, Any]:
        row = record[1]
        return {**row, **{name: row[name] + by for name in columns if row[name] is not None}}

    return shift
