"""The schema. A change here needs a migration in `migrations/versions`."""

from datetime import UTC, datetime
from typing import Any

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    DateTime,
    Dialect,
    Double,
    Float,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    String,
    Table,
    Text,
    TypeDecorator,
    false,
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

# Every change to a task locks its row here first. A deleted task keeps the row, so that its version
# numbers are never used again.
tasks = Table(
    "tasks",
    metadata,
    Column("name", String(64), primary_key=True),
    Column("last_version", Integer, nullable=False),
    Column("active_version", Integer),
    Column("revision", Integer, nullable=False),  # rises with any change to what is served
    # Rises with an activation, an erasure or a deletion, which a fit in progress must not undo.
    Column("rows_revision", Integer, nullable=False, server_default="0"),
    Column("deletions", Integer, nullable=False, server_default="0"),
    Column("last_number", Integer, nullable=False, server_default="0"),  # of the record's entries
    Column("secret", String(32), nullable=False, server_default=""),  # the key of fingerprints
    Column("target_precision", Float, nullable=False, server_default="0.95"),  # a person's choice
)


def _of_task(name: str, *parts: Column[Any] | Index) -> Table:
    return Table(name, metadata, Column("task", ForeignKey("tasks.name"), primary_key=True), *parts)


# The record. `service/data/record.py` says what the columns of these four tables mean.
row_sets = _of_task(
    "row_sets",
    Column("number", Integer, primary_key=True),
    Column("kind", String(16), nullable=False),
)

rows = _of_task(
    "rows",
    Column("number", Integer, primary_key=True),
    Column("row_set", Integer, nullable=False),
    Column("origin", Integer),  # null where it is the row's own number
    Column("rank", BigInteger, nullable=False),
    # Erasure clears these five, and sets the fingerprint.
    Column("id", Text),
    Column("normalised_hash", String(32)),
    Column("fields", Json),
    Column("cells", Json),
    Column("words", Text),  # for searching a pool: databases fold case differently
    Column("fingerprint", BigInteger),
    Column("cell_types", Json),
    Index("rows_by_id", "task", "row_set", "id", unique=True),
    Index("rows_by_rank", "task", "row_set", "rank"),
)

labels = _of_task(
    "labels",
    Column("row", Integer, primary_key=True),
    Column("number", Integer, primary_key=True),
    Column("row_set", Integer, nullable=False),
    Column("action", String(16), nullable=False),
    Column("categories", Json, nullable=False),
    Column("labeller", Text, nullable=False),
    Column("key_id", String(32)),
    Column("by_model", Boolean, nullable=False),
    Column("blind", Boolean, nullable=False),
    Column("retracts", Integer),
    Column("created_at", UtcDateTime, nullable=False),
    Index("labels_by_set", "task", "row_set"),
)

draws = _of_task(
    "draws",
    Column("number", Integer, primary_key=True),
    Column("row_set", Integer, nullable=False),
    Column("rows", Json, nullable=False),
    Column("reach", BigInteger, nullable=False),
    Column("labeller", Text, nullable=False),
    Column("created_at", UtcDateTime, nullable=False),
)

# Who has been served a row. It holds no label, so releasing one can undo nothing.
holds = _of_task(
    "holds",
    Column("row", Integer, primary_key=True),
    Column("labeller", Text, nullable=False),
    Column("since", UtcDateTime, nullable=False),
)

readings = _of_task(
    "readings",
    Column("plan", String(32), primary_key=True),  # shared by versions that read alike
    Column("exact_hash", String(32), primary_key=True),
    Column("numbers", LargeBinary, nullable=False),
)

versions = _of_task(
    "versions",
    Column("number", Integer, primary_key=True),
    Column("parent", Integer),
    Column("created_at", UtcDateTime, nullable=False),
    Column("job_id", String(32), unique=True),
    Column("settings", Json, nullable=False),
    Column("summary", Json, nullable=False),
    Column("document", Text),  # null once a row that its prompt shows has been erased
    Column("plan", String(32)),
    Column("scope", Json),
    Column("row_use", Json),
    Column("estimate", Text),  # the outcomes of its scored rows, which outlast any erasure
    Column("unscored", Text),  # the same for the other rows that it learned from
)

