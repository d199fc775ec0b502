"""The schema. A change here needs a migration in `migrations/versions`."""

from datetime import UTC, datetime

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    DateTime,
    Dialect,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    String,
    Table,
    Text,
    TypeDecorator,
)


class UtcDateTime(TypeDecorator[datetime]):
    """SQLite forgets the time zone; every time that we store is in UTC."""

    impl = DateTime(timezone=True)
    cache_ok = True

    def process_result_value(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        if value is None:
            return None
        return value.astimezone(UTC) if value.tzinfo else value.replace(tzinfo=UTC)


Json = JSON(none_as_null=True)
metadata = MetaData()

# A deleted task keeps its row here, so that its version numbers are never used again.
tasks = Table(
    "tasks",
    metadata,
    Column("name", String(64), primary_key=True),
    Column("last_version", Integer, nullable=False),
    Column("active_version", Integer),
    Column("revision", Integer, nullable=False),  # rises with every change, for caches to watch
    # Rises when the rows to build on change, so that a fit made meanwhile starts again.
    Column("rows_revision", Integer, nullable=False, server_default="0"),
    Column("deletions", Integer, nullable=False, server_default="0"),
)


def _task() -> Column[str]:
    return Column("task", ForeignKey("tasks.name"), primary_key=True)


# Each text once, however many versions and ids it has.
rows = Table(
    "rows",
    metadata,
    _task(),
    Column("hash", String(32), primary_key=True),  # of the exact fields
    Column("digest", String(32), nullable=False),  # equal for repeats in another case or spacing
    Column("fields", Json, nullable=False),
)

# Somebody gave a text these labels. Only erasure changes an event: it clears `id` and `hash`.
label_events = Table(
    "label_events",
    metadata,
    _task(),
    Column("number", Integer, primary_key=True),
    Column("origin", Integer, nullable=False),  # the first event of those that correct each other
    Column("id", Text),
    Column("hash", String(32)),
    Column("labels", Json, nullable=False),
    Column("random", Boolean, nullable=False),  # the row came by chance, not by someone's choice
    Column("created_at", UtcDateTime, nullable=False),
)

readings = Table(
    "readings",
    metadata,
    _task(),
    Column("plan", String(32), primary_key=True),  # shared by versions that read alike
    Column("hash", String(32), primary_key=True),
    Column("numbers", LargeBinary, nullable=False),
)

versions = Table(
    "versions",
    metadata,
    _task(),
    Column("number", Integer, primary_key=True),
    Column("parent", Integer),
    Column("created_at", UtcDateTime, nullable=False),
    Column("job_id", String(32), unique=True),
    Column("settings", Json, nullable=False),
    Column("summary", Json, nullable=False),
    Column("document", Text),  # null once a row that its prompt shows has been erased
    Column("evidence", Text),  # outcomes of its scored rows, which outlast any erasure
    Column("members", Json),  # its label events, and the part that each plays
    Column("plan", String(32)),
    Column("sample", Integer),  # the first version whose estimate rested on the same sample
)

# What a version's student is made of: numbers for each row that it learned from, and no text.
student_rows = Table(
    "student_rows",
    metadata,
    _task(),
    Column("version", Integer, primary_key=True),
    Column("number", Integer, primary_key=True),
    Column("id", Text, nullable=False),
    Column("digest", String(32), nullable=False),
    Column("numbers", LargeBinary, nullable=False),
)

# They outlast their version, so that deleting it does not hide a drift.
evaluations = Table(
    "evaluations",
    metadata,
    _task(),
    Column("number", Integer, primary_key=True),
    Column("version", Integer, nullable=False),
    Column("sample", Integer, nullable=False),
    Column("created_at", UtcDateTime, nullable=False),
    Column("fell", Boolean, nullable=False),  # clearly below the version's estimate
    Column("evidence", Text, nullable=False),
)

# Every change to a pool's rows or answers locks this row first.
pools = Table(
    "pools",
    metadata,
    _task(),
    Column("fields", Json, nullable=False),  # the names of those that its rows have
    Column("columns", Json, nullable=False),  # the user's own, in order
    # These two wait for the next fit, which hands them to its version.
    Column("settings", Json, nullable=False),
    Column("demonstrations", Json),
    Column("size", Integer, nullable=False),
    Column("last_number", Integer, nullable=False),
    Column("changes", Integer, nullable=False),  # counts answers and their undoing
    Column("looks", Json, nullable=False),  # how many rows each fit has scored
    Column("hunted", Text),  # the queue's last `positive_label`
)

pool_rows = Table(
    "pool_rows",
    metadata,
    _task(),
    Column("number", Integer, primary_key=True),
    Column("id", Text, nullable=False),
    Column("digest", String(32), nullable=False),
    Column("rank", BigInteger, nullable=False),  # its place in the random order
    Column("fields", Json, nullable=False),
    Column("cells", Json),  # by column; null where they are just the fields
    Column("words", Text, nullable=False),  # for searching: databases fold case differently
    Index("pool_rows_by_id", "task", "id", unique=True),
    Index("pool_rows_by_rank", "task", "rank"),
)

# For the rows that have been served or answered.
pool_marks = Table(
    "pool_marks",
    metadata,
    _task(),
    Column("number", Integer, primary_key=True),
    Column("drawn", Boolean, nullable=False),  # its turn in the random order came before its answer
    Column("served_at", UtcDateTime),
    Column("labels", Json),
    Column("skipped", Boolean, nullable=False),
    Column("change", Integer),  # the pool's count at its first answer. It outlasts an undo
    Column("answered_at", UtcDateTime),
)

# What the queue has learned. All of it can be worked out again, so it is not exported.
pool_learners = Table(
    "pool_learners",
    metadata,
    _task(),
    Column("typical", Json),
    Column("memory", Text),  # how rows are read. It shows the demonstrations' text
    Column("plan", String(32)),
    Column("shortlist", Text),
    Column("learned", Json),  # the state of the task that the shortlist answers to
    Column("curve", Json),
    Column("learner", String(32)),  # who is at work on it, until `busy_until`
    Column("busy_until", UtcDateTime),
    Column("trouble", Json),
)

jobs = Table(
    "jobs",
    metadata,
    Column("id", String(32), primary_key=True),
    Column("kind", String(16), nullable=False),
    Column("task", String(64), nullable=False),
    Column("version", Integer),
    Column("status", String(16), nullable=False),
    Column("done", Integer, nullable=False),
    Column("total", Integer, nullable=False),
    Column("idempotency_key", String(255), unique=True),
    Column("request_digest", String(64)),
    Column("request", Json),  # dropped when the job ends
    Column("waits_out_outages", Boolean, nullable=False),
    Column("result", Json),
    Column("error", Json),
    Column("paused_by", Json),
    Column("created_at", UtcDateTime, nullable=False),
    Column("expires_at", UtcDateTime),
    Column("terms", Json),  # what a batch decides by, fixed when it is submitted
    Column("key_id", String(32)),  # the scoped key that submitted it
    Index("jobs_by_status", "status"),
)

chunks = Table(
    "chunks",
    metadata,
    Column("job_id", ForeignKey("jobs.id", ondelete="CASCADE"), primary_key=True),
    Column("first_index", Integer, primary_key=True),
    Column("inputs", Text),  # dropped when the results are written
    Column("results", Text),
)

workers = Table(
    "workers",
    metadata,
    Column("id", String(32), primary_key=True),
    Column("seen_at", UtcDateTime, nullable=False),
)
