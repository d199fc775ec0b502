"""What is known of a version, for the workbench and the report."""

import numpy as np

from linc.inference.guesses import entropy
from linc.inference.parents import Parents
from linc.schemas.agreement import Agreement
from linc.schemas.calibration import Metrics
from linc.schemas.findings import (
    DisputedRow,
    Findings,
    FreshRows,
    ParentScores,
    PrecisionPromise,
    RecallPromise,
)
from service.context import Context
from service.evidence.curves import entropy_histogram, precision_curve, reliability
from service.evidence.figures import by_label, confusions
from service.evidence.notices import DOMINANT_SHARE
from service.evidence.outcomes import Outcomes
from service.evidence.rules import Goals
from service.reading.rows import as_sent
from service.tasks.agreement import agreement_of, agreement_warnings
from service.versions.cache import CachedVersion
from service.versions.examples import examples_of

PRECISION_TARGETS = (0.7, 0.8, 0.85, 0.9, 0.93, 0.95, 0.97, 0.98, 0.99)
RECALL_TARGET = 0.9
RARE_LABELS_SHOWN = 10


def findings_of(context: Context, cached: CachedVersion) -> Findings:
    """The report as numbers. It blocks."""
    chosen = cached.assessment.evidence()
    outcomes = chosen.picture
    agreement = agreement_of(context, cached.task)
    own = _promise(cached, cached.state.target_precision, agreement)
    targets = {*PRECISION_TARGETS, own.target_precision}
    if own.best_target:
        targets.add(own.best_target)
    findings = Findings(
        metrics=None,
        promises=[_promise(cached, target, agreement) for target in sorted(targets)],
        curve=[],
        reliability=[],
        confusions=[],
        disputed=_disputed(context, cached),
    )
    if outcomes:
        findings.metrics = cached.assessment.metrics()
        findings.curve = precision_curve(outcomes.evidence.confidence, outcomes.evidence.correct)
        labelled = outcomes.unforfeited
        findings.reliability = reliability(labelled.confidence, labelled.correct)
        findings.confusions = confusions(outcomes)
        _add_before_and_after(findings, outcomes)
        findings.parents = _parent_scores(cached, outcomes)
    if findings.metrics:
        findings.recalls = _recalls(cached, findings.metrics)
    if chosen.fresh and not chosen.drift:
        findings.fresh = FreshRows(rows=len(chosen.fresh), accuracy=chosen.fresh.accuracy)
    return findings


def _add_before_and_after(findings: Findings, outcomes: Outcomes) -> None:
    labelled, raw = outcomes.unforfeited, outcomes.raw
    entropies = entropy(labelled.probabilities, multi_label=outcomes.multi_label)
    most = float(np.log2(len(outcomes.labels)))
    if outcomes.multi_label:
        most = float(entropies.max(initial=1))
    findings.entropy = entropy_histogram(entropies, labelled.correct, most)
    if raw:
        findings.raw_reliability = reliability(raw.confidence.astype(float), raw.correct)
        findings.raw_entropy = entropy_histogram(raw.entropy.astype(float), raw.correct, most)


def _parent_scores(cached: CachedVersion, outcomes: Outcomes) -> ParentScores | None:
    """After a drift the outcomes may be another version's, so they go by their own labels."""
    if not cached.version.parents:
        return None
    seen = outcomes.by_parent(Parents.of(outcomes.labels, cached.version.details.config.parents))
    return ParentScores(accuracy=seen.evidence.accuracy, by_parent=by_label(seen))


def _recalls(cached: CachedVersion, metrics: Metrics) -> list[RecallPromise]:
    """Where one label dominates, what it takes to find the rows of the others."""
    if metrics.majority_accuracy < DOMINANT_SHARE:
        return []
    rare = [
        row.label
        for row in sorted(metrics.by_label, key=lambda row: -row.examples)
        if 0 < row.examples < metrics.examples / 2 and row.label in cached.version.labels
    ]
    promises = []
    for label in rare[:RARE_LABELS_SHOWN]:
        goals = Goals(positive_label=label, target_recall=RECALL_TARGET)
        guarantee = cached.assessment.rules(goals).recall_guarantee
        assert guarantee
        promises.append(RecallPromise(label=label, target_recall=RECALL_TARGET, **dict(guarantee)))
    return promises


def _promise(cached: CachedVersion, target: float, agreement: Agreement) -> PrecisionPromise:
    rules = cached.assessment.rules(Goals(target))
    assert rules.guarantee
    warnings = rules.warnings + agreement_warnings(agreement, target)
    return PrecisionPromise(
        target_precision=target,
        parent_guarantee=rules.parent_guarantee,
        warnings=warnings,
        **dict(rules.guarantee),
    )


def _disputed(context: Context, cached: CachedVersion) -> list[DisputedRow]:
    """The suspected mislabels with their text, but for those that have been erased."""
    suspects = {each.id: each for each in cached.version.details.suspected_mislabels}
    rows = {row.id: row for row in examples_of(context.record, cached)} if suspects else {}
    return [
        DisputedRow(
            id=name,
            fields=rows[name].fields,
            label=as_sent(rows[name].labels, cached.version.multi_label),
            predicted=suspect.predicted,
            confidence=suspect.confidence,
        )
        for name, suspect in suspects.items()
        if name in rows
    ]
