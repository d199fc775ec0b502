"""Sets of labels that hold the true one often enough."""

import numpy as np

from calibrators.evidence import Evidence


def coverage_threshold(evidence: Evidence, coverage: float) -> float | None:
    """Find the probability from which a label enters a set; None if the rows are too few.

    This is split conformal prediction with the true label's probability as the score (Sadinle et
    al., 2019). It must hold with repeats counted once and in full, so the lower threshold is used.
    """
    thresholds = []
    for counted in evidence.deduplicated_and_full:
        threshold = _conformal_quantile(counted, coverage)
        if threshold is None:
            return None
        thresholds.append(threshold)
    return min(thresholds)


def _conformal_quantile(evidence: Evidence, coverage: float) -> float | None:
    """The k-th lowest score of n weighted rows, for k = floor((n + 1) * (1 - coverage))."""
    scores = (evidence.cautious_probabilities * evidence.truth).sum(axis=1)
    ranking = np.argsort(scores)
    weights = evidence.weights / evidence.weights.mean()
    allowed_misses = (len(weights) + 1) * (1 - coverage)
    rank = int((np.cumsum(weights[ranking]) <= allowed_misses + 1e-9).sum())
    return float(scores[ranking[rank - 1]]) if rank else None
