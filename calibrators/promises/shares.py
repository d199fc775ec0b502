"""A label's share of a pool, from a classifier's guesses and a random sample of true labels.

The guesses only sort rows into strata, and each stratum's share is counted in the sample. So a
biased classifier widens the interval, and does not move it. This is prediction-powered inference
(Angelopoulos et al., 2023) without its normal interval, which fails where mistakes are few.
"""

from dataclasses import dataclass

import numpy as np
from scipy.stats import beta, norm

from calibrators.arrays import Flags, Floats

# Added to the count on the side being bounded. Jeffreys' 0.5 covers too seldom near zero, and
# Clopper and Pearson's 1 is wider than it need be.
CAUTION = 0.75


@dataclass(frozen=True)
class Share:
    estimate: float
    low: float
    high: float


def share_of(
    guessed: Flags, has_it: Flags, lacks_it: Flags, sampled: Flags, rows: int, level: float
) -> Share:
    """Estimate a label's share of a pool by post-stratification, with an interval at `level`.

    The arrays cover a random part of the pool's `rows`, and `sampled` is a random part of that.
    A sampled row that neither has nor lacks the label was skipped. It counts against each bound.
    """
    # (strata, rows): the rows that were guessed to have the label, and the rest, unless empty.
    strata = np.array([guessed, ~guessed])
    strata = strata[strata.any(axis=1)]
    weights = strata.mean(axis=1)
    sample_by_stratum = (strata & sampled).astype(float)
    drawn = sample_by_stratum.sum(axis=1)
    positives = sample_by_stratum @ has_it
    negatives = sample_by_stratum @ lacks_it
    answered = positives + negatives
    # A stratum with no answered row is taken to be as it was guessed.
    guessed_rates = (strata & guessed).any(axis=1)
    rates = np.where(answered > 0, positives / np.maximum(answered, 1), guessed_rates)
    estimate = float(weights @ rates)

    # The weights are themselves from a sample, unless the whole pool was read.
    variance_from_weights = weights @ (rates - estimate) ** 2 * (1 / len(guessed) - 1 / rows)
    squared_margin_from_weights = norm.ppf((1 + level) / 2) ** 2 * variance_from_weights
    finite_population_correction = np.maximum(1 - drawn / (weights * rows), 0)

    def lower_bound(count: Floats) -> float:
        """Add in squares each stratum's distance to its own bound (MOVER: Zou and Donner, 2008)."""
        observed = count / np.maximum(drawn, 1)
        bound = beta.ppf((1 - level) / 2, count + 1 - CAUTION, drawn - count + CAUTION)
        distances = weights * (observed - np.where(count > 0, bound, 0))
        squared_margin = finite_population_correction @ distances**2 + squared_margin_from_weights
        return float(weights @ observed - np.sqrt(squared_margin))

    low = max(lower_bound(positives), 0.0)
    high = min(1 - lower_bound(negatives), 1.0)
    return Share(estimate, low, high)
