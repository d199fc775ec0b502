"""The records of an exported task, and the checks that a file's records fit together."""

import zlib
from array import array
from collections.abc import Iterable
from typing import Annotated, Any

import numpy as np
from pydantic import AwareDatetime, BaseModel, ConfigDict, Field, field_serializer

from linc.inference.features import Features
from linc.schemas.calibration import TaskSettings
from linc.schemas.common import NO_CONTROL_CHARACTERS, Share
from linc.schemas.tasks import VersionSummary
from service.data.naming import Naming
from service.data.record import LAST_RANK, NO_RANK, Action, Scope, SetKind
from service.evidence.outcomes import Outcomes
from service.files.stored_cells import CellTypes, restored_cell
from service.store.versions import RowUse
from service.versions.document import Version
from service.versions.students import unpack, unpack_features

MOST_STUDENT_ROWS = 5_000
MOST_READING_BYTES = 100_000

Hash = Annotated[str, Field(pattern=r"^[0-9a-f]{32}$")]
Count = Annotated[int, Field(ge=0, le=2 * 10**9)]
Number = Annotated[int, Field(ge=1, le=2 * 10**9)]
VersionNumber = Annotated[int, Field(ge=1, le=10**9)]
Large = Annotated[int, Field(ge=-1, le=LAST_RANK)]
Chance = Annotated[float, Field(ge=0, le=1)]
Text = Annotated[str, Field(pattern=NO_CONTROL_CHARACTERS)]


class _Record(BaseModel):
    model_config = ConfigDict(extra="forbid", val_json_bytes="base64", ser_json_bytes="base64")

    def key(self) -> tuple[Any, ...]:
        """What no other record of its table may share."""
        return (getattr(self, "number", None),)


class _Task(_Record):
    active_version: VersionNumber | None
    last_version: Annotated[int, Field(ge=0, le=10**9)]
    last_number: Count
    secret: Hash
    target_precision: Share


class _RowSet(_Record):
    number: Number
    kind: SetKind


class _Pool(_Record):
    row_set: Number
    fields: list[str]
    columns: list[str]
    titles: dict[str, str] = {}
    settings: dict[str, Any]
    demonstrations: Number | None
    settings_number: Count
    size: Count
    changes: Count
    hunts: dict[Text, Text]
    second_opinions: Chance = 0.0


class _Audit(_Record):
    row_set: Number
    share: Chance
    target_precision: Share


class _AuditAnswer(_Record):
    row: Number
    input_id: Text | None
    drawn: bool
    version: VersionNumber
    created_at: AwareDatetime
    probabilities: dict[str, Chance]
    chosen: list[str]
    confidence: Chance
    familiar: bool

    def key(self) -> tuple[Any, ...]:
        return (self.row,)


class _Row(_Record):
    number: Number
    row_set: Number
    origin: Number | None
    rank: Large
    id: Text | None
    normalised_hash: Hash | None
    fields: dict[str, str] | None
    cells: dict[str, Any] | None
    words: Annotated[str, Field(pattern=r"^[^\x00]*$")] | None
    fingerprint: Large | None
    cell_types: CellTypes | None = None


class _Label(_Record):
    row: Number
    number: Number
    row_set: Number
    action: Action
    categories: list[str]
    labeller: Text
    by_model: bool
    blind: bool
    retracts: Number | None
    created_at: AwareDatetime

    def key(self) -> tuple[Any, ...]:
        return self.row, self.number


class _Draw(_Record):
    number: Number
    row_set: Number
    rows: list[Number]
    reach: Large
    labeller: Text
    created_at: AwareDatetime


class _Reading(_Record):
    plan: Hash
    exact_hash: Hash
    numbers: bytes

    def key(self) -> tuple[Any, ...]:
        return self.plan, self.exact_hash


class _Version(_Record):
    number: VersionNumber
    parent: VersionNumber | None
    created_at: AwareDatetime
    settings: dict[str, Any]
    summary: dict[str, Any]
    document: str | None
    plan: Hash
    scope: Scope
    row_use: RowUse
    estimate: str | None
    unscored: str | None

    @field_serializer("scope")
    def _as_stored(self, scope: Scope) -> dict[str, Any]:
        return scope.model_dump(mode="json")


