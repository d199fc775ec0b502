"""The confidence above which accepted rows are right often enough."""

import math
from itertools import pairwise

import numpy as np
from scipy.special import betainc

from calibrators.arrays import Flags, Floats
from calibrators.evidence import Evidence
from calibrators.novelty import UNFAMILIAR_SHARE
from calibrators.promises.promise import Promise, rows_needed

# The main walk starts at this share of the rows: on fewer, one unlucky error would end it.
MAIN_START_SHARE = 0.25
# Earlier starts find a small sure part of a hard problem. Each takes this much of the risk.
EARLY_START_RISK = 0.1
EARLY_START_FACTORS = (1, 3, 9, 27)
ROUNDING = 1e-6


def precision_promise(
    evidence: Evidence, level: float, *, target: float, label: int | None = None
) -> Promise:
    """For all answers; or with `label`, for the answers that give it."""
    both = (_promise(counted, level, target, label) for counted in evidence.deduplicated_and_full)
    return max(both, key=lambda each: (each.threshold or math.inf, each.more_examples))


def scores_and_eligibility(
    probabilities: Floats, confidence: Floats, chosen: Flags, label: int | None
) -> tuple[Floats, Flags]:
    """What a threshold is held against, and which rows it can accept at all."""
    if label is None:
        return confidence, np.ones(len(confidence), dtype=bool)
    return probabilities[:, label], chosen[:, label]


def _promise(evidence: Evidence, level: float, target: float, label: int | None) -> Promise:
    scores, eligible = scores_and_eligibility(
        evidence.cautious_probabilities, evidence.confidence, evidence.chosen, label
    )
    correct = evidence.correct if label is None else evidence.truth[:, label]
    eligible = eligible & evidence.familiar
    counts = evidence[eligible].counts if eligible.any() else np.empty(0)
    needed, available = rows_needed(target, level), counts.sum()
    if available < needed - ROUNDING:
        usable = min(max(available, 1) / len(evidence), 1 - UNFAMILIAR_SHARE)
        more = math.ceil((needed - available) / usable)
        return Promise("too_few_examples", None, 0.0, 0.0, needed, more)
    threshold = lowest_threshold(scores[eligible], correct[eligible], counts, target, 1 - level)
    if threshold is None:
        return Promise("unattainable", None, 0.0, 0.0, needed)
    share = float(np.average(eligible & (scores >= threshold), weights=evidence.weights))
    return Promise("met", threshold, share, share, needed)


def lowest_threshold(
    scores: Floats, correct: Flags, counts: Floats, target: float, risk: float
) -> float | None:
    """Exact binomial tests run down the ranking, at the places where one more error is allowed.

    A walk stops at its first failure, and its risk is then spent. One that gets as far as the next
    start hands its risk on. The order is fixed beforehand, so nothing else needs correcting.
    """
    ranking = np.argsort(-scores, kind="stable")
    ranked = scores[ranking]
    rows, errors = np.cumsum(counts[ranking]), np.cumsum((counts * ~correct)[ranking])

    def passes(errors: Floats, rows: Floats, risk: float) -> Flags:
        # The binomial tail, in the form that takes fractions of a row.
        tail = betainc(np.maximum(rows - errors, ROUNDING), errors + 1, target)
        return np.asarray(tail <= risk * (1 + ROUNDING))

    def checkpoints(risk: float) -> list[int]:
        """The first place at which each number of errors would pass."""
        allowed = np.arange(math.ceil(rows[-1] * (1 - target)) + 1.0)
        low, high = np.zeros(len(allowed), dtype=int), np.full(len(allowed), len(rows))
        while (low < high).any():
            middle = np.minimum((low + high) // 2, len(rows) - 1)
            enough = passes(allowed, rows[middle], risk)
            low, high = np.where(enough, low, middle + 1), np.where(enough, middle, high)
        return sorted({*low[low < len(rows)].tolist(), len(rows) - 1})

    quarter = MAIN_START_SHARE * len(rows)
    fewest = rows_needed(target, 1 - risk * EARLY_START_RISK)
    starts = [fewest * factor for factor in EARLY_START_FACTORS if 2 * fewest * factor <= quarter]
    shares = [EARLY_START_RISK] * len(starts) + [1 - EARLY_START_RISK * len(starts)]
    accepted, held = None, 0.0
    for (start, end), share in zip(pairwise([*starts, quarter, math.inf]), shares, strict=True):
        held += share * risk
        places = checkpoints(held)
        # From the last checkpoint at or before the start, so that at least one test is made.
        first = max(int(np.searchsorted(places, start - 1, side="right")) - 1, 0)
        for place in (place for place in places[first:] if place < end):
            # A threshold cannot part rows of equal score.
            last = np.searchsorted(-ranked, -ranked[place], side="right") - 1
            if not passes(errors[last], rows[last], held):
                held = 0.0
                break
            accepted = max(accepted or 0, int(last))
    return None if accepted is None else float(ranked[accepted])
