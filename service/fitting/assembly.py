"""Fits, scores, and puts a version into the form in which it is stored. It needs no model."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from calibrators.evidence import Evidence, is_worse
from linc.schemas.calibration import Metrics
from service.data.looks import Look, earlier_looks, first_looks
from service.data.sample import sample
from service.evidence.figures import before_calibration, metrics_of
from service.evidence.outcomes import Outcomes, RawOutcomes, row_facts
from service.fitting.changes import changes_of
from service.fitting.cross_validation import Fitted, fit_and_hold_out
from service.fitting.details import details_of
from service.fitting.inputs import FitInputs
from service.fitting.live import LiveVersion
from service.fitting.pile import Pile
from service.fitting.scoring import Scorer
from service.fitting.student import TrainedStudent, train_student
from service.store.versions import NewVersion, RowUse
from service.versions.document import StoredStudent, Version

# Stricter than a drift's, since a population is looked at again with each fit while it is small.
TAKEOVER_SIGNIFICANCE = 0.01


def assemble(
    inputs: FitInputs, past_looks: Sequence[Look], pile: Pile | None, live: LiveVersion | None
) -> NewVersion:
    """With a `pile`, the version gets a student that learns from it."""
    draft = inputs.draft
    fitted = fit_and_hold_out(inputs)
    student = train_student(inputs, fitted, pile) if pile else None
    scorer = Scorer(inputs, draft.sample)
    estimate = scorer.outcomes(fitted.held_out)
    if draft.sample.newcomer and estimate and newcomer_refutes(estimate):
        took_over = (*draft.scope.took_over, draft.sample.newcomer.began)
        draft.scope = draft.scope.changed(took_over=took_over)
        draft.sample = sample(draft.snapshot())
        scorer = Scorer(inputs, draft.sample)
        estimate = scorer.outcomes(fitted.held_out)

    look = frozenset(each.row.fingerprint for each in draft.sample.rows)
    metrics = None
    if estimate:
        estimate, metrics = _complete(estimate, inputs, scorer, fitted, student)
        estimate = _in_order_of_looks(estimate, earlier_looks(past_looks, look))
    unscored = _unscored(inputs, scorer, fitted, student)

    classifier = fitted.fit.classifier
    version = Version(
        details=details_of(inputs, fitted, estimate, metrics, student, live),
        plan=inputs.stored.plan,
        fingerprint=inputs.stored.reference,
        kinds=classifier.kinds,
        A=classifier.A.astype(np.float32),
        b=classifier.b,
        whole_set=classifier.whole_set,
        novelty=fitted.novelty,
        coding=inputs.coding,
        student=_stored(student) if student else None,
    )
    row_use = RowUse(
        shown=[row.number for row in inputs.shown],
        chose_order=sorted(inputs.search.labels_used),
        left_out=[each.row.number for each in (scorer.left_out if estimate else draft.sample.rows)],
        landmarks=[row.number for row in fitted.landmarks],
    )
    changes = changes_of(draft, model=version.plan.model, has_student=student is not None)
    columns = {
        "parent": draft.parent.number if draft.parent else None,
        "settings": draft.settings.model_dump(mode="json") | {"model": version.plan.model},
        "summary": _summary(version) | {"changes": changes},
        "document": version.model_dump_json(),
        "plan": inputs.stored.key,
        "scope": draft.scope.model_dump(mode="json"),
        "row_use": row_use.model_dump(),
        "estimate": estimate.dump(whole=bool(version.parents)) if estimate else None,
        "unscored": unscored.dump(whole=bool(version.parents)) if unscored else None,
    }
    return NewVersion(
        task=draft.task,
        builds_on_record=draft.source != "request",
        columns=columns,
        entries=draft.entries,
        look=None if look in past_looks else look,
        readings=inputs.stored.packed,
        student=student.stored if student else None,
        held_back=live is not None and live.holds_back(estimate),
    )


def _stored(student: TrainedStudent) -> StoredStudent:
    return StoredStudent(
        **vars(student.thresholds),
        labeller=student.labeller,
        agreement_asked=student.pile.wishes.agreement,
        ngrams_only=student.pile.wishes.ngrams_only,
    )


def newcomer_refutes(estimate: Outcomes) -> bool:
    """Whether the newer population's rows do clearly worse than the others."""
    is_new = estimate.facts["newcomer"]
    if is_new.all() or not is_new.any():
        return False
    return is_worse(estimate.evidence[~is_new], estimate.evidence[is_new], TAKEOVER_SIGNIFICANCE)


def _complete(
    estimate: Outcomes,
    inputs: FitInputs,
    scorer: Scorer,
    fitted: Fitted,
    student: TrainedStudent | None,
) -> tuple[Outcomes, Metrics]:
    """The model's estimate, with its student's outcomes and those from before calibration."""
    if student and student.together and student.alone and fitted.held_out:
        by_student = scorer.evidence(student.alone, "student", fitted.held_out)
        estimate = replace(estimate, alone={"model": estimate.evidence, "student": by_student})
        if student.thresholds.share:  # a fold's student may answer where the final one does not
            together = scorer.evidence(student.together, "auto", fitted.held_out)
            estimate = replace(estimate, evidence=together)
    answered = np.arange(len(estimate.evidence)) < len(scorer.answered)
    raw = before_calibration(estimate, answered, inputs.data.rows[scorer.places])
    estimate = replace(estimate, raw=RawOutcomes.of(raw.evidence) if raw else None)
    return estimate, metrics_of(estimate, "cross_validation", raw)


def _in_order_of_looks(estimate: Outcomes, looks: Sequence[Look]) -> Outcomes:
    """So that each earlier look is the first so many rows."""
    first = np.array(first_looks(looks, estimate.fingerprints))
    order = np.argsort(first, kind="stable")
    sizes = [int((first <= index).sum()) for index in range(len(looks))]
    return replace(
        estimate,
        evidence=estimate.evidence[order],
        facts=estimate.facts[order],
        alone={name: each[order] for name, each in estimate.alone.items()},
        looks=[size for size in sizes if size],
    )


def _unscored(
    inputs: FitInputs, scorer: Scorer, fitted: Fitted, student: TrainedStudent | None
) -> Outcomes | None:
    """The held-out answers to the other examples. A test needs them, if it has those rows."""
    texts = np.array([row.fingerprint for row in inputs.rows.rows], dtype=np.int64)
    others = ~np.isin(texts, scorer.facts["fingerprint"])
    if fitted.held_out is None or not others.any():
        return None
    evidence = fitted.held_out[others]
    alone: dict[str, Evidence] = {}
    if student and student.together and student.alone:
        alone = {"model": evidence, "student": student.alone[others]}
        if student.thresholds.share:
            evidence = student.together[others]
    draft, facts = inputs.draft, row_facts(len(evidence), fingerprint=texts[others])
    categories = draft.scope.naming.categories_of(draft.labels)
    return Outcomes(draft.labels, categories, draft.multi_label, evidence, facts, alone)


def _summary(version: Version) -> dict[str, Any]:
    details, metrics = version.details, version.details.metrics
    return {
        "method": details.method,
        "model": details.model,
        "fields": version.plan.prompt.template.fields,
        "feature_fields": details.config.feature_fields,
        "labels": details.labels,
        "label_count": len(details.labels),
        "examples": metrics.examples if metrics else 0,
        "accuracy": metrics.calibrated.accuracy if metrics else None,
        "ece": metrics.calibrated.ece if metrics else None,
        "multi_label": version.multi_label,
        "has_parents": bool(version.parents),
        "student_share": version.student.share if version.student else None,
    }
