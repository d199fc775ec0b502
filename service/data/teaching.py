"""What a fit learns from: each example with today's label."""

from dataclasses import replace

from service.data.opinions import majority, votes_by_row
from service.data.record import Label, Row, Snapshot
from service.data.texts import longer_id


def standing_labels(snapshot: Snapshot) -> list[Label]:
    """The labels and skips that have not been undone, in order."""
    undone = {(label.row, label.retracts) for label in snapshot.labels if label.retracts}
    return [
        label
        for label in snapshot.labels
        if label.action in {"label", "skip"} and (label.row, label.number) not in undone
    ]


def answers(snapshot: Snapshot) -> dict[int, Label]:
    """By row, the answer of most people, or else the latest.

    A person's label outranks a model's, and any label a skip.
    """
    found: dict[int, Label] = {}
    standing = standing_labels(snapshot)
    for label in standing:
        if label.row not in found or _authority(label) >= _authority(found[label.row]):
            found[label.row] = label
    for row, votes in votes_by_row(snapshot, standing).items():
        if len(votes) > 1 and found[row] in votes.values():
            found[row] = majority(votes, snapshot.scope.naming) or found[row]
    return found


def _authority(label: Label) -> tuple[bool, bool]:
    return label.is_persons_label, label.action == "label"


def teaching(snapshot: Snapshot) -> list[Row]:
    """The examples in the order in which they were first labelled, each under an id of its own.

    A row and its rewordings are one example. So are rows with the same id and text, as when a file
    is both calibrated on and uploaded. The row that was labelled last speaks for the example.
    """
    example_of: dict[tuple[str, int], int] = {}
    last_labels: dict[int, Label] = {}
    for label in snapshot.labels:
        row = snapshot.rows[label.row]
        if label.action != "label" or row.erased:
            continue
        example = example_of.setdefault((row.id, row.fingerprint), row.origin)
        if example not in last_labels or _authority(label) >= _authority(last_labels[example]):
            last_labels[example] = label

    answered = answers(snapshot)
    examples: dict[str, Row] = {}
    for example, last in last_labels.items():
        answer = answered.get(last.row)
        if answer is None or answer.action == "skip":
            continue
        row = snapshot.labelled(answer)
        if row.origin != example:
            row = replace(row, origin=example)
        if row.id in examples:
            row = replace(row, id=longer_id(row.id, row.normalised_hash))
        examples[row.id] = row
    return list(examples.values())
