"""The confidence above which accepted rows are right often enough."""

import math

import numpy as np
from scipy.special import betaincinv

from calibrators.evidence import Evidence
from calibrators.novelty import UNFAMILIAR_SHARE
from calibrators.promises.promise import rows_needed
from calibrators.promises.threshold import ROUNDING, lowest_threshold
from linc.inference.policy import Promise, scores_and_eligibility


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
