"""Opening and migrating the database."""

import getpass
import os
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from importlib.resources import files
from pathlib import Path
from typing import Any, TypeVar
from weakref import WeakSet

from alembic import command
from alembic.config import Config
from filelock import FileLock
from sqlalchemy import URL, Engine, Table, create_engine, event, func, make_url, select
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.engine import ExceptionContext
from sqlalchemy.exc import InterfaceError, OperationalError
from sqlalchemy.exc import TimeoutError as PoolTimeout

from service.errors import TooLarge

DATABASE_OUTAGES = (OperationalError, InterfaceError, PoolTimeout)
MIGRATION_LOCK = 0x6C696E63
CONNECT_SECONDS = "5"
VALUES_PER_QUERY = 500
PROGRAM_LIMIT_CLASS, READ_ONLY = "54", "25006"  # of Postgres's SQLSTATEs
BUSY_SECONDS = 30
# Every writer waits while a scrub does, so it waits briefly and tries again.
SCRUB_WAIT_SECONDS, SCRUB_SECONDS = 0.1, 2.0

Value = TypeVar("Value")

_unscrubbed: WeakSet[Engine] = WeakSet()


def connect(address: str) -> Engine:
    url = make_url(address)
    if url.get_backend_name() != "sqlite":
        engine = create_engine(_completed(url), pool_pre_ping=True, hide_parameters=True)
        event.listen(engine, "handle_error", _sort_out_outages)
        return engine
    if url.database in {None, "", ":memory:"}:
        raise ValueError("SQLite needs a file, as in sqlite:///linc.db")
    Path(str(url.database)).parent.mkdir(parents=True, exist_ok=True)
    engine = create_engine(url, hide_parameters=True, connect_args={"timeout": BUSY_SECONDS})

    @event.listens_for(engine, "connect")
    def configure(connection: Any, _: Any) -> None:
        for pragma in ("journal_mode=WAL", "foreign_keys=ON", "secure_delete=ON"):
            connection.execute(f"PRAGMA {pragma}")

    return engine


def error_code(error: BaseException) -> str:
    """Postgres's SQLSTATE, SQLite's name for the error, or else its type. Never a user's text."""
    cause = getattr(error, "orig", None) or error
    code = getattr(cause, "sqlstate", None) or getattr(cause, "sqlite_errorname", None)
    return code or type(cause).__name__


def _sort_out_outages(context: ExceptionContext) -> None:
    """Unlike the driver, count as an outage what waiting may mend, and nothing else."""
    code = error_code(context.original_exception)
    if code == READ_ONLY:
        raise OperationalError(context.statement, None, context.original_exception)
    if code.startswith(PROGRAM_LIMIT_CLASS):
        raise TooLarge(
            "database_limit",
            f"This is past one of Postgres's own limits (SQLSTATE {code}). Send less at a time.",
        ) from None


def connect_for_jobs(engine: Engine) -> Engine | None:
    """The job engine's own way into a SQLite file. For Postgres it makes one itself.

    There it waits out a full disk. On SQLite it would drop the job in hand, unless it is shown
    an error that it waits out.
    """
    if engine.dialect.name != "sqlite":
        return None
    own = connect(engine.url.render_as_string())

    @event.listens_for(own, "connect")
    def lock_at_once(connection: Any, _: Any) -> None:
        connection.isolation_level = "IMMEDIATE"

    @event.listens_for(own, "handle_error")
    def wait_for_room(context: ExceptionContext) -> None:
        code = error_code(context.original_exception)
        if code.startswith(("SQLITE_FULL", "SQLITE_IOERR")):
            raise PoolTimeout(f"the disk is full or failing ({code})")

    return own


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
    """Drop deleted text from SQLite's write-ahead log too.

    A long reader, such as an export, keeps the log. It is then left to `finish_scrub`.
    """
    if engine.dialect.name == "sqlite":
        deadline = time.monotonic() + SCRUB_SECONDS
        with suppress(*DATABASE_OUTAGES):
            while not _truncate_log(engine) and time.monotonic() < deadline:
                time.sleep(SCRUB_WAIT_SECONDS)


def finish_scrub(engine: Engine) -> None:
    if engine in _unscrubbed:
        _truncate_log(engine)


def _truncate_log(engine: Engine) -> bool:
    _unscrubbed.discard(engine)  # first, so that a deletion from now on marks it again
    is_done = False
    try:
        with engine.connect() as connection:
            run = connection.exec_driver_sql
            run(f"PRAGMA busy_timeout={round(1000 * SCRUB_WAIT_SECONDS)}")
            try:
                is_done = not run("PRAGMA wal_checkpoint(TRUNCATE)").one().busy
            finally:
                run(f"PRAGMA busy_timeout={1000 * BUSY_SECONDS}")
    finally:
        if not is_done:
            _unscrubbed.add(engine)
    return is_done


def ping(engine: Engine) -> None:
    with engine.connect() as connection:
        connection.execute(select(1))
