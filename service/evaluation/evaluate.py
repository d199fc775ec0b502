"""Tests a frozen version on fresh labelled rows."""

import asyncio
from collections.abc import Iterable
from dataclasses import replace
from datetime import UTC, datetime

import numpy as np

from calibrators.arrays import Flags
from calibrators.evidence import Evidence, difference_p_value
from calibrators.novelty import Novelty
from calibrators.readings import Readings
from calibrators.students.student import Student
from linc.schemas.common import Notice, Usage
from linc.schemas.prediction import Drift, EvaluateRequest, Evaluation
from service.context import Context
from service.errors import InvalidInput
from service.evidence.choice import (
    DRIFT_SIGNIFICANCE,
    FEWEST_FRESH_TEXTS,
    Standing,
    choose_evidence,
    has_fallen,
)
from service.evidence.figures import before_calibration, confusions, metrics_of
from service.evidence.notices import missed_label_warnings
from service.evidence.terms import check_targets, terms_for
from service.reading.reader import ReportProgress, truncation_warnings
from service.reading.rows import (
    Row,
    check_labels,
    contradictions,
    dropped_columns,
    labelled_rows,
    truth_matrix,
)
from service.reading.spelling import spelt_alike
from service.store.members import Role
from service.versions.cache import CachedVersion
from service.versions.history import PastEvaluation
from service.versions.nearby import familiar_rows
from service.versions.outcomes import Outcomes
from service.versions.students import features_of


async def evaluate(
    context: Context,
    task: str,
    request: EvaluateRequest,
    progress: ReportProgress | None = None,
    job_id: str | None = None,
) -> Evaluation:
    cached = await context.cache.load(task, request.version)
    check_targets(cached.version, request)
    fresh, warnings = await asyncio.to_thread(_fresh_rows, context, cached, request)

    await context.model_check.ensure(cached)
    reader, rows = context.reader(), list(fresh.values())
    plan, fields = cached.version.serving_plan, [row.fields for row in rows]
    read = await reader.read_all(plan, fields, list(fresh), progress)
    warnings += truncation_warnings(read.truncated)
    novelty = await context.nearby.novelty(cached)
    students: Iterable[tuple[Flags, Student]] = ()
    if cached.version.student:
        ready = await context.students.of(cached)
        students = context.students.strangers_to(cached, ready.student, rows)

    cached = await context.cache.load(task, cached.number)  # with any evaluation made meanwhile
    evaluation, outcomes, fell = await asyncio.to_thread(
        _score, cached, request, rows, read.rows, novelty, students, reader.usage
    )
    evaluation.warnings[:0] = warnings
    await asyncio.to_thread(
        context.evaluations.add,
        task,
        cached.number,
        outcomes,
        fell=fell,
        job_id=job_id,
        result=evaluation.model_dump(mode="json"),
    )
    context.cache.forget(task)
    return evaluation


def _fresh_rows(
    context: Context, cached: CachedVersion, request: EvaluateRequest
) -> tuple[dict[str, Row], list[Notice]]:
    """By their place in the request, the rows that the version has not seen."""
    version = cached.version
    names = version.plan.prompt.template.fields
    given, warnings = spelt_alike(
        labelled_rows(request.examples, names, "examples"), version.labels
    )
    check_labels(given, version.labels, "examples", version.multi_label)
    warnings += dropped_columns(request.examples, names) + contradictions(given)

    labelled = cached.members.having(Role.CURRENT | Role.SAMPLED)
    stored = context.rows.events(cached.task, labelled, with_fields=False)
    seen = {event["digest"] for event in stored.values()}
    fresh = {f"examples[{i}]": row for i, row in enumerate(given) if row.digest not in seen}
    if not fresh:
        raise InvalidInput(
            "no_fresh_examples",
            f"Version {cached.number} was fitted on every one of these rows. Send rows that it "
            "has not seen.",
        )
    if left_out := len(given) - len(fresh):
        detail = f"{left_out} of the rows were left out, because the version was fitted on them."
        warnings.append(Notice(code="fitted_rows_left_out", detail=detail))
    known = sum(bool(stored[event]["digest"]) for event in cached.members.having(Role.CURRENT))
    if erased := version.row_count - known:
        detail = (
            f"{erased} of the version's rows have been erased, and cannot be recognised. "
            "If they are among these, the figures are too good."
        )
        warnings.append(Notice(code="erased_rows_unknown", detail=detail))
    return fresh, warnings


def _score(
    cached: CachedVersion,
    request: EvaluateRequest,
    rows: list[Row],
    read: Readings,
    novelty: Novelty | None,
    students: Iterable[tuple[Flags, Student]],
    usage: Usage,
) -> tuple[Evaluation, str, bool]:
    """The answer, the outcomes to store, and whether they fell short of the estimate."""
    version, history = cached.version, cached.history
    evidence = Evidence.of(
        version.classifier.classify(read),
        truth_matrix(rows, version.labels),
        familiar_rows(novelty, read),
        np.array([int(row.digest[:15], 16) for row in rows]),  # to know a text that comes again
    )
    exact = Outcomes(version.labels, version.multi_label, evidence)
    if version.student:
        features, alone = features_of(version.plan, rows, read.embedding), evidence
        for group, student in students:
            alone = student.answer(features[group], alone=True).over(alone, group)
            evidence = student.answer(features[group], alone=False).over(evidence, group)
        ways = {"model": exact, "student": replace(exact, evidence=alone)}
        fallen = [
            way
            for way, each in ways.items()
            if history.estimate and has_fallen(history.estimate.way(way).evidence, each.evidence)
        ]
        exact = replace(exact, evidence=evidence, ways=ways, fallen_ways=fallen)
    metrics = metrics_of(exact, "held_out", before_calibration(evidence, read))
    stored = Outcomes.load(document := exact.dump())

    estimate = history.estimate.evidence if history.estimate else None
    counts = evidence.text_count >= FEWEST_FRESH_TEXTS
    fell = bool(counts and estimate and has_fallen(estimate, evidence))
    this = PastEvaluation(cached.number, datetime.now(UTC), fell, stored)
    standing = choose_evidence(replace(history, evaluations=[*history.evaluations, this]))
    serving = terms_for(version, standing, request)
    own = terms_for(version, Standing(None, stored.evidence, [len(evidence)]), request)
    assert own.guarantee

    warnings = serving.warnings + missed_label_warnings(metrics)
    if not counts:
        detail = (
            f"With fewer than {FEWEST_FRESH_TEXTS} fresh rows, /predict does not use this test."
        )
        warnings.append(Notice(code="few_examples", detail=detail))
    evaluation = Evaluation(
        task=cached.task,
        version=cached.number,
        metrics=metrics,
        by_label=metrics.by_label,
        confusions=confusions(exact),
        drift=_drift(estimate, evidence) if estimate else None,
        guarantee=own.guarantee,
        recall_guarantee=own.recall_guarantee,
        serving_guarantee=serving.guarantee,
        serving_recall_guarantee=serving.recall_guarantee,
        warnings=warnings,
        usage=usage,
    )
    return evaluation, document, fell


def _drift(estimate: Evidence, fresh: Evidence) -> Drift:
    p_value = difference_p_value(estimate, fresh)
    return Drift(
        drifted=p_value < DRIFT_SIGNIFICANCE,
        estimated_accuracy=estimate.accuracy,
        accuracy_change=fresh.accuracy - estimate.accuracy,
        p_value=p_value,
    )
