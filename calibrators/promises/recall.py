"""The probability above which enough of one label's rows are found."""

import numpy as np
from scipy.stats import binom

from calibrators.evidence import Evidence
from calibrators.promises.promise import Promise, rows_needed


def recall_promise(evidence: Evidence, level: float, *, target: float, label: int) -> Promise:
    both = (_promise(counted, level, target, label) for counted in evidence.deduplicated_and_full)
    return min(both, key=lambda each: (each.threshold is not None, each.threshold))


def _promise(evidence: Evidence, level: float, target: float, label: int) -> Promise:
    """The k-th lowest of n random positives is low enough if k of them fall in the part let go."""
    scores = evidence.cautious_probabilities[:, label]
    positives = np.sort(scores[evidence.truth[:, label]])
    needed = rows_needed(target, level)
    if len(positives) < needed:
        return Promise("too_few_examples", None, 1.0, 0.0, needed, needed - len(positives))
    chances = binom.sf(np.arange(len(positives)), len(positives), 1 - target)
    threshold = float(positives[max(int((chances >= level).sum()), 1) - 1])
    share = float(np.average(scores >= threshold, weights=evidence.weights))
    return Promise("met", threshold, share, 1 - share, needed)
