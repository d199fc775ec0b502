"""Fits, scores, and puts a version into the form in which it is stored. It blocks."""

from dataclasses import replace
from typing import Any

import numpy as np

from calibrators.evidence import Evidence
from linc.schemas.prediction import AnswerWith
from service.reading.rows import Row, hash_of
from service.store.members import Role
from service.store.rows import NewEvent
from service.store.versions import NewVersion
from service.training.details import details_of
from service.training.distilling import (
    Taught,
    teach,
)
from service.training.draft import unlabelled_row
from service.training.fitting import Fitted, fit_and_hold_out
from service.training.ingredients import Ingredients
from service.training.scoring import Estimate, estimate
from service.versions.document import StoredStudent, Version


def assemble(made: Ingredients) -> NewVersion:
    draft, parent, data = made.draft, made.parent, made.gathered.data
    fitted = fit_and_hold_out(made.method, draft, data, made.rows, made.shown)
    taught = None
    if made.unlabelled:
        taught = teach(made.stored.plan, fitted, made.rows, data.rows, made.unlabelled)
    found = _estimate(made, fitted, taught)
    classifier, outcomes = fitted.fit.classifier, found.scored.outcomes
    version = Version(
        details=details_of(made, fitted, found, taught),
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
