"""Whether fresh rows show that a promise does not hold."""

from collections.abc import Sequence

import numpy as np
from scipy.special import expit, logit, logsumexp

from calibrators.arrays import Flags

FALSE_ALARMS = 0.05
# The alternatives: the odds of a mistake are so many times those that the promise allows.
WORSE_ODDS = np.array([1.6, 2.5, 4.0, 8.0, 32.0])
# The rest of the risk goes to falls that begin at a later batch, which good months would hide.
WEIGHT_OF_FIRST_START = 0.75


def is_refuted(batches: Sequence[Flags], target: float) -> bool:
    """`batches` say of each row that the promise covered whether it was a mistake, oldest first.

    The statistic is a mixture of likelihood ratios over alternatives and starting points. While the
    promise holds it is a supermartingale, so by Ville's inequality it reaches 1 / FALSE_ALARMS with
    at most that chance, however often it is looked at. The refutation then stands until newer rows
    bring it back below 1.
    """
    worse = expit(logit(1 - target) + np.log(WORSE_ODDS))
    per_mistake, per_success = np.log(worse / (1 - target)), np.log((1 - worse) / target)
    log_ratios = np.empty((0, len(worse)))  # (starts, alternatives), with their weights
    refuted = False
    for start, mistakes in enumerate((each for each in batches if len(each)), start=1):
        weight = WEIGHT_OF_FIRST_START
        if start > 1:
            weight = (1 - WEIGHT_OF_FIRST_START) / (start * (start - 1))
        log_ratios = np.vstack([log_ratios, np.full(len(worse), np.log(weight / len(worse)))])
        log_ratios += mistakes.sum() * per_mistake + (~mistakes).sum() * per_success
        needed = 1.0 if refuted else 1 / FALSE_ALARMS
        refuted = bool(logsumexp(log_ratios) >= np.log(needed))
    return refuted
