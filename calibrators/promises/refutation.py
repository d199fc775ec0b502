"""Whether fresh rows show that a promise does not hold."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit, logsumexp

from linc.inference.arrays import Flags, Floats, Integers

# The alternatives: the odds of a mistake are so many times those that the promise allows.
WORSE_ODDS = np.array([1.6, 2.5, 4.0, 8.0, 32.0])


@dataclass(frozen=True)
class RiskPlan:
    """How the risk of a false alarm is shared among the steps at which a fall might begin."""

    false_alarms: float
    first_step: float  # its share. The rest is for later falls, which good months would hide
    half_spent_after: int  # of that rest, in steps

    def weights(self, steps: int) -> Floats:
        """(steps,). However many they are, they add up to at most one."""
        left = self.half_spent_after / (self.half_spent_after + np.arange(steps))
        return np.concatenate([[self.first_step], (1 - self.first_step) * -np.diff(left)])[:steps]


# A step is a whole test, of which a version has few; or one row of an audit, which has thousands.
BY_TEST = RiskPlan(false_alarms=0.05, first_step=0.75, half_spent_after=1)
BY_ROW = RiskPlan(false_alarms=0.10, first_step=0.25, half_spent_after=1000)


def is_refuted(batches: Sequence[Flags], target: float) -> bool:
    """`batches` say of each row that the promise covered whether it was a mistake, oldest first."""
    mistakes = np.array([each.sum() for each in batches if len(each)])
    rows = np.array([len(each) for each in batches if len(each)])
    return bool(refuted_after(mistakes, rows, target, BY_TEST)[-1:].any())


def refuted_after_each_row(mistakes: Flags, target: float) -> Flags:
    """The same test, for rows that come one at a time."""
    return refuted_after(mistakes.astype(int), np.ones(len(mistakes), dtype=int), target, BY_ROW)


def refuted_after(mistakes: Integers, rows: Integers, target: float, plan: RiskPlan) -> Flags:
    """For each step, of so many rows and mistakes, whether the promise then stands refuted.

    The statistic is a mixture of likelihood ratios over alternatives and starting points. While the
    promise holds it is a supermartingale, so by Ville's inequality it reaches 1 / `false_alarms`
    with at most that chance, however often it is looked at. The refutation then stands until newer
    rows bring it back below 1.
    """
    if not len(rows):
        return np.zeros(0, dtype=bool)
    gains = _log_ratios(mistakes, rows, target)
    so_far = np.cumsum(gains, axis=0)
    # A start's ratio is the total so far, less the total before that start.
    starts = np.log(plan.weights(len(rows)) / len(WORSE_ODDS))[:, None] - (so_far - gains)
    log_statistic = logsumexp(so_far + np.logaddexp.accumulate(starts, axis=0), axis=1)

    steps = np.arange(len(rows))
    last_alarm = np.maximum.accumulate(
        np.where(log_statistic >= -np.log(plan.false_alarms), steps, -1)
    )
    last_lift = np.maximum.accumulate(np.where(log_statistic < 0, steps, -1))
    return np.asarray(last_alarm > last_lift)


def likeliest_start(mistakes: Flags, target: float) -> int:
    """The row at which a fall most probably began."""
    gains = _log_ratios(mistakes.astype(int), np.ones(len(mistakes), dtype=int), target)
    from_each_row = logsumexp(np.cumsum(gains[::-1], axis=0)[::-1], axis=1)
    return int(np.argmax(from_each_row + np.log(BY_ROW.weights(len(mistakes)))))


def _log_ratios(mistakes: Integers, rows: Integers, target: float) -> Floats:
    """(steps, alternatives): how much likelier each step is than under the promise, as a log."""
    worse = expit(logit(1 - target) + np.log(WORSE_ODDS))
    per_mistake, per_success = np.log(worse / (1 - target)), np.log((1 - worse) / target)
    return np.outer(mistakes, per_mistake) + np.outer(rows - mistakes, per_success)
