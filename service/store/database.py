"""Opening and migrating the database."""

import getpass
import os
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from importlib.resources import files
from pathlib import Path
from typing import Any, TypeVar

from alembic import command
from alembic.config import Config
from filelock import FileLock
from sqlalchemy import URL, Engine, Table, create_engine, event, func, make_url, select
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.exc import InterfaceError, OperationalError
from sqlalchemy.exc import TimeoutError as PoolTimeout

DATABASE_OUTAGES = (OperationalError, InterfaceError, PoolTimeout)
MIGRATION_LOCK = 0x6C696E63
CONNECT_SECONDS = "5"
VALUES_PER_QUERY = 500

Value = TypeVar("Value")


def connect(address: str) -> Engine:
    url = make_url(address)
    if url.get_backend_name() != "sqlite":
        return create_engine(_completed(url), pool_pre_ping=True, hide_parameters=True)
    if url.database in {None, "", ":memory:"}:
        raise ValueError("SQLite needs a file, as in sqlite:///linc.db")
    Path(str(url.database)).parent.mkdir(parents=True, exist_ok=True)
    engine = create_engine(url, hide_parameters=True, connect_args={"timeout": 30})

    @event.listens_for(engine, "connect")
    def configure(connection: Any, _: Any) -> None:
        for pragma in ("journal_mode=WAL", "foreign_keys=ON", "secure_delete=ON"):
            connection.execute(f"PRAGMA {pragma}")

    return engine


def _completed(url: URL) -> URL:
    """With Postgres's own defaults spelled out, since the job engine reads only the URL."""
    user = url.username or url.query.get("user") or os.environ.get("PGUSER") or getpass.getuser()
    database = url.database or url.query.get("dbname") or os.environ.get("PGDATABASE") or user
    timeout = {"connect_timeout": os.environ.get("PGCONNECT_TIMEOUT") or CONNECT_SECONDS}
    return url.set(
        drivername="postgresql+psycopg", database=str(database), query={**timeout, **url.query}
    )


@contextmanager
def schema_lock(engine: Engine) -> Iterator[None]:
    """Lets one of several processes that start together change the schema."""
    if engine.dialect.name == "sqlite":
        with FileLock(f"{engine.url.database}.lock"):
            yield
    else:
        # No transaction may stay open meanwhile: CREATE INDEX CONCURRENTLY would wait for it.
        with engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
            while not connection.scalar(select(func.pg_try_advisory_lock(MIGRATION_LOCK))):
                time.sleep(0.1)
            try:
                yield
            finally:
                connection.execute(select(func.pg_advisory_unlock(MIGRATION_LOCK)))


def migrate(engine: Engine, revision: str = "head") -> None:
    """Upgrade the schema in one transaction, so that a process which is killed changes nothing."""
    config = Config()
    config.set_main_option("script_location", str(files("linc_migrations")).replace("%", "%%"))
    with schema_lock(engine), engine.begin() as connection:
        if engine.dialect.name == "sqlite":
            connection.exec_driver_sql("BEGIN")  # the driver would commit each CREATE by itself
        config.attributes["connection"] = connection
        command.upgrade(config, revision)


def upsert(engine: Engine, table: Table) -> postgresql.Insert | sqlite.Insert:
    """An INSERT that takes `on_conflict_do_*`."""
    return sqlite.insert(table) if engine.dialect.name == "sqlite" else postgresql.insert(table)


def in_parts(values: Iterable[Value]) -> Iterator[list[Value]]:
    """Lists that are short enough for an IN clause."""
    every = list(values)
    return (every[at : at + VALUES_PER_QUERY] for at in range(0, len(every), VALUES_PER_QUERY))


def scrub(engine: Engine) -> None:
    """Drop deleted text from SQLite's write-ahead log too."""
    if engine.dialect.name == "sqlite":
        with engine.connect() as connection:
            connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")


def ping(engine: Engine) -> None:
    with engine.connect() as connection:
        connection.execute(select(1))
