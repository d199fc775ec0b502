"""A source is one linear scorer of the labels: a base model, of which `wide` stacks several."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from calibrators.readings import FeatureKind, Readings
from linc.inference.arrays import Flags, Floats, Integers, one_hot

Kinds = tuple[FeatureKind, ...]

# A few weights are as well found from this many rows as from more.
MOST_TUNING_ROWS = 2000


@dataclass(frozen=True)
class Source:
    """Scores `features @ weights.T + offsets`."""

    weights: Floats  # (labels, features)
    offsets: Floats  # (labels,)
    # Row numbers -> (rows, labels): what each would score, had it been left out of the fit.
    left_out: Callable[[Integers], Floats]

    @classmethod
    def linear(cls, weights: Floats, offsets: Floats, features: Floats) -> "Source":
        """Make a source that learned from no row's label, so leaving a row out changes nothing."""
        return cls(weights, offsets, lambda rows: features[rows] @ weights.T + offsets)


def first_tokens(first_probe: Integers, probes: int) -> Floats:
    """(labels, probes): picks the log-probability of each label's first token, if it was read."""
    return one_hot(first_probe, probes).astype(np.float64)


def tuning_rows(rows: Integers, typical: Flags) -> Integers:
    """Choose the rows to tune on: all of `rows`, or a random part that prefers typical ones."""
    shuffled = np.random.default_rng(0).permutation(rows)
    preferred = shuffled[np.argsort(~typical[shuffled], kind="stable")]
    return np.sort(preferred[:MOST_TUNING_ROWS])


def copy_to_repeats(scores: Floats, original_of_row: Integers) -> None:
    """Give each repeat of a text the scores of the row that stands for it, in place."""
    repeats = np.flatnonzero(original_of_row != np.arange(len(scores)))
    scores[repeats] = scores[original_of_row[repeats]]


def weighted_sum(
    sources: Sequence[tuple[Kinds, Source]], weights: Floats, rows: Readings
) -> tuple[Kinds, Source]:
    """Add up sources into one, which reads every block of features that any of them reads.

    `weights` is (sources,). `rows` serves only to tell the blocks' widths.
    """
    blocks: dict[FeatureKind, Floats] = {}
    for weight, (kinds, source) in zip(weights, sources, strict=True):
        widths = [rows[:1].features(kind).shape[1] for kind in kinds]
        own_blocks = np.hsplit(source.weights, np.cumsum(widths)[:-1])
        for kind, block in zip(kinds, own_blocks, strict=True):
            blocks[kind] = blocks.get(kind, 0) + weight * block

    def left_out(indices: Integers) -> Floats:
        terms = (
            weight * source.left_out(indices)
            for weight, (_, source) in zip(weights, sources, strict=True)
        )
        return np.asarray(sum(terms))

    offsets = weights @ np.array([source.offsets for _, source in sources])
    return tuple(blocks), Source(np.hstack(list(blocks.values())), offsets, left_out)
