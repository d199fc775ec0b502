"""Jobs as users see them, a batch's chunks, and the workers' heartbeats."""

from collections.abc import Callable, Mapping, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any

from sqlalchemy import ColumnElement, Connection, Engine, RowMapping, delete, func, select, tuple_
from sqlalchemy.exc import IntegrityError

from service.errors import Conflict, NotFound
from service.store.database import upsert
from service.store.tables import UtcDateTime, chunks, jobs, workers

# A job is hidden while its rows arrive, and expires if they never all do.
RECEIVING = "receiving"
RECEIVING_TIME = timedelta(days=1)
UNFINISHED = jobs.c.status.in_(["queued", "running"])
SHOWN_COLUMNS = [column for column in jobs.c if column.name != "request"]


def job_cancelled() -> Conflict:
    return Conflict("job_cancelled", "The job was cancelled.")


def _visible() -> ColumnElement[bool]:
    unexpired = jobs.c.expires_at.is_(None) | (jobs.c.expires_at > datetime.now(UTC))
    return (jobs.c.status != RECEIVING) & unexpired


def unknown_job(job_id: str) -> NotFound:
    return NotFound("unknown_job", f"There is no job {job_id!r}. It may have expired.")


def delete_shares_by_column(connection: Connection, task: str) -> None:
    """Such a job holds cells of the pool: as the names of its groups, or in a message."""
    counts = select(*jobs.c["id", "request", "result", "error"]).filter_by(task=task, kind="shares")
    for job_id, request, result, error in connection.execute(counts).all():
        if error or (request or result or {}).get("by") is not None:
            connection.execute(delete(jobs).where(jobs.c.id == job_id))


