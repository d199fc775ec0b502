"""What different people say of the same row."""

from collections import Counter, defaultdict
from collections.abc import Iterable

from service.data.naming import Naming
from service.data.record import QUEUED_KINDS, Label, Row, Snapshot

# By labeller, the latest last.
Votes = dict[str, Label]

# A rank's last digits say nothing of its place in the order, so they serve as a second lot.
LOTS = 10_000


def votes_by_row(snapshot: Snapshot, standing: Iterable[Label]) -> dict[int, Votes]:
    """Each person's latest answer. A correction is no vote: it overrules those before it."""
    found: dict[int, Votes] = defaultdict(dict)
    for label in standing:
        if label.is_persons_label and snapshot.row_sets[label.row_set] in QUEUED_KINDS:
            found[label.row].pop(label.labeller, None)
            found[label.row][label.labeller] = label
    return dict(found)


def majority(votes: Votes, naming: Naming) -> Label | None:
    """The latest vote for the label that has the most. None in a dispute, where several have."""
    names = {label: naming.labels_of(label.categories) for label in votes.values()}
    (first, most), *others = Counter(names.values()).most_common(2)
    if others and others[0][1] == most:
        return None
    return next(label for label in reversed(names) if names[label] == first)


def open_disputes(
    snapshot: Snapshot, votes: dict[int, Votes], standing: Iterable[Label]
) -> list[int]:
    """The rows that neither a majority nor a later correction has settled."""
    last = {label.row: label for label in standing if label.is_persons_label}
    return [
        row
        for row, own in votes.items()
        if len(own) > 1
        and last[row] in own.values()
        and not snapshot.rows[row].erased
        and majority(own, snapshot.scope.naming) is None
    ]


def wants_second_opinion(row: Row, share: float) -> bool:
    """Chance decides it, and not the row's first label."""
    return row.rank % LOTS < share * LOTS
