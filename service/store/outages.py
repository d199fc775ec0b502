"""Why the database is failing, in words for a caller and for the log."""

import errno
import logging
import time
from pathlib import Path
from tempfile import TemporaryFile

from sqlalchemy import Engine
from sqlalchemy.exc import ProgrammingError

from service.errors import Overloaded
from service.store.database import DATABASE_OUTAGES, READ_ONLY, error_code, ping

logger = logging.getLogger(__name__)
logger.addHandler(logging.NullHandler())  # a command prints the error itself

NO_SPACE = {errno.ENOSPC, errno.EDQUOT}
POSTGRES_DISK_FULL = "53100"
# By SQLSTATE, or by SQLite's name for the error.
CAUSES = {
    READ_ONLY: "is read-only, as some hosts make it when its disk is full",
    "53200": "is out of memory",
    "53300": "has no connection left. Raise its max_connections",
    "57014": "cancelled a statement. Check its statement_timeout",
    "SQLITE_BUSY": "is locked by a long write",
    "SQLITE_READONLY": "cannot be written to. Check the file's permissions",
}
# A full disk still takes small writes, which reuse pages. So the trial asks for new room.
TRIAL_KILOBYTES = 1024
POSTGRES_TRIAL = (
    "CREATE TEMPORARY TABLE trial ON COMMIT DROP AS "
    f"SELECT repeat('x', 1000) FROM generate_series(1, {TRIAL_KILOBYTES})"
)
SECONDS_BETWEEN_TRIALS = {"sqlite": 1.0, "postgresql": 30.0}  # while nothing has failed
SECONDS_BETWEEN_LOG_LINES = 10.0


def disk_full() -> Overloaded:
    return Overloaded(
        "disk_full", "The database's disk is full. Free some space, and the service goes on."
    )


class OutageWatch:
    """One replica's view of the database."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self.is_full = False  # until a trial finds room
        self._next_trial = float("-inf")
        self._logged_at: dict[str, float] = {}

    def explain(self, error: BaseException) -> Overloaded:
        """Log one of the `DATABASE_OUTAGES`, and return the error that a caller is shown."""
        code = error_code(error)
        self._next_trial = float("-inf")
        if self._shows_full_disk(error):
            self.is_full = True
            return self._logged(disk_full(), code)
        if code in CAUSES:
            detail = f"The database {CAUSES[code]}."
            return self._logged(Overloaded("database_unavailable", detail), code)
        if self.is_full:  # Postgres stops when it cannot write its own log
            return self._logged(disk_full(), code)
        detail = "The database cannot be reached. Try again shortly."
        return self._logged(Overloaded("database_unavailable", detail), code)

    def check(self) -> None:
        """Raise unless the database answers, and has room to grow. It blocks."""
        try:
            ping(self._engine)
            if self.is_full or time.monotonic() > self._next_trial:
                self.is_full = not self._has_room()
                pause = SECONDS_BETWEEN_TRIALS[self._engine.dialect.name]
                self._next_trial = time.monotonic() + pause
        except DATABASE_OUTAGES as error:
            raise self.explain(error) from error
        if self.is_full:
            raise self._logged(disk_full(), "ENOSPC")

    def _has_room(self) -> bool:
        try:
            if self._engine.dialect.name == "sqlite":
                with TemporaryFile(dir=Path(str(self._engine.url.database)).parent) as file:
                    file.write(bytes(1024 * TRIAL_KILOBYTES))
            else:
                with self._engine.connect() as connection:
                    connection.exec_driver_sql(POSTGRES_TRIAL)
        except OSError as error:
            return error.errno not in NO_SPACE
        except ProgrammingError:  # this user may not make temporary tables, so it cannot be told
            return True
        return True

    def _shows_full_disk(self, error: BaseException) -> bool:
        code = error_code(error)
        # SQLite gives an I/O error for a quota, and when it cannot grow its shared memory.
        if code.startswith(("SQLITE_IOERR", "SQLITE_CANTOPEN")):
            return not self._has_room()
        return code in {POSTGRES_DISK_FULL, "SQLITE_FULL"}

    def _logged(self, error: Overloaded, code: str) -> Overloaded:
        now = time.monotonic()
        if now - self._logged_at.get(code, float("-inf")) > SECONDS_BETWEEN_LOG_LINES:
            self._logged_at[code] = now
            logger.error(error.detail, extra={"code": error.code, "database_error": code})
        return error
