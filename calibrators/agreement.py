"""How far labellers agree with each other."""

from collections import Counter
from collections.abc import Hashable, Sequence


def agreeing_share(own: Hashable, labels: Sequence[Hashable]) -> float:
    """The share of a row's other labels that equal `own`, which is one of `labels`."""
    return (labels.count(own) - 1) / (len(labels) - 1)


def observed_agreement(rows: Sequence[Sequence[Hashable]]) -> float:
    """The chance that a label agrees with another of the same row. Each row has two or more."""
    shares = [agreeing_share(own, labels) for labels in rows for own in labels]
    return sum(shares) / len(shares)


def krippendorff_alpha(rows: Sequence[Sequence[Hashable]]) -> float | None:
    """Krippendorff's alpha for nominal data: 1 is full agreement, and 0 is what chance gives.

    It is None where every label is the same, since chance then agrees too.
    """
    counts = Counter(label for labels in rows for label in labels)
    if len(counts) < 2:
        return None
    total = counts.total()
    by_chance = sum(count * (count - 1) for count in counts.values()) / (total * (total - 1))
    return 1 - (1 - observed_agreement(rows)) / (1 - by_chance)
