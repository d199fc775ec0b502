"""Whether new rows, taken together, are like the sample that a promise rests on.

It needs no labels. A difference must be both sure and large, since many rows make any one sure.
The two tests are written out, because an exported student has no SciPy.
"""

import math
from dataclasses import dataclass

import numpy as np

from linc.inference.arrays import Flags, Floats
from linc.schemas.common import Notice

FEWEST_ROWS_TO_TELL = 50
SIGNIFICANCE = 0.005  # of each of the two tests
# In the share of rows that are unfamiliar.
LARGE_RISE = 0.12
# The chance that a row of the sample is surer than a new row. It is a half where they are alike.
LARGE_LEAD = 0.64


@dataclass(frozen=True)
class Impression:
    """What a classifier made of some rows, with each text once."""

    familiar: Flags
    confidence: Floats


def is_unlike(sample: Impression, rows: Impression) -> bool:
    return is_less_familiar(sample, rows) or is_less_sure(sample, rows)


def is_less_familiar(sample: Impression, rows: Impression) -> bool:
    """By Fisher's exact test."""
    if len(rows.familiar) < FEWEST_ROWS_TO_TELL:
        return False
    if sample.familiar.mean() - rows.familiar.mean() < LARGE_RISE:
        return False
    return fisher_p_value(sample.familiar, rows.familiar) < SIGNIFICANCE


def is_less_sure(sample: Impression, rows: Impression) -> bool:
    """By the Mann-Whitney test."""
    if len(rows.confidence) < FEWEST_ROWS_TO_TELL:
        return False
    lead, p_value = mann_whitney(sample.confidence, rows.confidence)
    return lead >= LARGE_LEAD and p_value < SIGNIFICANCE


def unlike_warning(rows: Impression) -> Notice:
    detail = (
        "These rows are plainly unlike the examples, so the promise does not cover them. "
        f"{1 - rows.familiar.mean():.0%} are unfamiliar, and their mean confidence is "
        f"{rows.confidence.mean():.0%}."
    )
    return Notice(code="unlike_examples", detail=detail)


def fisher_p_value(first: Flags, second: Flags) -> float:
    """The one-sided test that `first` is true more often: a hypergeometric tail."""
    trues = int(first.sum() + second.sum())
    log_all_ways = _log_choose(len(first) + len(second), trues)
    return sum(
        math.exp(_log_choose(len(first), k) + _log_choose(len(second), trues - k) - log_all_ways)
        for k in range(int(first.sum()), min(len(first), trues) + 1)
    )


def _log_choose(n: int, k: int) -> float:
    return math.lgamma(n + 1) - math.lgamma(k + 1) - math.lgamma(n - k + 1)


def mann_whitney(first: Floats, second: Floats) -> tuple[float, float]:
    """Return the chance that a value of `first` is the higher of a pair, and the one-sided p-value.

    It is the normal approximation, corrected for ties and for continuity.
    """
    ordered = np.sort(second)
    below = np.searchsorted(ordered, first, side="left")
    not_above = np.searchsorted(ordered, first, side="right")
    wins = float((below + not_above).sum()) / 2
    pairs, count = len(first) * len(second), len(first) + len(second)
    ties = np.unique(np.concatenate([first, second]), return_counts=True)[1].astype(float)
    variance = pairs / 12 * (count + 1 - (ties**3 - ties).sum() / (count * (count - 1)))
    if variance <= 0:  # every value is the same
        return 0.5, 1.0
    return wins / pairs, math.erfc((wins - pairs / 2 - 0.5) / math.sqrt(2 * variance)) / 2
