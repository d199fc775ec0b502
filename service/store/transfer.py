"""A whole task out of one database and into another."""

import base64
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from datetime import datetime
from itertools import groupby, islice
from pathlib import Path
from typing import Any

from sqlalchemy import JSON, Connection, DateTime, Engine, LargeBinary, MetaData, Table, select
from sqlalchemy.exc import StatementError

from service.errors import Conflict
from service.store.database import connect, migrate
from service.store.tables import Json, tasks
from service.store.tasks import EXISTS, TASK_TABLES, change_rows, create_task, unknown_task

RECORDS_AT_ONCE = 200
TASK_COLUMNS = ("active_version", "last_version", "last_number", "secret", "target_precision")
NOT_EXPORTED = {"task", "job_id", "key_id"}
VERSION_NUMBERS = {
    "tasks": ("active_version", "last_version"),
    "versions": ("number", "parent"),
    "student_rows": ("version",),
    "looks": ("version",),
    "audit_answers": ("version",),
    "activations": ("version",),
}

TableRow = tuple[str, Mapping[Any, Any]]  # a table's name, and one of its rows


def read_task(engine: Engine, task: str) -> Iterator[TableRow]:
    """Every row of the task in every table, as it was at one moment."""
    with engine.connect() as connection:
        if engine.dialect.name == "sqlite":
            connection.exec_driver_sql("BEGIN")
        else:
            connection.execution_options(isolation_level="REPEATABLE READ")
        own = select(*tasks.c[TASK_COLUMNS]).where(tasks.c.name == task, EXISTS)
        if (row := connection.execute(own).mappings().first()) is None:
            raise unknown_task(task)
        yield "tasks", row
        for table in TASK_TABLES:
            columns = [column for column in table.c if column.name not in NOT_EXPORTED]
            query = select(*columns).where(table.c.task == task).order_by(*table.primary_key)
            for row in connection.execute(query.execution_options(yield_per=20)).mappings():
                yield table.name, row


def write_task(engine: Engine, task: str, records: Iterable[TableRow]) -> None:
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


def _renumbered(columns: tuple[str, ...], by: int) -> Callable[[TableRow], dict[str, Any]]:
    """A function that adds `by` to a row's version numbers."""

    def shift(record: TableRow) -> dict[str, Any]:
        row = dict(record[1])
        row |= {name: row[name] + by for name in columns if row[name] is not None}
        if scope := row.get("scope"):
            row["scope"] = scope | {"ancestors": [number + by for number in scope["ancestors"]]}
        return row

    return shift


@contextmanager
def upgraded(folder: Path, revision: str, records: Iterable[TableRow]) -> Iterator[Engine]:
    """A scratch database that holds an earlier format's task as "task", after the migrations.

    So exported files and databases are converted by the same code. `records` are plain JSON.
    """
    engine = connect(f"sqlite:///{folder}/upgrade.db")
    try:
        migrate(engine, revision)
        schema = MetaData()
        schema.reflect(engine)
        for table in schema.tables.values():
            for column in table.c:
                if isinstance(column.type, JSON):
                    column.type = Json
        with engine.begin() as connection:
            for name, group in groupby(records, key=lambda record: record[0]):
                table = schema.tables[name]
                own = {"name": "task", "revision": 0} if name == "tasks" else {"task": "task"}
                while part := list(islice(group, RECORDS_AT_ONCE)):
                    connection.execute(table.insert(), [_decoded(table, x) | own for _, x in part])
        migrate(engine)
        yield engine
    except StatementError as error:
        raise ValueError("the records do not fit their tables") from error
    finally:
        engine.dispose()


def _decoded(table: Table, row: Mapping[str, Any]) -> dict[str, Any]:
    values = dict(row)
    for name, value in row.items():
        if value is not None and isinstance(table.c[name].type, DateTime):
            values[name] = datetime.fromisoformat(value)
        elif isinstance(table.c[name].type, LargeBinary):
            values[name] = base64.urlsafe_b64decode(value)
    return values
