"""Which rows are scored, and on what label. Every figure, promise and share starts here.

1. Chance comes first. Nothing that happens to a row later takes it out, or changes the label that
   it is scored on.
2. People are the truth. A model's label can only teach.
3. A random row that was served never drops out. Without a label it counts as wrong.
4. One population is scored. A newer one takes over from the old, which then only teaches.

Parts 5 and 6 are about promises: `evidence/promising.py` and `looks.py` have them.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace

from service.data.draws import drawn_numbers, drawn_so_far, excused_rows, pool_states
from service.data.record import Label, Row, SetKind, Snapshot

ROWS_TO_TAKE_OVER = 100


@dataclass(frozen=True, slots=True)
class SampledRow:
    row: Row  # with the labels that it is scored on
    has_label: bool
    arrived: int


@dataclass(frozen=True)
class Population:
    """Random rows of one source: a calibration, `representative` rows, a pool or an audit."""

    began: int
    rows: list[SampledRow]
    renewed: int = 0  # live rows keep coming, so they are as new as the last of them


@dataclass(frozen=True)
class Sample:
    rows: list[SampledRow]
    # A population that has not taken over yet is scored with the old one, and may refute it.
    newcomer: Population | None = None
    outdated: int = 0  # how many random rows only teach


def sample(snapshot: Snapshot) -> Sample:
    """The rows that are scored."""
    populations = _sent_populations(snapshot) + _pool_populations(snapshot)
    populations += _audit_populations(snapshot)
    scored: list[SampledRow] = []
    newcomer = None
    for population in _oldest_first(populations, snapshot.scope.drifted_at):
        if takes_over(population, scored, snapshot):
            scored, newcomer = population.rows, None
        elif added := _not_among(population.rows, scored):
            scored, newcomer = scored + added, population
    every = [each for population in populations for each in population.rows]
    outdated = {each.row.number for each in _not_among(every, scored)}
    return Sample(scored, newcomer, len(outdated))


def pool_sample(snapshot: Snapshot, pool: int) -> list[SampledRow]:
    """The random rows of a pool as it is now, whichever population is scored. Shares use these."""
    labels = _pool_labels(snapshot)
    return [_sampled(snapshot, row, labels.get(row.number)) for row in drawn_so_far(snapshot, pool)]


def takes_over(newer: Population, scored: list[SampledRow], snapshot: Snapshot) -> bool:
    if newer.began in snapshot.scope.took_over:
        return True
    return len(newer.rows) >= min(ROWS_TO_TAKE_OVER, len(scored))


def scored_labels(snapshot: Snapshot, first: Iterable[Label]) -> dict[int, Label]:
    """By row, the earliest of `first`, unless a person has changed it blind.

    People correct the rows that a classifier disputes, so scoring the correction would reward it
    for being agreed with. A blind label cannot be such agreement: it mends a slip before there is
    any version, or splits off a new label. Merging that label away makes it count for nothing.
    """
    found: dict[int, Label] = {}
    for label in first:
        found.setdefault(label.row, label)
    naming = snapshot.scope.naming
    categories = {category for label in snapshot.labels for category in label.categories}
    sharing = Counter(map(naming.name_of, categories))
    for label in persons_labels(snapshot):
        if label.blind and label.row in found and label.number > found[label.row].number:
            merged = any(sharing[name] > 1 for name in naming.labels_of(label.categories))
            if not merged:
                found[label.row] = label
    return found


def persons_labels(snapshot: Snapshot) -> list[Label]:
    """Those that have been undone too."""
    return [label for label in snapshot.labels if label.is_persons_label]


def _sent_populations(snapshot: Snapshot) -> list[Population]:
    """The rows that the user sent as random. A text that is sent again is not scored again."""
    random_kinds: tuple[SetKind, ...] = ("examples", "representative")
    drawn_at = {
        snapshot.rows[number].fingerprint: draw.number
        for draw in reversed(snapshot.draws)
        for number in draw.rows
    }
    set_of_text: dict[int, int] = {}
    first: dict[int, Label] = {}
    for label in persons_labels(snapshot):
        row = snapshot.rows[label.row]
        if snapshot.row_sets[label.row_set] not in random_kinds or row.origin in first:
            continue
        # A row that was erased before it had a fingerprint is nobody's repeat.
        text = row.fingerprint or -row.number
        was_drawn = drawn_at.get(text, label.number) < label.number
        if not was_drawn and set_of_text.setdefault(text, label.row_set) == label.row_set:
            first[row.origin] = label

    labels = scored_labels(snapshot, first.values())
    populations = []
    for kind in random_kinds:
        sent = [label for label in first.values() if snapshot.row_sets[label.row_set] == kind]
        rows = [_sampled(snapshot, snapshot.rows[each.row], labels[each.row]) for each in sent]
        if rows:
            populations.append(Population(sent[0].row_set, rows))
    return populations


def _pool_populations(snapshot: Snapshot) -> list[Population]:
    """A pool that has grown is a new population, since its new rows had no chance before."""
    labels = _pool_labels(snapshot)
    return [
        Population(began, [_sampled(snapshot, row, labels.get(row.number)) for row in rows])
        for pool, kind in snapshot.row_sets.items()
        if kind == "pool"
        for began, rows in pool_states(snapshot, pool)
    ]


def _audit_populations(snapshot: Snapshot) -> list[Population]:
    """Each repeat of a live text is scored on a label of its own, since the truth may change."""
    populations = []
    for audit, kind in snapshot.row_sets.items():
        if kind == "audit":
            labels = scored_labels(snapshot, persons_labels(snapshot))
            excused = excused_rows(snapshot, audit)
            drawn = [number for number in drawn_numbers(snapshot, audit) if number not in excused]
            rows = [_sampled(snapshot, snapshot.rows[x], labels.get(x)) for x in drawn]
            populations.append(Population(audit, rows, renewed=max(drawn, default=0)))
    return populations


def _pool_labels(snapshot: Snapshot) -> dict[int, Label]:
    """By drawn row. A text is asked about once, so a repeat is scored on its first copy's label."""
    own = scored_labels(snapshot, persons_labels(snapshot))
    of_text: dict[tuple[int, int], Label] = {}
    for number, label in own.items():
        row = snapshot.rows[number]
        of_text.setdefault((row.row_set, row.fingerprint), label)
    found = {}
    for draw in snapshot.draws:
        for number in draw.rows:
            row = snapshot.rows[number]
            if scored_on := of_text.get((row.row_set, row.fingerprint)):
                found[number] = own.get(number, scored_on)
    return found


def _sampled(snapshot: Snapshot, row: Row, label: Label | None) -> SampledRow:
    if label:
        row = replace(row, labels=snapshot.scope.naming.labels_of(label.categories))
    return SampledRow(row, label is not None, snapshot.arrival_of(row))


def _oldest_first(populations: list[Population], drifted_at: int) -> list[Population]:
    """A drift cuts each population in two. All that arrived after it is newer than all before."""
    parts: dict[bool, list[Population]] = defaultdict(list)
    for population in sorted(populations, key=lambda each: max(each.began, each.renewed)):
        for after_drift in (False, True):
            rows = [each for each in population.rows if (each.arrived > drifted_at) == after_drift]
            if rows:
                parts[after_drift].append(Population(population.began, rows))
    return parts[False] + parts[True]


def _not_among(rows: list[SampledRow], others: list[SampledRow]) -> list[SampledRow]:
    known = {_identity(each.row) for each in others}
    return [each for each in rows if _identity(each.row) not in known]


def _identity(row: Row) -> tuple[str, int] | int:
    return row.number if row.erased else (row.id, row.fingerprint)