# What a version's student is made of: numbers for each row that it learned from, and no text.
student_rows = _of_task(
    "student_rows",
    Column("version", Integer, primary_key=True),
    Column("number", Integer, primary_key=True),
    Column("id", Text, nullable=False),
    Column("normalised_hash", String(32), nullable=False),
    Column("numbers", LargeBinary, nullable=False),  # see `StudentRow`
    Column("is_example", Boolean, nullable=False, server_default=false()),
    Index("student_rows_by_text", "task", "normalised_hash"),
)

# What the teacher read of a student's unlabelled rows, so that a later version can teach again.
student_readings = _of_task(
    "student_readings",
    Column("plan", String(32), primary_key=True),
    Column("normalised_hash", String(32), primary_key=True),
    Column("numbers", LargeBinary, nullable=False),
)

# The embedding and the n-grams of each row that a student learned from and the model did not read.
student_features = _of_task(
    "student_features",
    Column("plan", String(32), primary_key=True),
    Column("normalised_hash", String(32), primary_key=True),
    Column("numbers", LargeBinary, nullable=False),
)

# What a student's rows were last solved to. It can be solved again, so no export has it.
student_weights = _of_task(
    "student_weights",
    Column("version", Integer, primary_key=True),
    Column("weights", LargeBinary, nullable=False),
)

# Each time that a promise could be tested: a fit on a new sample, or a test on fresh rows. They
# outlast their version, so that deleting it hides nothing.
looks = _of_task(
    "looks",
    Column("number", Integer, primary_key=True),
    Column("version", Integer, nullable=False),
    Column("created_at", UtcDateTime, nullable=False),
    Column("sample", LargeBinary),  # a fit's fingerprints
    Column("outcomes", Text),  # a test's
    Column("task_wide", Boolean, nullable=False),
    Column("drifted", Boolean, nullable=False),
)

activations = _of_task(
    "activations",
    Column("number", Integer, primary_key=True),
    Column("version", Integer, nullable=False),
)

pools = _of_task(
    "pools",
    Column("row_set", Integer, nullable=False),
    Column("fields", Json, nullable=False),  # the names of those that its rows have
    Column("columns", Json, nullable=False),  # the user's own, in order
    Column("titles", Json, nullable=False, server_default="{}"),  # by column. They may repeat
    # These wait for the next fit. They were last changed at `settings_number`.
    Column("settings", Json, nullable=False),
    Column("demonstrations", Integer),  # a row set
    Column("settings_number", Integer, nullable=False),
    Column("size", Integer, nullable=False),
    Column("changes", Integer, nullable=False),  # counts answers and their undoing
    Column("hunts", Json, nullable=False),  # by labeller, the last `positive_label`
    Column("second_opinions", Double, nullable=False, server_default="0"),
)

audits = _of_task(
    "audits",
    Column("row_set", Integer, nullable=False),
    Column("share", Double, nullable=False),
    Column("target_precision", Double, nullable=False),
)

# What each of an audit's rows was answered. `service/data/audit.py` has the columns' meanings.
audit_answers = _of_task(
    "audit_answers",
    Column("row", Integer, primary_key=True),
    Column("input_id", Text),  # erasure clears it
    Column("drawn", Boolean, nullable=False),
    Column("version", Integer, nullable=False),
    Column("created_at", UtcDateTime, nullable=False),
    Column("probabilities", Json, nullable=False),
    Column("chosen", Json, nullable=False),
    Column("confidence", Double, nullable=False),
    Column("familiar", Boolean, nullable=False),
)

# What the queue has learned. All of it can be worked out again, so it is not exported.
pool_learners = _of_task(
    "pool_learners",
    Column("typical", Json),
    Column("saved_prompt", Text),  # it shows the demonstrations' text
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
    Column("request_digest", String(64)),  # null where it is not known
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