class JobStore:
    def __init__(self, engine: Engine, retention: timedelta) -> None:
        self._engine = engine
        self._retention = retention

    def _rows(self, query: Any) -> Sequence[RowMapping]:
        with self._engine.connect() as connection:
            return connection.execute(query).mappings().all()

    def _write(self, statement: Any) -> int:
        with self._engine.begin() as connection:
            return int(connection.execute(statement).rowcount)

    def create(self, **columns: Any) -> None:
        now = datetime.now(UTC)
        fresh = {"status": RECEIVING, "done": 0, "total": 0, "expires_at": now + RECEIVING_TIME}
        self._write(jobs.insert().values(created_at=now, **fresh, **columns))

    def publish(self, job_id: str, total: int, key: str | None) -> bool:
        """Queue the job. False if another has taken the idempotency key."""
        queued = {"status": "queued", "total": total, "idempotency_key": key, "expires_at": None}
        try:
            self._write(jobs.update().where(jobs.c.id == job_id).values(queued))
        except IntegrityError:
            return False
        return True

    def discard(self, job_id: str) -> None:
        self._write(delete(jobs).where(jobs.c.id == job_id))

    def get(self, job_id: str, *, with_request: bool = False) -> RowMapping:
        columns = list(jobs.c) if with_request else SHOWN_COLUMNS
        for row in self._rows(select(*columns).where(jobs.c.id == job_id, _visible())):
            return row
        raise unknown_job(job_id)

    def with_key(self, key: str) -> RowMapping | None:
        holds_key = jobs.c.idempotency_key == key
        self._write(delete(jobs).where(holds_key, ~_visible()))
        return next(iter(self._rows(select(*SHOWN_COLUMNS).where(holds_key))), None)

    def newest(
        self, before: str | None, limit: int, among: Mapping[str, Sequence[str]]
    ) -> Sequence[RowMapping]:
        """`among` gives the values that some columns may have."""
        wanted = [jobs.c[column].in_(values) for column, values in among.items()]
        query = select(*SHOWN_COLUMNS).where(_visible(), *wanted)
        if before:
            other = jobs.alias()
            start = select(other.c.created_at).where(other.c.id == before).scalar_subquery()
            query = query.where(tuple_(jobs.c.created_at, jobs.c.id) < tuple_(start, before))
        return self._rows(query.order_by(jobs.c.created_at.desc(), jobs.c.id.desc()).limit(limit))

    def unfinished(self) -> Sequence[RowMapping]:
        return self._rows(select(*jobs.c["id", "kind", "status", "paused_by"]).where(UNFINISHED))

    def update(self, job_id: str, **changes: Any) -> bool:
        """False if the job has ended meanwhile."""
        return self._write(jobs.update().where(jobs.c.id == job_id, UNFINISHED).values(changes)) > 0

    def change_terms(
        self, job_id: str, change: Callable[[dict[str, Any]], dict[str, Any]]
    ) -> dict[str, Any]:
        """Change them under the job's lock, and return them."""
        this = jobs.update().where(jobs.c.id == job_id)
        with self._engine.begin() as connection:
            terms = connection.scalar(this.values(done=jobs.c.done).returning(jobs.c.terms))
            if terms is None:
                raise unknown_job(job_id)
            changed = change(terms)
            connection.execute(this.values(terms=changed))
        return changed

    def end(self, job_id: str, status: str, **changes: Any) -> None:
        with self._engine.begin() as connection:
            self._end(connection, job_id, status, **changes)

    def succeed(self, connection: Connection, job_id: str, **changes: Any) -> None:
        """In the transaction that writes the job's result, so that a cancelled job writes none."""
        if not self._end(connection, job_id, "succeeded", **changes):
            raise job_cancelled()

    def _end(self, connection: Connection, job_id: str, status: str, **changes: Any) -> bool:
        changes |= {"request": None, "paused_by": None}
        changes |= {"status": status, "expires_at": datetime.now(UTC) + self._retention}
        if status == "succeeded":
            changes["done"] = jobs.c.total
        else:
            changes["idempotency_key"] = None  # so that a retry runs again
        statement = jobs.update().where(jobs.c.id == job_id, UNFINISHED).values(changes)
        if not connection.execute(statement).rowcount:
            return False
        unscored = (chunks.c.job_id == job_id) & chunks.c.results.is_(None)
        connection.execute(delete(chunks).where(unscored))
        return True

    def delete_expired(self) -> None:
        self._write(delete(jobs).where(jobs.c.expires_at < datetime.now(UTC)))

    def add_chunk(self, job_id: str, first_index: int, inputs: str) -> None:
        self._write(chunks.insert().values(job_id=job_id, first_index=first_index, inputs=inputs))

    def chunk_starts(self, job_id: str) -> list[int]:
        query = select(chunks.c.first_index).where(chunks.c.job_id == job_id)
        return [row["first_index"] for row in self._rows(query.order_by(chunks.c.first_index))]

    def chunk(self, job_id: str, index: int) -> RowMapping | None:
        """The last chunk that starts at or before row `index`."""
        query = select(chunks).where(chunks.c.job_id == job_id, chunks.c.first_index <= index)
        return next(iter(self._rows(query.order_by(chunks.c.first_index.desc()).limit(1))), None)

    def requests(self, task: str) -> list[tuple[str, Any]]:
        """The id and the request of each of the task's unfinished jobs."""
        query = select(*jobs.c["id", "request"]).where(jobs.c.task == task, UNFINISHED)
        return [(row["id"], row["request"]) for row in self._rows(query)]

    def waiting_chunks(self, task: str) -> list[tuple[str, int]]:
        """The job and the first index of each chunk that still has its inputs."""
        query = select(*chunks.c["job_id", "first_index"]).join(jobs)
        query = query.where(jobs.c.task == task, chunks.c.inputs.is_not(None))
        return [(row["job_id"], row["first_index"]) for row in self._rows(query)]

    def change_inputs(self, job_id: str, first_index: int, change: Callable[[str], str]) -> None:
        """Unless the chunk has been scored. If its inputs change meanwhile, it starts again."""
        this = (chunks.c.job_id == job_id) & (chunks.c.first_index == first_index)
        query = select(chunks.c.inputs).where(this, chunks.c.inputs.is_not(None))
        while found := self._rows(query):
            before = found[0]["inputs"]
            after = change(before)
            update = chunks.update().where(this, chunks.c.inputs == before).values(inputs=after)
            if after == before or self._write(update):
                return

    def complete_chunk(self, job_id: str, first_index: int, results: str, rows: int) -> None:
        """Counts a chunk once, however often it is scored. The last one ends the job."""
        this = (chunks.c.job_id == job_id) & (chunks.c.first_index == first_index)
        with self._engine.begin() as connection:
            counted = connection.execute(
                jobs.update()
                .where(jobs.c.id == job_id, UNFINISHED)
                .values(done=jobs.c.done + rows, paused_by=None)
                .returning(jobs.c.done, jobs.c.total)
            ).first()
            write = chunks.update().where(this, chunks.c.results.is_(None))
            if (
                not counted
                or not connection.execute(write.values(results=results, inputs=None)).rowcount
            ):
                connection.rollback()
            elif counted.done == counted.total:
                self._end(connection, job_id, "succeeded")

    def heartbeat(self, worker: str, timeout: timedelta) -> list[str]:
        """Note that `worker` is alive, and return those that are not. On the database's clock."""
        with self._engine.begin() as connection:
            now = connection.execute(select(func.current_timestamp(type_=UtcDateTime))).scalar_one()
            beat = upsert(self._engine, workers).values(id=worker, seen_at=now)
            connection.execute(
                beat.on_conflict_do_update(index_elements=["id"], set_={"seen_at": now})
            )
            return list(
                connection.scalars(select(workers.c.id).where(workers.c.seen_at < now - timeout))
            )

    def sign_off(self, worker: str) -> None:
        """Let the other workers take over at once."""
        long_ago = datetime.fromtimestamp(0, UTC)
        self._write(workers.update().where(workers.c.id == worker).values(seen_at=long_ago))

    def forget_workers(self, gone: Sequence[str]) -> None:
        self._write(delete(workers).where(workers.c.id.in_(gone)))
