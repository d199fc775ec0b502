"""What is known of a version, for the workbench and the report."""

from linc.schemas.findings import DisputedRow, Findings, PrecisionPromise
from linc.schemas.prediction import PredictOptions
from service.context import Context
from service.evidence.choice import standing_of
from service.evidence.curves import precision_curve, reliability
from service.evidence.figures import confusions
from service.evidence.terms import terms_for
from service.evidence.verdict import current_metrics
from service.reading.rows import as_sent
from service.store.members import Role
from service.versions.cache import CachedVersion
from service.versions.history import member_rows

PRECISION_TARGETS = (0.7, 0.8, 0.85, 0.9, 0.93, 0.95, 0.97, 0.98, 0.99)


def findings_of(context: Context, cached: CachedVersion) -> Findings:
    """It blocks."""
    fall = standing_of(cached).fall
    outcomes = fall.outcomes if fall else cached.history.estimate
    answers = outcomes and (outcomes.evidence.confidence, outcomes.evidence.correct)
    return Findings(
        metrics=current_metrics(cached) if outcomes else None,
        promises=[_promise(cached, target) for target in PRECISION_TARGETS],
        curve=precision_curve(*answers) if answers else [],
        reliability=reliability(*answers) if answers else [],
        confusions=confusions(outcomes) if outcomes else [],
        disputed=_disputed(context, cached),
    )


def _promise(cached: CachedVersion, target: float) -> PrecisionPromise:
    options = PredictOptions(task=cached.task, target_precision=target)
    terms = terms_for(cached.version, standing_of(cached), options)
    assert terms.guarantee
    return PrecisionPromise(
        target_precision=target, warnings=terms.warnings, **dict(terms.guarantee)
    )


def _disputed(context: Context, cached: CachedVersion) -> list[DisputedRow]:
    """Without the rows that have been erased."""
    suspects = {each.id: each for each in cached.version.details.suspected_mislabels}
    current = cached.members.having(Role.CURRENT)
    events = context.rows.events(cached.task, current, with_fields=False)
    wanted = [number for number, event in events.items() if event["id"] in suspects]
    found = member_rows(context.rows, cached.task, cached.members, wanted)
    rows = {row.id: row for row in found if not row.erased}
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
