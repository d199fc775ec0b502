"""Warnings about figures that are true, and would mislead all the same."""

from collections.abc import Sequence

import numpy as np

from calibrators.evidence import Evidence
from linc.inference.arrays import Flags
from linc.inference.policy import DecisionPolicy
from linc.schemas.calibration import Metrics
from linc.schemas.common import Notice
from linc.schemas.prediction import Guarantee
from service.data.sample import ROWS_TO_TAKE_OVER, SampledRow
from service.evidence.choice import Drift

# A label with this share of the rows can carry an overall figure alone.
DOMINANT_SHARE = 0.6
POOR_RECALL = 0.7
LABELS_NAMED = 3


def drift_warnings(drift: Drift | None) -> list[Notice]:
    if not drift:
        return []
    fresh = drift.outcomes.evidence
    detail = (
        f"Fresh rows did worse than estimated: {fresh.accuracy:.0%} of {len(fresh)} were right. "
        "Promises now rest only on this version's evaluations since then."
    )
    remedy = f"Evaluate it, or add {ROWS_TO_TAKE_OVER} new random rows as `representative`."
    return [Notice(code="drifted", detail=detail, remedy=remedy)]


def refuted_warning() -> Notice:
    return Notice(code="refuted", detail="Fresh rows have shown that this promise does not hold.")


def unlabelled_row_warnings(rows: Sequence[SampledRow], cost: float | None = None) -> list[Notice]:
    """`cost` is the accuracy that they take from a version."""
    count = sum(not each.has_label for each in rows)
    if not count:
        return []
    costs = "" if cost is None else f", which costs {100 * cost:.0f} points"
    detail = (
        f"{count} random rows ({count / len(rows):.0%}) were skipped or have no person's label. "
        f"They count as wrong in accuracy and promises{costs}, and widen the intervals of shares."
    )
    remedy = "Label them, if only as 'other'."
    return [Notice(code="skipped_random_rows", detail=detail, remedy=remedy)]


def model_asked_notice(with_student: Guarantee, without: Guarantee) -> Notice:
    detail = (
        f"The model answers every row, because it accepts about {without.accepted_share:.0%} of "
        f"them at this target, and with its student only {with_student.accepted_share:.0%}."
    )
    return Notice(code="promise_needs_model", detail=detail)


def missed_label_warnings(metrics: Metrics) -> list[Notice]:
    missed = [
        row for row in metrics.by_label if row.recall is not None and row.recall < POOR_RECALL
    ]
    if metrics.majority_accuracy < DOMINANT_SHARE or not missed:
        return []
    worst = sorted(missed, key=lambda row: -row.examples)[:LABELS_NAMED]
    found = "; ".join(
        f"{round((row.recall or 0) * row.examples)} of {row.examples} rows of {row.label!r}"
        for row in worst
    )
    detail = (
        f"Always giving the commonest answer is right {metrics.majority_accuracy:.0%} of the time, "
        f"so accuracy says little here. This version finds {found}."
    )
    remedy = "To miss few rows of a label, predict with `positive_label` and `target_recall`."
    return [Notice(code="rare_label_missed", detail=detail, remedy=remedy)]


def majority_warnings(
    evidence: Evidence,
    labels: Sequence[str],
    policy: DecisionPolicy,
    precision: float | None,
    coverage: float | None,
) -> list[Notice]:
    """Where the rows of the other labels get far less than was promised overall."""
    shares = evidence.weights @ evidence.truth / evidence.weights.sum()
    others = evidence[~evidence.truth[:, shares.argmax()] & evidence.truth.any(axis=1)]
    if shares.max() < DOMINANT_SHARE or not len(others):
        return []
    decided = policy.decide(others.guesses, others.familiar)
    commonest = labels[shares.argmax()]

    def far_short(kept: Flags, target: float) -> bool:
        return not len(kept) or bool(np.mean(~kept) > 2 * (1 - target))

    warnings = []
    overall = policy.label is None and policy.precision and policy.precision.status == "met"
    if precision and overall and decided.refusals:
        right = others.correct[np.array([reason is None for reason in decided.refusals])]
        if far_short(right, precision):
            detail = (
                f"The precision promise is met only thanks to {commonest!r}. Of {len(others)} "
                f"examples with another label, {right.sum()} would be accepted rightly and "
                f"{(~right).sum()} wrongly."
            )
            remedy = "`positive_label` gives a promise about one label."
            warnings.append(Notice(code="precision_by_majority", detail=detail, remedy=remedy))
    if coverage and decided.sets is not None:
        covered = np.asarray((decided.sets & others.truth).any(axis=1))
        if far_short(covered, coverage):
            detail = (
                f"The coverage is met only thanks to {commonest!r}. The sets hold the true label "
                f"for {covered.sum()} of {len(others)} examples with another label."
            )
            remedy = "`positive_label` with `target_recall` gives a promise about one label."
            warnings.append(Notice(code="coverage_by_majority", detail=detail, remedy=remedy))
    return warnings