class _StudentRow(_Record):
    version: VersionNumber
    number: Number
    id: Text
    normalised_hash: Hash
    numbers: bytes
    is_example: bool = False

    def key(self) -> tuple[Any, ...]:
        return self.version, self.number


class _StudentReading(_Record):
    plan: Hash
    normalised_hash: Hash
    numbers: bytes

    def key(self) -> tuple[Any, ...]:
        return self.plan, self.normalised_hash


class _StudentFeatures(_Record):
    plan: Hash
    normalised_hash: Hash
    numbers: bytes

    def key(self) -> tuple[Any, ...]:
        return self.plan, self.normalised_hash


class _Look(_Record):
    number: Number
    version: VersionNumber
    created_at: AwareDatetime
    sample: bytes | None
    outcomes: str | None
    task_wide: bool
    drifted: bool


class _Activation(_Record):
    number: Number
    version: VersionNumber


RECORDS: dict[str, type[_Record]] = {
    "tasks": _Task,
    "row_sets": _RowSet,
    "pools": _Pool,
    "audits": _Audit,
    "rows": _Row,
    "labels": _Label,
    "draws": _Draw,
    "audit_answers": _AuditAnswer,
    "readings": _Reading,
    "versions": _Version,
    "student_rows": _StudentRow,
    "student_readings": _StudentReading,
    "student_features": _StudentFeatures,
    "looks": _Look,
    "activations": _Activation,
}


def check_records(records: Iterable[tuple[str, _Record]]) -> None:
    """Raise ValueError unless every record can be read, and has the others that it refers to."""
    checker = _Checker()
    for table, record in records:
        if isinstance(record, _Row):  # they may be millions, so only two numbers are kept of each
            checker.row(record)
        else:
            checker.other(table, record)
    checker.finish()


