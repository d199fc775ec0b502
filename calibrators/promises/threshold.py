"""The lowest score from which ranked rows show a precision, with a known risk of being wrong.

A cut-off passes if the rows above it have so few errors that an exact binomial test rejects a
precision below the target. Only one cut-off for each number of errors is worth testing: the first
at which that many would pass. So the tests are named by the errors that they allow.

The scores alone say which tests are likely to pass. Those are tested together, so that one early
mistake cannot void them all (a step-down procedure). If the last of them passes, the rest are
tested one by one (fixed-sequence testing, as in Learn then Test, Angelopoulos et al., 2021).
"""

from functools import lru_cache

import numpy as np
from scipy.signal import fftconvolve
from scipy.special import betainc
from scipy.stats import binom, nbinom, poisson

from linc.inference.arrays import Flags, Floats, Integers

ROUNDING = 1e-6
# Even the surest rows have some wrong labels.
LEAST_ERROR_RATE = 0.01
# A test is likely if it has this much of the likeliest one's chance to pass.
LIKELY = 0.8
MOST_TESTED_TOGETHER = 32
BISECTIONS = 7
LONGEST_DIRECT_CONVOLUTION = 500


class _Ranking:
    """Rows in order of falling score. `counts` says how many independent rows each counts for."""

    def __init__(self, scores: Floats, correct: Flags, counts: Floats, target: float) -> None:
        order = np.argsort(-scores, kind="stable")
        self.target = target
        self.scores = scores[order]
        self.rows = np.cumsum(counts[order])
        self.errors = np.cumsum(np.where(correct, 0.0, counts)[order])
        error_rates = np.minimum(1 - self.scores + LEAST_ERROR_RATE, 1)
        self.expected_errors = np.cumsum(counts[order] * error_rates)

    def ranks(self, allowed: Integers, level: float) -> Integers:
        """Each test's cut-off. It is past the last row where there are too few for that test."""
        return np.searchsorted(self.rows, _rows_needed(allowed, self.target, level) - ROUNDING)

    def passes(self, ranks: Integers, level: float) -> Flags:
        last_rank = len(self.rows) - 1
        # A threshold cannot separate rows of equal score, so test up to the last of them.
        scores = self.scores[np.minimum(ranks, last_rank)]
        last = np.searchsorted(-self.scores, -scores, side="right") - 1
        right = np.maximum(self.rows[last] - self.errors[last], ROUNDING)
        # The binomial tail as an incomplete beta function, which takes fractions of a row.
        p_values = betainc(right, self.errors[last] + 1, self.target)
        return np.asarray((ranks <= last_rank) & (p_values <= level * (1 + ROUNDING)))


def lowest_threshold(
    scores: Floats, correct: Flags, counts: Floats, target: float, risk: float
) -> float | None:
    """Return None if no threshold passes. The arrays are (rows,)."""
    ranking = _Ranking(scores, correct, counts, target)
    rows = int(ranking.rows[-1] + ROUNDING)
    allowed = np.arange(int(rows * (1 - target)) + 1)
    allowed = allowed[ranking.ranks(allowed, risk) < len(scores)]
    if not len(allowed):
        return None

    together = _likely_tests(ranking, allowed, risk)
    later = allowed[allowed > together[-1]]
    reached = None
    while len(together):
        level = _shared_level(tuple(together.tolist()), rows, target, risk)
        ranks = ranking.ranks(together, level)
        passed = np.flatnonzero(ranking.passes(ranks, level))
        if not len(passed):
            return None if reached is None else float(ranking.scores[reached])
        reached = max(int(ranks[passed[-1]]), reached or 0)
        together = together[passed[-1] + 1 :]

    assert reached is not None
    ranks = np.append(ranking.ranks(later, risk), len(scores) - 1)
    in_a_row = np.logical_and.accumulate(ranking.passes(ranks, risk))
    return float(ranking.scores[ranks[in_a_row].max(initial=reached)])


def _likely_tests(ranking: _Ranking, allowed: Integers, risk: float) -> Integers:
    """No label is looked at, so this choice costs no risk."""
    chances = poisson.cdf(allowed, ranking.expected_errors[ranking.ranks(allowed, risk)])
    likely = allowed[chances >= LIKELY * chances.max()]
    spread = np.linspace(likely[0], likely[-1], MOST_TESTED_TOGETHER)
    return np.unique(spread.round().astype(int))


def _rows_needed(allowed: Integers, target: float, level: float) -> Integers:
    """The fewest rows in which so many errors pass."""
    right = nbinom.ppf(1 - level, allowed + 1, 1 - target)
    return np.asarray(right + allowed + 1).astype(int)


@lru_cache(maxsize=4096)
def _shared_level(allowed: tuple[int, ...], rows: int, target: float, risk: float) -> float:
    """The highest level for these tests at which any passes with at most the chance `risk`."""
    low, high = risk / len(allowed), risk  # the first is Bonferroni's, which is always safe
    for _ in range(BISECTIONS if len(allowed) > 1 else 0):
        middle = (low + high) / 2
        if _chance_of_any_pass(np.array(allowed), rows, target, middle) <= risk:
            low = middle
        else:
            high = middle
    return low


def _chance_of_any_pass(allowed: Integers, rows: int, target: float, level: float) -> float:
    """In the worst case, where every row is right with just the chance `target`."""
    needed = _rows_needed(allowed, target, level)
    steps = np.diff(needed[needed <= rows], prepend=0)
    errors = np.arange(allowed[-1] + 1)
    new_errors = binom.pmf(errors, steps[:, None], 1 - target)
    # For each number of errors so far, the chance of having it with no test passed yet.
    chances = (errors == 0).astype(float)
    total = 0.0
    convolve = np.convolve if len(errors) <= LONGEST_DIRECT_CONVOLUTION else fftconvolve
    for most, step in zip(allowed, new_errors, strict=False):
        chances = convolve(chances, step)[: len(errors)]
        total += chances[: most + 1].sum()
        chances[: most + 1] = 0
    return total
