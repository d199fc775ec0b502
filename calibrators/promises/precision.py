"""The confidence above which accepted rows are right often enough."""

import math
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.special import betainc, betaincinv

from calibrators.arrays import Flags, Floats
from calibrators.evidence import Evidence
from calibrators.novelty import UNFAMILIAR_SHARE
from calibrators.promises.promise import Promise, rows_needed

# The main sequence of tests starts at this share of the rows: on fewer, one error would end it.
MAIN_START_SHARE = 0.25
# Earlier starts find a small sure part of a hard problem. Each takes this much of the risk.
EARLY_START_RISK = 0.1
EARLY_START_FACTORS = (1, 3, 9, 27)  # times the fewest rows that could pass
ROUNDING = 1e-6


def precision_promise(
    evidence: Evidence, level: float, *, target: float, label: int | None = None
) -> Promise:
    """Find the threshold from which precision is at least `target`, at confidence level `level`.

    It covers all predictions; or with `label`, those of that label. It must hold with repeats
    counted once and in full, so the more cautious of the two results is returned.
    """
    promises = [
        _promise(counted, level, target, label) for counted in evidence.deduplicated_and_full
    ]
    return max(promises, key=lambda promise: (promise.threshold or math.inf, promise.more_examples))


def highest_precision(evidence: Evidence, level: float, label: int | None) -> float:
    """A bound on the targets that can be met: the best that any one threshold shows by itself."""
    scores, eligible = scores_and_eligibility(
        evidence.cautious_probabilities, evidence.confidence, evidence.chosen, label
    )
    correct = evidence.correct if label is None else evidence.truth[:, label]
    rows = np.flatnonzero(eligible & evidence.familiar)
    if not len(rows):
        return 0.0
    ranked = rows[np.argsort(-scores[rows], kind="stable")]
    counts = evidence[ranked].counts
    right, wrong = np.cumsum(counts * correct[ranked]), np.cumsum(counts * ~correct[ranked])
    return float(betaincinv(np.maximum(right, ROUNDING), wrong + 1, 1 - level).max())


def scores_and_eligibility(
    probabilities: Floats, confidence: Floats, chosen: Flags, label: int | None
) -> tuple[Floats, Flags]:
    """Return each row's score to compare with the threshold, and whether it can be accepted."""
    if label is None:
        return confidence, np.ones(len(confidence), dtype=bool)
    return probabilities[:, label], chosen[:, label]


def _promise(evidence: Evidence, level: float, target: float, label: int | None) -> Promise:
    """Test one counting of the evidence, without the unfamiliar rows: those are never accepted."""
    scores, eligible = scores_and_eligibility(
        evidence.cautious_probabilities, evidence.confidence, evidence.chosen, label
    )
    correct = evidence.correct if label is None else evidence.truth[:, label]
    eligible = eligible & evidence.familiar
    counts = evidence[eligible].counts if eligible.any() else np.empty(0)
    needed = rows_needed(target, level)
    available = counts.sum()
    if available < needed - ROUNDING:
        usable_share = min(max(available, 1) / len(evidence), 1 - UNFAMILIAR_SHARE)
        more = math.ceil((needed - available) / usable_share)
        return Promise(
            "too_few_examples",
            threshold=None,
            share=0.0,
            automated=0.0,
            min_examples=needed,
            more_examples=more,
        )
    threshold = lowest_threshold(scores[eligible], correct[eligible], counts, target, 1 - level)
    if threshold is None:
        return Promise(
            "unattainable", threshold=None, share=0.0, automated=0.0, min_examples=needed
        )
    share = float(np.average(eligible & (scores >= threshold), weights=evidence.weights))
    return Promise("met", threshold, share=share, automated=share, min_examples=needed)


def lowest_threshold(
    scores: Floats, correct: Flags, counts: Floats, target: float, risk: float
) -> float | None:
    """Find the lowest score from which rows are shown to have precision `target`, or None.

    This is fixed-sequence testing with several starts, as in Learn then Test (Angelopoulos et al.,
    2021). Exact binomial tests run down the ranking. A sequence stops at its first failure, and its
    risk is then spent. One that reaches the next start hands its risk on. The order is fixed
    beforehand, so no other correction for multiple tests is needed.

    The arrays are (rows,). `counts` says how many independent rows each one counts for.
    """
    ranking = np.argsort(-scores, kind="stable")
    ranked_scores = scores[ranking]
    rows_so_far = np.cumsum(counts[ranking])
    errors_so_far = np.cumsum(np.where(correct, 0.0, counts)[ranking])

    passed = []
    risk_in_hand = 0.0
    for sequence in _test_sequences(len(scores), target, risk):
        risk_in_hand += sequence.risk
        checkpoints = _checkpoints(rows_so_far, target, risk_in_hand)
        # From the last checkpoint at or before the start, so that at least one test is made.
        first = max(int(np.searchsorted(checkpoints, sequence.start - 1, side="right")) - 1, 0)
        for rank in checkpoints[first:]:
            if rank >= sequence.end:
                break
            # A threshold cannot separate rows of equal score, so test up to the last of them.
            last = np.searchsorted(-ranked_scores, -ranked_scores[rank], side="right") - 1
            if not _passes(errors_so_far[last], rows_so_far[last], target, risk_in_hand):
                risk_in_hand = 0.0
                break
            passed.append(int(last))
    return float(ranked_scores[max(passed)]) if passed else None


class _TestSequence(NamedTuple):
    start: float  # in rows from the top of the ranking
    end: float
    risk: float


def _test_sequences(rows: int, target: float, risk: float) -> list[_TestSequence]:
    """Split the ranking, and the risk, among the early sequences of tests and the main one."""
    main_start = MAIN_START_SHARE * rows
    early_risk = EARLY_START_RISK * risk
    fewest = rows_needed(target, 1 - early_risk)
    starts = [fewest * factor for factor in EARLY_START_FACTORS]
    early_starts = [start for start in starts if 2 * start <= main_start]
    early = [
        _TestSequence(start, end, early_risk)
        for start, end in pairwise([*early_starts, main_start])
    ]
    main_risk = (1 - EARLY_START_RISK * len(early)) * risk
    return [*early, _TestSequence(main_start, math.inf, main_risk)]


def _checkpoints(rows_so_far: Floats, target: float, risk: float) -> list[int]:
    """List the ranks worth testing: the first at which each number of errors passes, and the last.

    One binary search for each number of errors, all run side by side.
    """
    count = len(rows_so_far)
    errors = np.arange(math.ceil(rows_so_far[-1] * (1 - target)) + 1.0)
    low = np.zeros(len(errors), dtype=int)
    high = np.full(len(errors), count)
    while (low < high).any():
        middle = np.minimum((low + high) // 2, count - 1)
        enough = _passes(errors, rows_so_far[middle], target, risk)
        low = np.where(enough, low, middle + 1)
        high = np.where(enough, middle, high)
    return sorted({*low[low < count].tolist(), count - 1})


def _passes(errors: Floats, rows: Floats, target: float, risk: float) -> Flags:
    """Test whether so few `errors` in `rows` show a precision above `target` (exact binomial)."""
    # The binomial tail as an incomplete beta function, which takes fractions of a row.
    p_value = betainc(np.maximum(rows - errors, ROUNDING), errors + 1, target)
    return np.asarray(p_value <= risk * (1 + ROUNDING))