class _Checker:
    def __init__(self) -> None:
        self.keys: set[tuple[Any, ...]] = set()
        self.tasks: list[_Task] = []
        self.pool: _Pool | None = None
        self.audit: _Audit | None = None
        self.unanswered_audit_rows: set[int] = set()
        self.row_numbers, self.row_ids = array("q"), array("q")
        self.pool_size = self.last_number = 0
        self.rows_wanted: set[int] = set()
        self.reading_bytes: dict[str, int] = {}
        self.student_reading_bytes: dict[str, int] = {}
        self.versions: dict[int, Version | None] = {}
        self.dimensions: dict[str, int] = {}  # of each plan's embedding
        self.student_rows: dict[int, int] = {}

    def row(self, row: _Row) -> None:
        _require(not self.row_numbers or row.number > self.row_numbers[-1])
        self.row_numbers.append(row.number)
        if self.audit and row.row_set == self.audit.row_set:
            self.unanswered_audit_rows.add(row.number)
        if not row.id:
            _require(row.id is None and row.fingerprint is not None and not row.fields)
            return
        self.row_ids.append(hash((row.row_set, row.id)))
        if row.cells and row.cell_types:
            for column in row.cell_types:
                restored_cell(row.cells, row.cell_types, column)
        if row.rank == NO_RANK and not row.fields:
            return
        _require(bool(row.fields and row.normalised_hash))
        if self.pool and row.row_set == self.pool.row_set:
            _require(set(row.fields or ()) == set(self.pool.fields))
            self.pool_size += 1

    def other(self, table: str, record: _Record) -> None:
        _require((table, *record.key()) not in self.keys)
        self.keys.add((table, *record.key()))
        if isinstance(record, _RowSet | _Label | _Draw | _Look | _Activation):
            self.last_number = max(self.last_number, record.number)
        match record:
            case _Task():
                self.tasks.append(record)
            case _Pool():
                self._pool(record)
            case _Audit():
                _require(("row_sets", record.row_set) in self.keys)
                self.audit = record
            case _AuditAnswer():
                _require(record.probabilities.keys() >= set(record.chosen))
                self.rows_wanted.add(record.row)
                self.unanswered_audit_rows.discard(record.row)
            case _Label():
                self.rows_wanted.add(record.row)
            case _Draw():
                self.rows_wanted.update(record.rows)
            case _Reading():
                width = self.reading_bytes.setdefault(record.plan, len(record.numbers))
                _require(width == len(record.numbers))
            case _StudentReading():
                width = len(zlib.decompressobj().decompress(record.numbers, MOST_READING_BYTES))
                _require(width < MOST_READING_BYTES)
                _require(self.student_reading_bytes.setdefault(record.plan, width) == width)
            case _Version():
                self.versions[record.number] = self._version(record)
            case _StudentRow() if record.numbers:
                self._student_row(record)
            case _StudentFeatures():
                _check_features(unpack_features([record.numbers], self.dimensions[record.plan]))
            case _Look():
                _require(len(record.sample or b"") % 8 == 0)
                _check_outcomes(record.outcomes)

    def finish(self) -> None:
        (task,) = self.tasks
        _require(task.active_version in {None, *self.versions})
        _require(max(self.versions, default=0) <= task.last_version)
        _require(max([self.last_number, *self.row_numbers[-1:]]) <= task.last_number)
        _require(bool(self.versions or self.pool))
        _require(not self.unanswered_audit_rows)
        _require(self.pool_size == (self.pool.size if self.pool else 0))
        _require(len(np.unique(self.row_ids)) == len(self.row_ids))
        _require(bool(np.isin(list(self.rows_wanted), self.row_numbers).all()))

    def _pool(self, pool: _Pool) -> None:
        _require(("row_sets", pool.row_set) in self.keys)
        labels = pool.settings.get("labels")
        named = labels and [each | {"name": Naming().name_of(each["name"])} for each in labels]
        TaskSettings(**pool.settings | {"labels": named})
        self.pool = pool

    def _version(self, record: _Version) -> Version | None:
        TaskSettings(**record.settings)
        place = {"version": 1, "parent": None, "active": False, "erased": False}
        VersionSummary(**place, created_at=record.created_at, **record.summary)
        labels = sorted(record.summary["labels"])
        _check_outcomes(record.unscored, labels)
        if estimate := _check_outcomes(record.estimate, labels):
            self.rows_wanted.update(estimate.facts["number"].tolist())
        self.rows_wanted.update(record.row_use.left_out)
        if not record.document:
            return None

        version = Version.model_validate_json(record.document)
        _require(version.labels == labels and len(version.A) == len(version.b) == len(labels))
        _require(bool(np.isfinite(version.A).all() and np.isfinite(version.b).all()))
        for number in version.coding.numbers:
            _require(len(number.values) == len(number.ranks))
        if version.novelty and version.novelty.other:
            _require(0 <= version.novelty.other.column < len(labels))
        plan, embedded = version.plan, version.fingerprint.embedding.shape[1]
        width = 4 * (plan.trie.paths.shape[1] + len(plan.probes) + embedded)
        _require(self.reading_bytes.get(record.plan, width) == width)
        _require(self.dimensions.setdefault(record.plan, embedded) == embedded)
        student = version.student
        for gate in filter(None, (*student.gates, student.labeller) if student else ()):
            numbers = [gate.least_familiarity, gate.least_likeness, *gate.line]
            sureness = np.array([gate.least_sureness, gate.least_sureness_alone])
            _require(bool(np.isfinite([*numbers, *sureness, *(gate.whole_set or ())]).all()))
            _require(len(gate.whole_set or ()) == (2 if version.multi_label else 0))
            _require(gate.reads != "embedding" or embedded > 0)
            _require(bool((sureness >= 0).all()))
            _require(gate.other is None or 0 <= gate.other[0] < len(labels))
        return version

    def _student_row(self, row: _StudentRow) -> None:
        version = self.versions[row.version]
        if not (version and version.student):
            raise ValueError("a row of no student")
        self.student_rows[row.version] = self.student_rows.get(row.version, 0) + 1
        features, targets = unpack(version, [row.numbers])
        _require(self.student_rows[row.version] <= MOST_STUDENT_ROWS)
        _require(bool(np.isfinite(targets).all()))
        _check_features(features)


def _check_features(row: Features) -> None:
    _require(bool(np.linalg.norm(row.embedding.astype(float)) < 1.01))


def _check_outcomes(document: str | None, labels: list[str] | None = None) -> Outcomes | None:
    if document is None:
        return None
    outcomes = Outcomes.load(document)
    _require(labels is None or outcomes.labels == labels)
    for evidence in (outcomes.evidence, *outcomes.alone.values()):
        _require(evidence.truth.shape == (len(outcomes.facts), len(outcomes.categories)))
        _require(0 <= evidence.accuracy <= 1)
    return outcomes


def _require(condition: bool) -> None:
    if not condition:
        raise ValueError("the records do not fit together")
