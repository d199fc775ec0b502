"""The probability above which enough of one label's rows are found."""

import numpy as np
from scipy.stats import binom

from calibrators.evidence import Evidence
from calibrators.promises.promise import rows_needed
from linc.inference.policy import Promise


def recall_promise(evidence: Evidence, level: float, *, target: float, label: int) -> Promise:
    """Find the threshold that flags at least `target` of a label's rows, at confidence `level`.

    It must hold with repeats counted once and in full, so the more cautious of the two results is
    returned: one with no threshold, or else the lower.
    """
    promises = [
        _promise(counted, level, target, label) for counted in evidence.deduplicated_and_full
    ]
    return min(promises, key=lambda promise: (promise.threshold is not None, promise.threshold))


def _promise(evidence: Evidence, level: float, target: float, label: int) -> Promise:
    """Take the k-th lowest score of the label's rows, as a one-sided tolerance limit (Wilks, 1941).

    That score is low enough if at least k of the rows lie in the lowest `1 - target` of all such
    rows, which has a binomial probability. k is the largest for which that reaches `level`.
    """
    scores = evidence.cautious_probabilities[:, label]
    positives = np.sort(scores[evidence.truth[:, label]])
    needed = rows_needed(target, level)
    if len(positives) < needed:
        return Promise(
            "too_few_examples",
            threshold=None,
            share=1.0,
            automated=0.0,
            min_examples=needed,
            more_examples=needed - len(positives),
        )
    chance_low_enough = binom.sf(np.arange(len(positives)), len(positives), 1 - target)
    k = max(int((chance_low_enough >= level).sum()), 1)
    threshold = float(positives[k - 1])
    share = float(np.average(scores >= threshold, weights=evidence.weights))
    return Promise("met", threshold, share=share, automated=1 - share, min_examples=needed)
