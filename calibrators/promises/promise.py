"""What the promises share: their result, and the cost of testing again."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

from calibrators.evidence import Evidence
from linc.inference.policy import Promise

# All looks after the first add at most this much to its risk.
RISK_OF_LATER_LOOKS = 0.1


# Takes evidence and a confidence level.
Test = Callable[[Evidence, float], Promise]


def rows_needed(target: float, confidence_level: float) -> int:
    """How many rows, with no error among them, it takes to show the target."""
    return max(math.ceil(math.log(1 - confidence_level) / math.log(target)), 1)


def _boldness(promise: Promise) -> tuple[bool, float]:
    return promise.status == "met", promise.automated


def after_looks(
    test: Test, evidence: Evidence, ends: Sequence[int], level: float, failed_before: int = 0
) -> Promise:
    """The promise that `evidence` bears out, given that it grew to each of `ends` rows in turn.

    Whoever tests until a promise is met will meet it by luck in the end. So it must pass on all the
    rows, and also either at the first look or at a level that gets stricter with every look (alpha
    spending). `failed_before` counts earlier looks, at other rows, at which it was not met.
    """
    now = test(evidence, level)
    if now.status != "met":
        return now
    looks = failed_before + len(ends)
    first = Promise("unattainable", None, 0.0, 0.0, now.min_examples)
    for end in ends[:-1]:
        earlier = test(evidence[:end], level)
        if earlier.status != "too_few_examples":
            first = first if failed_before else earlier
            break
        looks -= 1  # nothing could have been promised yet
    if looks <= 1:
        return now
    strict = test(evidence, 1 - (1 - level) * RISK_OF_LATER_LOOKS / (looks * (looks - 1)))
    allowed = max(first, strict, key=_boldness)
    return replace(min(now, allowed, key=_boldness), min_examples=now.min_examples, more_examples=0)
