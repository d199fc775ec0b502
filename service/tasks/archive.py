"""The file that moves a task: JSON lines, each a record, and a checksum at the end. It blocks."""

import hashlib
import zlib
from array import array
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import AwareDatetime, BaseModel, ConfigDict, Field
from pydantic_core import from_json, to_json

from linc.schemas.calibration import TaskSettings
from linc.schemas.common import NO_CONTROL_CHARACTERS, Example, Name, VersionNumber
from linc.schemas.tasks import VersionSummary
from service.context import Context
from service.errors import InvalidInput
from service.store.members import Members, Role
from service.store.transfer import Record, read_task, write_task
from service.versions.document import Version
from service.versions.outcomes import Outcomes
from service.versions.students import unpack

FORMAT = 2
OPENING = b'{"linc_task_format":'
MOST_STUDENT_ROWS = 5_000
LONGEST_LINE_BYTES = 256 * 1024 * 1024

Hash = Annotated[str, Field(pattern=r"^[0-9a-f]{32}$")]
Number = Annotated[VersionNumber, Field(le=10**9)]
Count = Annotated[int, Field(ge=0, le=10**9)]
Text = Annotated[str, Field(pattern=NO_CONTROL_CHARACTERS)]


class _Record(BaseModel):
    model_config = ConfigDict(extra="forbid", val_json_bytes="base64", ser_json_bytes="base64")

    def key(self) -> tuple[Any, ...]:
        return tuple(getattr(self, name, None) for name in ("number", "hash", "plan"))


class _Task(_Record):
    active_version: Number | None
    last_version: Annotated[int, Field(ge=0, le=10**9)]


class _Row(_Record):
    hash: Hash
    digest: Hash
    fields: dict[str, str]


class _LabelEvent(_Record):
    number: Number
    origin: Number
    id: Annotated[str, Field(pattern=NO_CONTROL_CHARACTERS)] | None
    hash: Hash | None
    labels: list[str]
    random: bool
    created_at: AwareDatetime


class _Reading(_Record):
    plan: Hash
    hash: Hash
    numbers: bytes


class _Version(_Record):
    number: Number
    parent: Number | None
    created_at: AwareDatetime
    settings: dict[str, Any]
    summary: dict[str, Any]
    document: str | None
    evidence: str | None
    members: Members
    plan: Hash
    sample: Number


class _StudentRow(_Record):
    version: Number
    number: Number
    id: Text
    digest: Hash
    numbers: bytes

    def key(self) -> tuple[Any, ...]:
        return self.version, self.number


class _Evaluation(_Record):
    number: Number
    version: Number
    sample: Number
    created_at: AwareDatetime
    fell: bool
    evidence: str


class _Demonstration(_Record):
    digest: Hash
    example: Example


class _Pool(_Record):
    fields: list[str]
    columns: list[str]
    settings: dict[str, Any]
    demonstrations: list[_Demonstration] | None
    size: Count
    last_number: Count
    changes: Count
    looks: list[Number]
    hunted: Text | None


class _PoolRow(_Record):
    number: Number
    id: Text
    digest: Hash
    rank: Annotated[int, Field(ge=0, lt=2**62)]
    fields: dict[str, str]
    cells: dict[str, Any] | None
    words: Annotated[str, Field(pattern=r"^[^\x00]*$")]


class _PoolMark(_Record):
    number: Number
    drawn: bool
    served_at: AwareDatetime | None
    labels: list[Name] | None
    skipped: bool
    change: Number | None
    answered_at: AwareDatetime | None


RECORDS: dict[str, type[_Record]] = {
    "tasks": _Task,
    "pools": _Pool,
    "pool_rows": _PoolRow,
    "pool_marks": _PoolMark,
    "rows": _Row,
    "label_events": _LabelEvent,
    "readings": _Reading,
    "versions": _Version,
    "student_rows": _StudentRow,
    "evaluations": _Evaluation,
}


def export_task(context: Context, task: str, path: Path) -> None:
    checksum = hashlib.sha256()
    with path.open("wb") as file:
        file.write(OPENING + b"%d}\n" % FORMAT)
        for table, row in read_task(context.engine, task):
            line = b'{"%s":%s}\n' % (table.encode(), to_json(RECORDS[table](**row)))
            checksum.update(line)
            file.write(line)
        file.write(to_json({"sha256": checksum.hexdigest()}) + b"\n")


def import_task(context: Context, task: str, path: Path) -> None:
    """Checked first, so that the database is not held up by a file that will be refused."""
    try:
        _check(_records(path))
    except (ValueError, LookupError, TypeError, zlib.error) as error:
        raise _unusable("It is damaged, or has been edited.") from error
    records: Iterator[Record] = ((table, row.model_dump()) for table, row in _records(path))
    write_task(context.engine, task, records)


