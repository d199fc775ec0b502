"""From the chosen evidence to a promise, with part 5 of the rule: fresh rows can always refute."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import Literal, Protocol

from calibrators.evidence import Evidence, pooled
from calibrators.promises.by_label import without_refuted_labels
from calibrators.promises.precision import highest_precision, precision_promise
from calibrators.promises.promise import after_looks, rows_needed
from calibrators.promises.recall import recall_promise
from calibrators.promises.refutation import is_refuted, refuted_after_each_row
from linc.inference.arrays import Flags
from linc.inference.policy import Promise, scores_and_eligibility
from linc.schemas.common import Basis
from service.evidence.audited import Audited
from service.evidence.choice import ChosenEvidence
from service.evidence.outcomes import Outcomes

# Editing disputed rows also makes the mistakes that remain look less confident than new ones are.
RISK_AFTER_EDITS = 0.5
# An audit watches the promise at the `confidence_level` that a request has by default.
USUAL_LEVEL = 0.9
# With fewer, the folds' classifiers say too little about the one that serves.
FEWEST_TEXTS_TO_CROSS_VALIDATE = 30
LOWEST_TARGET_PERCENT = 50


class Claim(Protocol):
    """A figure that can be promised."""

    @property
    def target(self) -> float: ...

    @property
    def share_without_promise(self) -> float: ...

    def test(self, evidence: Evidence, level: float) -> Promise: ...

    def mistakes(self, evidence: Evidence, threshold: float) -> Flags:
        """For each row that a promise with this threshold covers, whether it is a mistake."""


@dataclass(frozen=True)
class Precision:
    target: float
    label: int | None
    share_without_promise: float = 0.0

    def test(self, evidence: Evidence, level: float) -> Promise:
        return precision_promise(evidence, level, target=self.target, label=self.label)

    def covered(self, evidence: Evidence, threshold: float) -> Flags:
        scores, eligible = scores_and_eligibility(
            evidence.cautious_probabilities, evidence.confidence, evidence.chosen, self.label
        )
        return eligible & evidence.familiar & (scores >= threshold)

    def mistakes(self, evidence: Evidence, threshold: float) -> Flags:
        right = evidence.correct if self.label is None else evidence.truth[:, self.label]
        return ~right[self.covered(evidence, threshold)]


@dataclass(frozen=True)
class Recall:
    target: float
    label: int
    multi_label: bool
    share_without_promise: float = 1.0

    def test(self, evidence: Evidence, level: float) -> Promise:
        """A row without a label counts as one of the label's own wherever it would be missed."""
        promise = recall_promise(evidence, level, target=self.target, label=self.label)
        if self.multi_label or promise.threshold is None:  # `counted_wrong` has seen to the first
            return promise
        unflagged = evidence.probabilities[:, self.label] < promise.threshold
        truth = evidence.truth.copy()
        truth[~truth.any(axis=1) & unflagged, self.label] = True
        worst_case = replace(evidence, truth=truth)
        return recall_promise(worst_case, level, target=self.target, label=self.label)

    def mistakes(self, evidence: Evidence, threshold: float) -> Flags:
        missed: Flags = evidence.cautious_probabilities[:, self.label] < threshold
        return missed[evidence.truth[:, self.label]]


def promise_of(claim: Claim, chosen: ChosenEvidence, level: float) -> tuple[Promise, Basis]:
    """What the sample and the tests bear out, unless an audit of live rows has refuted it."""
    promise, basis = _promise_before_audit(claim, chosen, level)
    if chosen.audited is None or promise.threshold is None:
        return promise, basis
    is_refuted_live = audit_refutes(chosen.audited, claim, as_served(claim, chosen, promise, basis))
    # Asking for more, or at another level, moves the threshold. That must not bring it back.
    watched = Precision(chosen.audited.settings.target_precision, None)
    if isinstance(claim, Precision) and claim.label is None and claim.target >= watched.target:
        usual = as_served(watched, chosen, *_promise_before_audit(watched, chosen, USUAL_LEVEL))
        is_refuted_live |= audit_refutes(chosen.audited, watched, usual)
    if is_refuted_live:
        return _no_promise("refuted", claim, level), "held_out"
    return promise, basis


