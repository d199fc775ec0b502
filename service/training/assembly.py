"""Fits, scores, and puts a version into the form in which it is stored. It blocks."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from calibrators.crossfit import FEWEST_ROWS_TO_CHOOSE
from calibrators.evidence import Evidence
from calibrators.method import MethodSpec
from linc.schemas.calibration import Config, StudentSummary, VersionDetails
from linc.schemas.common import Notice, Usage
from linc.schemas.prediction import AnswerWith
from service.evidence.comparison import difference, worse_warnings
from service.evidence.figures import metrics_of
from service.evidence.notices import missed_label_warnings
from service.prompts.labels import label_warnings
from service.reading.reader import truncation_warnings
from service.reading.rows import Row, hash_of
from service.reading.stored import StoredReadings
from service.store.members import Role
from service.store.rows import NewEvent
from service.store.versions import NewVersion
from service.training.distilling import (
    Taught,
    Unlabelled,
    dropped_student_warning,
    student_warnings,
    teach,
)
from service.training.draft import Draft, unlabelled_row
from service.training.fitting import Fitted, fit_and_hold_out
from service.training.gathering import Gathered
from service.training.ordering import OrderSearch
from service.training.parent import Parent
from service.training.prompting import text_tokens
from service.training.reuse import Reusable
from service.training.scoring import Estimate, estimate
from service.versions.document import StoredStudent, Version
from service.versions.outcomes import Outcomes


@dataclass(frozen=True)
class Ingredients:
    draft: Draft
    parent: Parent | None
    method: MethodSpec
    shown: list[Row]
    rows: list[Row]  # those of `gathered`
    search: OrderSearch
    stored: StoredReadings
    gathered: Gathered
    usage: Usage
    unlabelled: Unlabelled | None = None  # for a student

    @property
    def reusable(self) -> Reusable:
        return Reusable(
            settings=self.draft.settings,
            key=self.stored.key,
            plan=self.stored.plan,
            reference=self.stored.reference,
            found_probes=bool(self.rows),
        )


def assemble(made: Ingredients) -> NewVersion:
    draft, parent, data = made.draft, made.parent, made.gathered.data
    fitted = fit_and_hold_out(made.method, draft, data, made.rows, made.shown)
    taught = None
    if made.unlabelled:
        taught = teach(made.stored.plan, fitted, made.rows, data.rows, made.unlabelled)
    found = _estimate(made, fitted, taught)
    classifier, outcomes = fitted.fit.classifier, found.scored.outcomes
    version = Version(
        details=_details(made, fitted, found, taught),
        plan=made.stored.plan,
        fingerprint=made.stored.reference,
        kinds=classifier.kinds,
        A=classifier.A.astype(np.float32),
        b=classifier.b,
        whole_set=classifier.whole_set,
        novelty=fitted.novelty,
        row_count=len(draft.current),
        student=taught and StoredStudent(**vars(taught.choice)),
    )
    rows = [*draft.rows, *map(unlabelled_row, made.gathered.unlabelled)]
    place = {id(row): index for index, row in enumerate(rows)}
    roles = [row.role for row in rows]
    chose_order = [row for row in rows if row.digest in made.search.labels_used]
    for role, players in (
        (Role.SCORED, found.scored.rows),
        (Role.LANDMARK, fitted.landmarks),
        (Role.CHOSE_ORDER, chose_order),
    ):
        for row in players:
            roles[place[id(row)]] |= role
    return NewVersion(
        task=draft.task,
        parent=parent.number if parent else None,
        sample=parent.sample if parent else None,
        settings=draft.settings.model_dump(mode="json") | {"model": version.plan.model},
        summary=_summary(version),
        document=version.model_dump_json(),
        evidence=outcomes.dump() if outcomes else None,
        events=[row.event or _new_event(row) for row in rows],
        roles=list(map(int, roles)),
        shown=[place[id(row)] for row in made.shown],
        plan=made.stored.key,
        readings=made.stored.unsaved,
        pool_changes=replace(draft.pool_changes, scored=len(found.scored.rows)),
        student=taught.rows if taught else (),
    )


def _estimate(made: Ingredients, fitted: Fitted, taught: Taught | None) -> Estimate:
    draft, read, chose_order = made.draft, made.gathered.data.rows, made.search.labels_used

    def of(held_out: Evidence | None, way: AnswerWith) -> Estimate:
        of_model = None if way == "model" else fitted.held_out
        found = estimate(draft, made.parent, made.rows, held_out, read, chose_order, way, of_model)
        return _changed(
            found, looks=[size for size in draft.looks if size < len(found.scored.rows)]
        )

    model = of(fitted.held_out, "model")
    if not (taught and model.scored.outcomes):
        return model
    ways = {"model": model.scored.outcomes, "student": of(taught.alone, "student").scored.outcomes}
    # A fold's student may have been let answer where the final one is not.
    return _changed(of(taught.together, "auto") if taught.choice.share else model, ways=ways)


def _changed(found: Estimate, **changes: Any) -> Estimate:
    outcomes = found.scored.outcomes and replace(found.scored.outcomes, **changes)
    return replace(found, scored=replace(found.scored, outcomes=outcomes))


def _new_event(row: Row) -> NewEvent:
    text = hash_of(row.fields), row.digest, row.fields
    return NewEvent(row.id, *text, row.labels, row.plays(Role.SAMPLED), row.origin, row.labelled_at)


def _details(
    made: Ingredients, fitted: Fitted, found: Estimate, taught: Taught | None
) -> VersionDetails:
    draft, parent, plan = made.draft, made.parent, made.stored.plan
    prompt, metrics = plan.prompt, found.metrics
    warnings = _warnings(made, found)
    if taught:
        warnings += student_warnings(taught, has_embedder=bool(plan.embedder))
    elif parent and parent.had_student:
        warnings.append(dropped_student_warning(draft.task, parent.number))
    comparison = difference(parent.scored, found.scored) if parent else None
    if parent and comparison:
        warnings += worse_warnings(comparison, parent.number)
    outcomes = found.scored.outcomes
    if parent and parent.fall:  # the old rows' estimate is known to flatter
        metrics, outcomes = metrics_of(parent.fall.outcomes, "held_out"), None
    return VersionDetails(
        method=fitted.fit.method,
        model=plan.model,
        labels=list(draft.verbalizers),
        config=Config(
            instruction=prompt.instruction,
            template=prompt.template_text,
            shots=len(prompt.demonstrations),
            demonstrations=prompt.demonstrations,
            verbalizers=draft.verbalizers,
            ordering=draft.settings.ordering,
            method_options=fitted.fit.options,
            embedding_model=plan.embedder,
            seed=draft.settings.seed,
            max_text_tokens=text_tokens(draft),
            multi_label=draft.multi_label,
        ),
        prompt=prompt.with_placeholders(),
        metrics=metrics,
        candidates=fitted.candidates,
        orderings=made.search.scores,
        suspected_mislabels=fitted.suspects,
        warnings=warnings,
        usage=made.usage,
        comparison=comparison,
        student=taught and _student_summary(taught, outcomes),
    )


def _student_summary(taught: Taught, outcomes: Outcomes | None) -> StudentSummary:
    return StudentSummary(
        rows=taught.unlabelled,
        share=taught.choice.share,
        agreement=taught.choice.agreement,
        stages=[gate.reads for gate in taught.choice.gates],
        accuracy_alone=outcomes and outcomes.way("student").evidence.accuracy,
        model_accuracy=outcomes and outcomes.way("model").evidence.accuracy,
    )


def _warnings(made: Ingredients, found: Estimate) -> list[Notice]:
    draft, plan = made.draft, made.stored.plan
    fitted: Sequence[Row] = [row for row in made.rows if row.plays(Role.CURRENT)]
    cut = np.array([plan.part_of(row.fields) != row.fields for row in draft.current], dtype=bool)
    warnings = [
        *draft.warnings,
        *made.search.warnings,
        *made.gathered.warnings,
        *truncation_warnings(max(cut, made.gathered.truncated, key=np.sum)),
        *label_warnings(list(draft.verbalizers), [row.labels for row in fitted]),
    ]
    if found.metrics and found.scored.outcomes:
        warnings += missed_label_warnings(found.metrics)
        if (texts := found.scored.outcomes.evidence.text_count) < FEWEST_ROWS_TO_CHOOSE:
            detail = (
                f"The metrics rest on {texts} distinct texts, so they are rough. "
                "About 100 give figures to rely on."
            )
            warnings.append(Notice(code="few_examples", detail=detail))
    return warnings


def _summary(version: Version) -> dict[str, Any]:
    details, metrics = version.details, version.details.metrics
    return {
        "method": details.method,
        "model": details.model,
        "fields": version.plan.prompt.template.fields,
        "label_count": len(details.labels),
        "examples": metrics.examples if metrics else 0,
        "accuracy": metrics and metrics.calibrated.accuracy,
        "ece": metrics and metrics.calibrated.ece,
        "multi_label": version.multi_label,
        "student_share": version.student and version.student.share,
    }
