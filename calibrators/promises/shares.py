"""A label's share of a pool, from a classifier's guesses and a random sample of true labels.

The guesses only sort rows into strata, and each stratum's share is counted in the sample. So a
biased classifier widens the interval, and does not move it. This is prediction-powered inference
(Angelopoulos et al., 2023) without its normal interval, which fails where mistakes are few.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import betaincinv, ndtri

from linc.inference.arrays import Flags, Floats

# Added to the count on the side being bounded. Jeffreys' 0.5 covers too seldom near zero, and
# Clopper and Pearson's 1 is wider than it need be.
CAUTION = 0.75
# In a group's estimate, the whole pool's rate in a stratum counts as this many of its own rows.
ROWS_BORROWED = 10
FEWEST_ROWS_TO_EXTRAPOLATE = 10


@dataclass(frozen=True)
class Share:
    estimate: float
    low: float
    high: float
    rates: Floats  # of the label among the rows that were guessed to have it, and among the rest


@dataclass(frozen=True)
class Observed:
    """What is known about one label, in a random part of some rows."""

    guessed: Flags
    sampled: Flags  # a random part of that part
    # A sampled row that neither has nor lacks the label was skipped. It counts against each bound.
    has_it: Flags
    lacks_it: Flags


def share_of(observed: Observed, rows: int, level: float, whole: Share | None = None) -> Share:
    """Estimate a label's share of `rows` rows by post-stratification, with an interval at `level`.

    For a group of a pool, `whole` is the pool's share, and steadies the estimate. The interval
    rests on the group's own rows alone, since a classifier may be poor in just that group.
    """
    strata = np.array([observed.guessed, ~observed.guessed])
    weights = strata.mean(axis=1)
    sample_by_stratum = (strata & observed.sampled).astype(float)
    drawn = sample_by_stratum.sum(axis=1)
    positives = sample_by_stratum @ observed.has_it
    negatives = sample_by_stratum @ observed.lacks_it
    answered = positives + negatives
    # A stratum with no answered row is taken to be as it was guessed.
    rates = np.where(answered > 0, positives / np.maximum(answered, 1), [1.0, 0.0])
    estimate = float(weights @ rates)

    # The weights are themselves from a sample, unless all the rows were read.
    read = len(observed.guessed)
    variance_from_weights = weights @ (rates - estimate) ** 2 * (1 / read - 1 / rows)
    squared_margin_from_weights = ndtri((1 + level) / 2) ** 2 * variance_from_weights
    finite_population_correction = np.maximum(1 - drawn / np.maximum(weights * rows, 1), 0)

    def lower_bound(count: Floats) -> float:
        """Add in squares each stratum's distance to its own bound (MOVER: Zou and Donner, 2008)."""
        seen = count / np.maximum(drawn, 1)
        bound = betaincinv(count + 1 - CAUTION, drawn - count + CAUTION, (1 - level) / 2)
        distances = weights * (seen - np.where(count > 0, bound, 0))
        squared_margin = finite_population_correction @ distances**2 + squared_margin_from_weights
        stratified = float(weights @ seen - np.sqrt(squared_margin))
        total = drawn.sum()
        if not total or count.sum() < total:
            return stratified
        # Where every sampled row is on this side, the strata have only made the sample smaller.
        distance = 1 - betaincinv(total + 1 - CAUTION, CAUTION, (1 - level) / 2)
        return max(stratified, float(1 - distance * math.sqrt(1 - total / rows)))

    low = max(lower_bound(positives), 0.0)
    high = min(1 - lower_bound(negatives), 1.0)
    if whole:
        rates = (positives + ROWS_BORROWED * whole.rates) / (answered + ROWS_BORROWED)
        estimate = float(np.clip(weights @ rates, low, high))
    return Share(estimate, low, high, rates)


def rows_to_narrow(margin: float, wanted: float, measured: int, rows: int, level: float) -> int:
    """About how many more of `rows` rows to measure, to take an interval's `margin` to `wanted`."""
    if margin <= wanted or measured >= rows:
        return 0
    # A margin's square is in proportion to 1 / measured - 1 / rows. It is largest at one half.
    spread = (ndtri((1 + level) / 2) / 2) ** 2
    if measured >= FEWEST_ROWS_TO_EXTRAPOLATE:
        spread = margin**2 / (1 / measured - 1 / rows)
    needed = 1 / (wanted**2 / spread + 1 / rows)
    return max(math.ceil(needed) - measured, 1)
