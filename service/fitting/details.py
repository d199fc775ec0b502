"""What a new version says of itself: its settings, figures and warnings."""

from calibrators.crossfit import FEWEST_ROWS_TO_CHOOSE
from linc.inference.cascade import gates_alone, reads_embedding
from linc.schemas.calibration import Config, Metrics, StudentSummary, VersionDetails
from linc.schemas.common import Notice
from service.evidence.comparison import held_back_warning, worse_warnings
from service.evidence.figures import metrics_of
from service.evidence.notices import missed_label_warnings, unlabelled_row_warnings
from service.evidence.outcomes import Outcomes
from service.fitting.cross_validation import Fitted
from service.fitting.draft import Draft
from service.fitting.features import field_accuracies, unused_field_warnings
from service.fitting.inputs import FitInputs
from service.fitting.live import LiveVersion
from service.fitting.prompting import text_tokens
from service.fitting.student import TrainedStudent, dropped_student_warning, student_warnings
from service.prompts.labels import label_warnings, listed


def details_of(
    inputs: FitInputs,
    fitted: Fitted,
    estimate: Outcomes | None,
    metrics: Metrics | None,
    student: TrainedStudent | None,
    live: LiveVersion | None,
) -> VersionDetails:
    draft, parent, plan = inputs.draft, inputs.draft.parent, inputs.stored.plan
    prompt, parents = plan.prompt, draft.settings.parents
    warnings = [*draft.warnings, *inputs.search.warnings, *_sample_warnings(draft, estimate)]
    need_examples = [name for name in draft.verbalizers if name != draft.settings.other_label]
    warnings += label_warnings(need_examples, [row.labels for row in inputs.rows.examples])
    warnings += unused_field_warnings(inputs) + _parent_warnings(draft)
    if metrics:
        warnings += missed_label_warnings(metrics)
    if student:
        warnings += student_warnings(student, has_embedder=bool(plan.embedder))
    elif parent and parent.had_student:
        warnings.append(dropped_student_warning(draft.task.name, parent.number))

    comparison = None
    if live:
        comparison = live.difference(estimate)
        if live.holds_back(estimate):
            warnings.append(held_back_warning(comparison, live.number, draft.task.name))
        else:
            warnings += worse_warnings(comparison, live.number)
    if draft.drift and estimate and estimate.facts["arrived"].min() <= draft.drift.number:
        # The old rows' estimate is known to flatter.
        metrics, estimate = metrics_of(draft.drift.outcomes, "held_out"), None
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
            feature_fields=draft.settings.feature_fields,
            other_label=draft.settings.other_label,
            parents={label: name for label, name in parents.items() if label in draft.verbalizers},
        ),
        prompt=prompt.with_placeholders(),
        metrics=metrics,
        candidates=fitted.candidates,
        orderings=inputs.search.scores,
        suspected_mislabels=fitted.suspects,
        warnings=warnings,
        usage=inputs.usage,
        comparison=comparison,
        field_accuracies=field_accuracies(inputs, estimate),
        student=_student_summary(student, estimate) if student else None,
    )


def _student_summary(student: TrainedStudent, estimate: Outcomes | None) -> StudentSummary:
    return StudentSummary(
        rows=student.pile.size,
        further_rows=len(student.pile.further),
        needs_embedder=reads_embedding(gates_alone(student.thresholds.gates)),
        share=student.thresholds.share,
        agreement=student.thresholds.agreement,
        stages=[gate.reads for gate in student.thresholds.gates],
        accuracy_alone=estimate.alone["student"].accuracy if estimate else None,
        model_accuracy=estimate.alone["model"].accuracy if estimate else None,
    )


def _parent_warnings(draft: Draft) -> list[Notice]:
    """A parent may be set before its label has an example, so a stray name is no error."""
    strays = [label for label in draft.settings.parents if label not in draft.verbalizers]
    if not strays:
        return []
    detail = f"`parents` names {listed(strays)}, and the task has no such label."
    return [Notice(code="parent_of_no_label", detail=detail)]


def _sample_warnings(draft: Draft, estimate: Outcomes | None) -> list[Notice]:
    """What the figures rest on, wherever that is not simply the rows that were sent."""
    cost = estimate.unforfeited.accuracy - estimate.evidence.accuracy if estimate else None
    warnings = unlabelled_row_warnings(draft.sample.rows, cost)
    if draft.sample.outdated:
        detail = (
            f"The figures rest on the {len(draft.sample.rows)} newest random rows, which are most "
            f"like what is to come. The {draft.sample.outdated} older ones now only teach."
        )
        warnings.append(Notice(code="older_rows_only_teach", detail=detail))
    living = (each.row for each in draft.sample.rows if not each.row.erased)
    dropped = sorted({label for row in living for label in row.labels} - set(draft.verbalizers))
    if dropped:
        detail = (
            f"Some rows were first labelled {listed(dropped)}, which is no longer a label, so they "
            "count as mistakes."
        )
        remedy = "If that was another name for a label, say so with `rename_labels`."
        warnings.append(Notice(code="scored_on_dropped_label", detail=detail, remedy=remedy))
    if estimate and estimate.evidence.text_count < FEWEST_ROWS_TO_CHOOSE:
        detail = (
            f"The figures rest on {estimate.evidence.text_count} distinct texts, so they are "
            "rough. About 100 give figures to rely on."
        )
        warnings.append(Notice(code="few_examples", detail=detail))
    return warnings
