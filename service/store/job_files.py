"""The files that batches were made from, where the sender asked to keep them."""

from itertools import count
from pathlib import Path
from typing import Any

from sqlalchemy import Column, Engine, ForeignKey, Integer, LargeBinary, Table, delete, select

from service.errors import NotFound
from service.store.database import scrub, upsert
from service.store.tables import Json, jobs, metadata

PART_BYTES = 4 * 1024 * 1024

# They go when their job does: at its expiry, or with its task.
job_files = Table(
    "job_files",
    metadata,
    Column("job_id", ForeignKey("jobs.id", ondelete="CASCADE"), primary_key=True),
    Column("part", Integer, primary_key=True),
    Column("content", LargeBinary, nullable=False),
    Column("reading", Json),  # on an empty last part, which says that the file is whole
)


def _no_file() -> NotFound:
    return NotFound(
        "no_kept_file", "This job has no file. A batch keeps one when sent with `?keep_file=true`."
    )


class JobFileStore:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    def add(self, job_id: str, path: Path, reading: dict[str, Any]) -> None:
        """Each part is a transaction, so that other writers get their turn. Twice is harmless."""
        with path.open("rb") as file:
            for part in count():
                content = file.read(PART_BYTES)
                row = {"part": part, "content": content, "reading": None if content else reading}
                insert = upsert(self._engine, job_files).values(job_id=job_id, **row)
                with self._engine.begin() as connection:
                    connection.execute(insert.on_conflict_do_nothing())
                if not content:
                    return

    def restore(self, job_id: str, path: Path) -> dict[str, Any]:
        """Writes the file to `path`, and returns how to read it."""
        query = select(job_files).where(job_files.c.job_id == job_id)
        with self._engine.connect() as connection, path.open("wb") as file:
            for part in count():
                row = connection.execute(query.where(job_files.c.part == part)).first()
                if row is None:
                    break
                if row.reading:
                    return dict(row.reading)
                file.write(row.content)
        raise _no_file()

    def jobs_with_files(self, task: str) -> list[str]:
        query = select(job_files.c.job_id).distinct().join(jobs).where(jobs.c.task == task)
        with self._engine.connect() as connection:
            return list(connection.scalars(query))

    def delete(self, job_id: str) -> None:
        with self._engine.begin() as connection:
            statement = delete(job_files).where(job_files.c.job_id == job_id)
            if not connection.execute(statement).rowcount:
                raise _no_file()
        scrub(self._engine)
