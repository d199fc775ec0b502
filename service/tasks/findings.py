"""What is known of a version, for the workbench and the report."""

from linc.schemas.agreement import Agreement
from linc.schemas.findings import DisputedRow, Findings, PrecisionPromise
from service.context import Context
from service.evidence.curves import precision_curve, reliability
from service.evidence.figures import confusions
from service.evidence.rules import Goals
from service.reading.rows import as_sent
from service.tasks.agreement import agreement_of, agreement_warnings
from service.versions.cache import CachedVersion
from service.versions.examples import examples_of

PRECISION_TARGETS = (0.7, 0.8, 0.85, 0.9, 0.93, 0.95, 0.97, 0.98, 0.99)


def findings_of(context: Context, cached: CachedVersion) -> Findings:
    """The report as numbers. It blocks."""
    outcomes = cached.assessment.evidence().picture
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
    return findings


def _promise(cached: CachedVersion, target: float, agreement: Agreement) -> PrecisionPromise:
    rules = cached.assessment.rules(Goals(target))
    assert rules.guarantee
    warnings = rules.warnings + agreement_warnings(agreement, target)
    return PrecisionPromise(target_precision=target, warnings=warnings, **dict(rules.guarantee))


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