def as_served(claim: Claim, chosen: ChosenEvidence, promise: Promise, basis: Basis) -> Promise:
    """A promise about all labels leaves out those that plainly fall short of it."""
    evidence = chosen.resting_on(basis)
    if evidence and isinstance(claim, Precision) and claim.label is None:
        return without_refuted_labels(promise, evidence, claim.target)
    return promise


def audit_refutes(audited: Audited, claim: Claim, promise: Promise) -> bool:
    if promise.threshold is None:
        return False
    mistakes = claim.mistakes(audited.evidence[audited.unrefused(promise)], promise.threshold)
    return bool(refuted_after_each_row(mistakes, claim.target)[-1:].any())


def _promise_before_audit(
    claim: Claim, chosen: ChosenEvidence, level: float
) -> tuple[Promise, Basis]:
    """Fresh rows are the better evidence. Where they are too few, cross-validation stands in."""
    failures = [tests for tests in chosen.inherited if _fails(claim, tests, level)]
    fresh = _on_tests(claim, chosen.own, level, len(failures))
    if fresh.status == "met":
        if refutes(chosen.against_own, claim, fresh):
            return _no_promise("refuted", claim, level), "held_out"
        return fresh, "held_out"

    estimated = _on_estimate(claim, chosen.estimate, level)
    if refutes(chosen.against_estimate, claim, estimated):
        return _no_promise("refuted", claim, level), "held_out"
    if chosen.own and fresh.status == "too_few_examples" and not chosen.standing_estimate:
        return fresh, "held_out"
    # Fitting again must not bring back what the last test of an ancestor took away.
    still_fails = bool(failures) and failures[-1] is chosen.inherited[-1]
    if fresh.status == "unattainable" or chosen.drift or still_fails:
        return _no_promise("unattainable", claim, level), "held_out"
    return estimated, "cross_validation"


def best_target(claim: Precision, chosen: ChosenEvidence, level: float) -> float | None:
    """The highest whole percentage below the claim's target that would be met."""
    ceilings = (highest_precision(each, level, claim.label) for each in chosen.best_first)
    ceiling = max(ceilings, default=0.0)
    highest = min(math.floor(100 * ceiling), math.ceil(round(100 * claim.target, 6)) - 1)
    for percent in range(highest, LOWEST_TARGET_PERCENT - 1, -1):
        promise, _ = promise_of(replace(claim, target=percent / 100), chosen, level)
        if promise.status == "met":
            return percent / 100
    return None


def refutes(tests: Sequence[Evidence], claim: Claim, promise: Promise) -> bool:
    if promise.threshold is None:
        return False
    mistakes = [claim.mistakes(each[each.distinct], promise.threshold) for each in tests]
    return is_refuted(mistakes, claim.target)


def _fails(claim: Claim, tests: Sequence[Evidence], level: float) -> bool:
    return _on_tests(claim, tests, level).status == "unattainable"


def _on_tests(claim: Claim, tests: Sequence[Evidence], level: float, failures: int = 0) -> Promise:
    if not tests:
        return _no_promise("too_few_examples", claim, level)
    return after_looks(
        claim.test, pooled(tests), list(accumulate(map(len, tests))), level, failures
    )


def _on_estimate(claim: Claim, estimate: Outcomes | None, level: float) -> Promise:
    if estimate is None:
        return _no_promise("too_few_examples", claim, level)
    evidence = estimate.evidence
    if evidence.text_count < FEWEST_TEXTS_TO_CROSS_VALIDATE:
        too_few = _no_promise("too_few_examples", claim, level)
        more = claim.test(evidence, level).more_examples
        more = max(more, FEWEST_TEXTS_TO_CROSS_VALIDATE - evidence.text_count)
        return replace(too_few, more_examples=more)
    if (evidence.carried & ~evidence.correct).any():
        level = 1 - (1 - level) * RISK_AFTER_EDITS
    return after_looks(claim.test, evidence, [*estimate.looks, len(evidence)], level)


def _no_promise(
    status: Literal["too_few_examples", "unattainable", "refuted"], claim: Claim, level: float
) -> Promise:
    needed = rows_needed(claim.target, level)
    more = needed if status == "too_few_examples" else 0
    return Promise(status, None, claim.share_without_promise, 0.0, needed, more)
