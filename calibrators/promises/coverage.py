"""Sets of labels that hold the true one often enough."""

import numpy as np

from calibrators.arrays import Flags, Floats
from calibrators.evidence import Evidence


def coverage_threshold(evidence: Evidence, coverage: float) -> float | None:
    """The conformal cut-off for a label to enter a set; None if there are too few rows for one."""
    both = [_threshold(counted, coverage) for counted in evidence.deduplicated_and_full]
    return None if None in both else min(each or 0.0 for each in both)


def _threshold(evidence: Evidence, coverage: float) -> float | None:
    of_truth = (evidence.cautious_probabilities * evidence.truth).sum(axis=1)
    ranking = np.argsort(of_truth)
    weights = evidence.weights / evidence.weights.mean()
    rank = int((np.cumsum(weights[ranking]) <= (len(weights) + 1) * (1 - coverage) + 1e-9).sum())
    return float(of_truth[ranking[rank - 1]]) if rank else None


def prediction_sets(probabilities: Floats, threshold: float) -> Flags:
    """(rows, labels): the labels that reach the threshold. The top label is always in."""
    members = (probabilities >= threshold) & (probabilities > 0)
    members[np.arange(len(members)), probabilities.argmax(axis=1)] = True
    return members
