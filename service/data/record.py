"""A task's record: its rows, the labels that they were given, and the random draws from its pool.

Entries are only ever appended. They take their numbers from one counter, so a larger number means
later. Erasure is the one exception: it blanks a row's id and text.
"""

from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import Any, Literal

from pydantic import AwareDatetime, BaseModel

from service.data.naming import Naming
from service.data.texts import Fields

# How a row set came: to `/calibrate`, to `/examples` with or without `representative`, as
# `demonstrations`, as a `probing_set`, to `/pool`, or to `/predict` while an audit was on.
SetKind = Literal[
    "examples", "representative", "corrections", "demonstrations", "unlabelled", "pool", "audit"
]
# These sets grow, and get their labels through the queue.
QUEUED_KINDS: tuple[SetKind, ...] = ("pool", "audit")
Action = Literal["label", "skip", "retract", "give_back"]

# A pool's rows have ranks below this.
LAST_RANK = 2**60
# That of a row with no text. It is kept for the pool's download, and counts nowhere else.
NO_RANK = -1


@dataclass(frozen=True, slots=True)
class Row:
    id: str  # empty once erased
    fields: Fields  # empty once erased, or where the record was read without text
    normalised_hash: str
    fingerprint: int = 0
    number: int = 0
    row_set: int = 0
    origin: int = 0  # its own number; for a reworded row, that of its first wording
    rank: int = 0  # its place in a pool's random order
    cells: dict[str, Any] | None = None  # all its columns, unless they are just its fields
    cell_types: dict[str, Any] | None = None  # of the cells that JSON has no type for
    # The rest is not stored with the row. It is filled in from its labels, or from a request.
    labels: tuple[str, ...] = ()
    by_model: bool = False
    place: str | None = None  # in the request, for a row that came without an id

    @property
    def erased(self) -> bool:
        return not self.id

    @property
    def name(self) -> str:
        return self.place or repr(self.id)

    @property
    def length(self) -> int:
        return sum(map(len, self.fields.values()))

    @property
    def columns(self) -> dict[str, Any]:
        return self.fields if self.cells is None else self.cells


@dataclass(frozen=True, slots=True)
class Label:
    """One thing that somebody said about a row."""

    number: int
    row: int
    row_set: int  # the set that brought it; for an answer, the pool
    action: Action = "label"
    categories: tuple[str, ...] = ()
    labeller: str = ""
    key_id: str | None = None
    by_model: bool = False
    blind: bool = False  # no version could have suggested it
    retracts: int | None = None  # the number of an earlier label of this row

    @property
    def is_persons_label(self) -> bool:
        return self.action == "label" and not self.by_model


@dataclass(frozen=True, slots=True)
class Draw:
    """The rows that one call took from a pool's random order.

    After it, every row with a rank up to `reach` has been drawn. An upload that brings a row of
    lower rank appends a draw with no rows, which moves `reach` back.
    """

    number: int
    row_set: int
    rows: tuple[int, ...]
    reach: int
    labeller: str
    created_at: datetime


@dataclass(frozen=True)
class Record:
    """A whole record, or any part of one."""

    row_sets: dict[int, SetKind] = field(default_factory=dict)
    rows: dict[int, Row] = field(default_factory=dict)
    labels: list[Label] = field(default_factory=list)
    draws: list[Draw] = field(default_factory=list)

    def __add__(self, other: "Record") -> "Record":
        return Record(
            self.row_sets | other.row_sets,
            self.rows | other.rows,
            self.labels + other.labels,
            self.draws + other.draws,
        )


class Scope(BaseModel, frozen=True):
    """Which part of the record a version is made of, and what it takes over from earlier ones."""

    row_sets: tuple[int, ...] = ()
    naming: Naming = Naming()
    # Of a pool or an audit it has the answers and draws up to this number, as they stood then.
    answers_through: int = 0
    answers_at: AwareDatetime = datetime.fromtimestamp(0, UTC)
    pool_settings_through: int = 0
    ancestors: tuple[int, ...] = ()  # the versions that it grew from
    drifted_at: int = 0  # the number of the last test that showed a drift
    took_over: tuple[int, ...] = ()  # populations that are scored alone, however small they are

    def changed(self, **changes: Any) -> "Scope":
        return self.model_copy(update=changes)

    def with_sets(self, *row_sets: int) -> "Scope":
        return self.changed(row_sets=tuple(sorted({*self.row_sets, *row_sets})))

    def with_pool(self, pool: int, through: int, at: datetime) -> "Scope":
        return self.with_sets(pool).changed(answers_through=through, answers_at=at)


@dataclass(frozen=True)
class Snapshot:
    """The entries that are within one scope, in order."""

    scope: Scope
    row_sets: dict[int, SetKind]
    rows: dict[int, Row]
    labels: list[Label]
    draws: list[Draw]
    # By fingerprint, when a labelled text first came, in any set. Else a row arrived when it says.
    first_arrivals: dict[int, int] = field(default_factory=dict)

    @classmethod
    def of(cls, record: Record, scope: Scope) -> "Snapshot":
        row_sets = {
            number: record.row_sets[number]
            for number in scope.row_sets
            if number in record.row_sets
        }

        def within(entry: Label | Draw) -> bool:
            kind = row_sets.get(entry.row_set)
            if kind in QUEUED_KINDS:
                return entry.number <= scope.answers_through
            return kind is not None

        labels = sorted(filter(within, record.labels), key=lambda each: (each.number, each.row))
        draws = sorted(filter(within, record.draws), key=lambda each: each.number)
        return cls(scope, row_sets, record.rows, labels, draws)

    def labelled(self, label: Label) -> Row:
        """The row of `label`, with what it says under the scope's names."""
        names = self.scope.naming.labels_of(label.categories)
        return replace(self.rows[label.row], labels=names, by_model=label.by_model)

    def arrival_of(self, row: Row) -> int:
        if self.row_sets.get(row.row_set) == "audit":  # a live row is new, whatever its text
            return row.number
        return min(row.number, self.first_arrivals.get(row.fingerprint, row.number))
