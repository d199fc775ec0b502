"""What a new version says of itself: its settings, figures and warnings."""

from collections.abc import Sequence

import numpy as np

from calibrators.crossfit import FEWEST_ROWS_TO_CHOOSE
from linc.schemas.calibration import Config, StudentSummary, VersionDetails
from linc.schemas.common import Notice
from service.evidence.comparison import difference, worse_warnings
from service.evidence.figures import metrics_of
from service.evidence.notices import missed_label_warnings
from service.prompts.labels import label_warnings
from service.reading.reader import truncation_warnings
from service.reading.rows import Row
from service.store.members import Role
from service.training.distilling import (
    Taught,
    dropped_student_warning,
    student_warnings,
)
from service.training.fitting import Fitted
from service.training.ingredients import Ingredients
from service.training.prompting import text_tokens
from service.training.scoring import Estimate
from service.versions.outcomes import Outcomes


def details_of(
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
        remedy = "Make the student with a higher `agreement`" if taught else "Check the rows sent"
        warnings += worse_warnings(comparison, parent.number, remedy)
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
