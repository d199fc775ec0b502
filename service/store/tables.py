"""The schema. A change here needs a migration in `migrations/versions`."""

from datetime import UTC, datetime

from sqlalchemy import (
    JSON,
    Boolean,
    Column,
    DateTime,
    Dialect,
    ForeignKey,
    ForeignKeyConstraint,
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
)

versions = Table(
    "versions",
    metadata,
    Column("task", ForeignKey("tasks.name"), primary_key=True),
    Column("number", Integer, primary_key=True),
    Column("parent", Integer),
    Column("created_at", UtcDateTime, nullable=False),
    Column("job_id", String(32), unique=True),
    Column("settings", Json, nullable=False),
    Column("summary", Json, nullable=False),
    Column("document", Text),  # null once a row that its prompt shows has been erased
    Column("held_out", Text),
)

examples = Table(
    "examples",
    metadata,
    Column("task", String(64), primary_key=True),
    Column("version", Integer, primary_key=True),
    Column("position", Integer, primary_key=True),
    Column("id", Text, nullable=False),
    Column("digest", String(32), nullable=False),
    Column("fields", Json, nullable=False),
    Column("label", Text, nullable=False),
    Column("representative", Boolean, nullable=False),
    Column("sampled_label", Text),  # what metrics score against, where `label` is a correction
    Column("shown_at", Integer),  # a demonstration's place in the prompt
    Column("readings", LargeBinary),
    ForeignKeyConstraint(
        ["task", "version"], ["versions.task", "versions.number"], ondelete="CASCADE"
    ),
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
