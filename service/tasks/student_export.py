"""A version's student as a file that answers with no server."""

import asyncio
from datetime import UTC, datetime

import numpy as np

from linc.inference.cascade import gates_alone
from linc.inference.likeness import Impression
from linc.inference.student_file import Description, Embedder, Rules, Sample, Target, student_file
from linc.schemas.common import Basis, Notice
from linc.schemas.prediction import CalibrationSummary
from service.context import Context
from service.evidence.assessment import Assessment
from service.evidence.rules import DecisionRules, Goals
from service.evidence.unlike import impression_of, rules_for_rows
from service.reading.reader import REFERENCE_TEXTS, same_text_rows
from service.versions.cache import CachedVersion
from service.versions.document import Version

# Testing a promise takes the task's record and SciPy, so the file has each result ready.
TARGETS = (*(percent / 100 for percent in range(50, 100)), 0.995, 0.999)
ALL_UNFAMILIAR = Impression(np.zeros(1000, dtype=bool), np.zeros(1000))


async def export_student(context: Context, task: str, number: int) -> bytes:
    cached = await context.cache.load(task, number)
    description = await asyncio.to_thread(_description, cached)
    ready = await context.students.of(cached)
    stages = ready.cascade.stages_to_try(alone=True)
    return await asyncio.to_thread(student_file, description, stages)


def _description(cached: CachedVersion) -> Description:
    version, assessment = cached.version, cached.assessment
    always = assessment.rules(Goals(answer_with="student")).warnings  # it refuses if there is none
    assert version.student
    targets = sorted({*TARGETS, cached.state.target_precision})
    calibration = None
    if metrics := assessment.metrics("student"):
        scores = metrics.calibrated
        calibration = CalibrationSummary(
            ece=scores.ece, accuracy=scores.accuracy, examples=metrics.examples
        )
    coverages = []
    for target in () if version.multi_label else targets:
        rules = assessment.rules(Goals(coverage=target, answer_with="student"))
        coverages.append(Target(target=target, rules=_for_file(rules, always)))
    return Description(
        task=cached.task,
        version=cached.number,
        exported_at=datetime.now(UTC),
        method=version.details.method,
        model=version.details.model,
        calibration=calibration,
        labels=version.labels,
        parents=version.details.config.parents,
        reading=version.plan.text_reading,
        gates=list(gates_alone(version.student.gates)),
        embedder=_embedder(version) if version.student.embeds_alone else None,
        warnings=always,
        precisions=[_precision(assessment, target, always) for target in targets],
        coverages=coverages,
        samples=_samples(assessment),
    )


def _precision(assessment: Assessment, target: float, always: list[Notice]) -> Target:
    rules = assessment.rules(Goals(target_precision=target, answer_with="student"))
    found = Target(target=target, rules=_for_file(rules, always))
    withdrawn = rules_for_rows(rules, assessment.evidence("student"), ALL_UNFAMILIAR)
    if withdrawn is not rules:
        found.if_unlike = _for_file(withdrawn, withdrawn.warnings)
    return found


def _for_file(rules: DecisionRules, always: list[Notice]) -> Rules:
    warnings = [notice for notice in rules.warnings if notice not in always]
    return Rules(
        policy=rules.policy,
        guarantee=rules.guarantee,
        parent_policy=rules.parent_policy,
        parent_guarantee=rules.parent_guarantee,
        warnings=warnings,
    )


def _samples(assessment: Assessment) -> dict[Basis, Sample]:
    """Each column is sorted, so that neither says anything of any one row."""
    samples = {}
    bases: tuple[Basis, ...] = ("cross_validation", "held_out")
    for basis in bases:
        if evidence := assessment.evidence("student").resting_on(basis):
            seen = impression_of(evidence)
            samples[basis] = Sample(
                familiar=sorted(seen.familiar.tolist()),
                confidence=sorted(seen.confidence.tolist()),
            )
    return samples


def _embedder(version: Version) -> Embedder:
    plan = version.plan
    assert plan.embedder
    return Embedder(
        name=plan.embedder,
        sentences=[plan.joined(row) for row in same_text_rows(plan.prompt, REFERENCE_TEXTS)],
        vectors=version.fingerprint.embedding.tolist(),
    )