def _records(path: Path) -> Iterator[tuple[str, _Record]]:
    checksum = hashlib.sha256()
    with path.open("rb") as file:
        if not (opening := file.readline(100)).startswith(OPENING):
            raise _unusable("It is not from GET /tasks/{task}/export.")
        if from_json(opening)["linc_task_format"] != FORMAT:
            raise _unusable("It is from a later release. Upgrade this service.")
        for line in iter(partial(file.readline, LONGEST_LINE_BYTES), b""):
            if not (line := line.rstrip(b"\r\n")).endswith(b"}"):
                break
            table, _, rest = line.removeprefix(b'{"').partition(b'":')
            if table == b"sha256":
                if from_json(line)["sha256"] != checksum.hexdigest():
                    raise ValueError("another checksum")
                return
            checksum.update(line + b"\n")
            yield table.decode(), RECORDS[table.decode()].model_validate_json(rest[:-1])
    raise _unusable("It is cut short.")


def _check(records: Iterator[tuple[str, _Record]]) -> None:
    """Raises unless every part can be read, and has the parts that it refers to."""
    keys: set[tuple[Any, ...]] = set()
    widths: dict[str, int] = {}
    events, numbers, tasks = set(), set(), []
    with_student: dict[int, Version] = {}
    for table, record in _with_pool_checked(records):
        _require((key := (table, *record.key())) not in keys)
        keys.add(key)
        if isinstance(record, _Task):
            tasks.append(record)
        elif isinstance(record, _LabelEvent):
            _require(record.number not in events)
            _require(not record.hash or ("rows", None, record.hash, None) in keys)
            events.add(record.number)
        elif isinstance(record, _Reading):
            _require(widths.setdefault(record.plan, len(record.numbers)) == len(record.numbers))
        elif isinstance(record, _Version):
            _require(record.number not in numbers and events >= {*record.members.events})
            numbers.add(record.number)
            if (version := _check_version(record, widths.get(record.plan))) and version.student:
                with_student[record.number] = version
        elif isinstance(record, _StudentRow):
            features, targets = unpack(with_student[record.version], [record.numbers])
            _require(record.number <= MOST_STUDENT_ROWS and np.isfinite(targets).all().item())
            _require(bool((np.linalg.norm(features.embedding, axis=1) < 1.01).all()))
        elif isinstance(record, _Evaluation):
            _require(0 <= Outcomes.load(record.evidence).evidence.accuracy <= 1)
    (task,) = tasks
    _require(
        task.active_version in {None, *numbers} and max(numbers, default=0) <= task.last_version
    )
    _require(bool(numbers) or ("pools", None, None, None) in keys)


def _with_pool_checked(records: Iterator[tuple[str, _Record]]) -> Iterator[tuple[str, _Record]]:
    """All but a pool's rows. Of each of those only a number is kept, since they may be millions."""
    pool, last, ids = None, 0, array("q")
    for table, record in records:
        if isinstance(record, _PoolRow):
            _require(pool is not None and last < record.number <= pool.last_number)
            _require(pool is not None and record.fields.keys() == {*pool.fields})
            last = record.number
            ids.append(hash(record.id))
            continue
        if isinstance(record, _Pool):
            pool = record
            TaskSettings(**pool.settings)
        _require(not isinstance(record, _PoolMark) or record.number <= last)
        yield table, record
    _require(len(np.unique(ids)) == len(ids) == (pool.size if pool else 0))


def _check_version(record: _Version, reading_bytes: int | None) -> Version | None:
    TaskSettings(**record.settings)
    place = {"version": 1, "parent": None, "active": False, "erased": False}
    VersionSummary(**place, created_at=record.created_at, **record.summary)
    if record.evidence:
        outcomes = Outcomes.load(record.evidence).evidence.correct
        _require(len(outcomes) == len(record.members.having(Role.SCORED)))
    if record.document:
        version = Version.model_validate_json(record.document)
        plan, embedded = version.plan, version.fingerprint.embedding.shape[1]
        _require(len(version.A) == len(version.b) == len(version.labels))
        _require(bool(np.isfinite(version.A).all() and np.isfinite(version.b).all()))
        _require(
            reading_bytes in {None, 4 * (plan.trie.paths.shape[1] + len(plan.probes) + embedded)}
        )
        return version
    return None


def _require(condition: bool) -> None:
    if not condition:
        raise ValueError("the records do not fit together")


def _unusable(why: str) -> InvalidInput:
    return InvalidInput("invalid_export", f"The file cannot be imported. {why}")
