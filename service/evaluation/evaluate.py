"""Tests a frozen version on fresh labelled rows."""

import asyncio
from dataclasses import replace

import numpy as np

from calibrators.evidence import Evidence, difference_p_value
from calibrators.novelty import answers_of
from calibrators.readings import Readings
from calibrators.students.teaching import with_answers
from linc.schemas.common import Notice
from linc.schemas.prediction import Drift, EvaluateRequest, Evaluation
from service.context import Context
from service.data.fresh import fresh_rows
from service.data.record import Row
from service.data.texts import fingerprint
from service.errors import InvalidInput
from service.evaluation.answering import Tester
from service.evidence.assessment import Assessment
from service.evidence.choice import ChosenEvidence, FreshTest, has_drifted
from service.evidence.figures import before_calibration, confusions, metrics_of
from service.evidence.notices import missed_label_warnings
from service.evidence.outcomes import Outcomes
from service.evidence.rules import Goals, check_goals, rules_for
from service.reading.reader import ReportProgress, truncation_warnings
from service.reading.rows import (
    check_labels,
    contradictions,
    labelled_rows,
    truth_matrix,
    unread_fields,
)
from service.reading.spelling import spelt_alike
from service.versions.cache import CachedVersion
from service.versions.examples import examples_of
from service.versions.students import features_of

# How far back a test is recognised when it is sent again.
TESTS_RECOGNISED = 50


async def evaluate(
    context: Context,
    task: str,
    request: EvaluateRequest,
    progress: ReportProgress | None = None,
    job_id: str | None = None,
) -> Evaluation:
    cached = await context.cache.load(task, request.version)
    check_goals(cached.version.details, Goals.of(request))
    rows, tester, warnings = await asyncio.to_thread(_rows_to_test, context, cached, request)
    await context.model_check.ensure(cached)

    reader = context.reader()
    fields, names = [row.fields for row in rows], [row.place or row.id for row in rows]
    read = await reader.read_all(cached.version.serving_plan, fields, names, progress)
    warnings += truncation_warnings(read.truncated)
    readings = cached.version.coding.added_to(read.rows, [row.columns for row in rows])
    answers = await _answers(context, cached, rows, readings)
    cached = await context.cache.load(task, cached.number)  # with any test made meanwhile

    def score_and_store() -> Evaluation:
        test = _as_test(context, cached, tester.outcomes(answers))
        document = test.outcomes.dump(whole=bool(cached.version.parents))
        was_read = np.arange(len(test.outcomes.evidence)) < len(rows)
        raw = before_calibration(test.outcomes, was_read, read.rows)
        metrics = metrics_of(test.outcomes, "held_out", raw)
        # As it is stored, so that these promises are exactly those that `/predict` will make.
        test = replace(test, outcomes=Outcomes.load(document))
        history, details = cached.assessment.history, cached.version.details
        tested = Assessment(details, replace(history, tests=[*history.tests, test]))
        serving = tested.rules(Goals.of(request))
        own = rules_for(details, ChosenEvidence(own=[test.outcomes.evidence]), Goals.of(request))
        assert own.guarantee
        assert serving.guarantee
        evaluation = Evaluation(
            task=task,
            version=cached.number,
            metrics=metrics,
            by_label=metrics.by_label,
            confusions=confusions(test.outcomes),
            drift=_drift(history.estimate, test),
            guarantee=own.guarantee,
            recall_guarantee=own.recall_guarantee,
            serving_guarantee=serving.guarantee,
            serving_recall_guarantee=serving.recall_guarantee,
            serving_parent_guarantee=serving.parent_guarantee,
            warnings=[*warnings, *serving.warnings, *missed_label_warnings(metrics)],
            usage=reader.usage,
        )
        values = {"outcomes": document, "task_wide": test.task_wide, "drifted": test.drifted}
        result = evaluation.model_dump(mode="json")
        context.looks.add_test(cached.state, cached.number, job_id, result, **values)
        return evaluation

    evaluation = await asyncio.to_thread(score_and_store)
    context.cache.forget(task)
    return evaluation


def _rows_to_test(
    context: Context, cached: CachedVersion, request: EvaluateRequest
) -> tuple[list[Row], Tester, list[Notice]]:
    version, history = cached.version, cached.assessment.history
    names = version.plan.prompt.template.fields
    features = version.details.config.feature_fields
    sent = labelled_rows(request.examples, names, "examples")
    sent, warnings = spelt_alike(sent, version.labels)
    check_labels(sent, version.labels, "examples", version.multi_label)
    warnings += unread_fields(request.examples, names + features) + contradictions(sent)
    secret = cached.state.secret
    sent = [
        replace(row, fingerprint=fingerprint(secret, row.normalised_hash), place=f"examples[{i}]")
        for i, row in enumerate(sent)
    ]

    unscored = context.versions.get(cached.task, cached.number, "unscored")["unscored"]
    held_out = [x for x in (history.estimate, unscored and Outcomes.load(unscored)) if x]
    examples = examples_of(context.record, cached)
    learned = {row.fingerprint for row in examples}
    answerable = {text for outcomes in held_out for text in outcomes.fingerprints}
    in_prompt = {*cached.row_use.shown, *cached.row_use.left_out}
    sampled = {row.fingerprint for row in examples if row.number in in_prompt}
    sampled.update(history.estimate.fingerprints if history.estimate else ())

    tests = context.cache.tests(cached.task, limit=TESTS_RECOGNISED)
    fresh = fresh_rows(sent, sampled, [set(test.outcomes.fingerprints) for test in tests])
    if all(row.fingerprint in learned | answerable for row in fresh.rows):
        raise InvalidInput(
            "no_fresh_examples",
            f"Version {cached.number} was fitted on every one of these rows that a person "
            "labelled. Send people's labels for rows that it has not seen.",
        )
    repeated = [tests[index] for index in fresh.repeated_tests]
    tester = Tester(history, held_out, learned - answerable, repeated, version.multi_label)
    return fresh.rows, tester, warnings + _row_warnings(sent, fresh.rows, tester)


def _row_warnings(sent: list[Row], scored: list[Row], tester: Tester) -> list[Notice]:
    """Wherever the rows that are scored are not simply those that were sent."""
    texts = {row.fingerprint for row in scored}
    by_model = sum(row.by_model for row in sent)
    missing = {text for test in tester.repeated for text in test.outcomes.fingerprints} - texts
    counts = {
        "model_labels_left_out": (by_model, "rows were left out, because a model labelled them."),
        "fitted_rows_left_out": (
            len(sent) - len(scored) - by_model,
            "of the rows were left out, because the version was fitted on them.",
        ),
        "fitted_rows_count_as_wrong": (
            len(texts & tester.unanswerable),
            "rows count as wrong, because the version learned them and has no fair answer to them.",
        ),
        "earlier_rows_still_count": (
            len(missing),
            "rows were sent with these before. They still count: send them all, or only new ones.",
        ),
    }
    return [Notice(code=code, detail=f"{n} {text}") for code, (n, text) in counts.items() if n]


async def _answers(
    context: Context, cached: CachedVersion, rows: list[Row], read: Readings
) -> dict[str, Evidence]:
    """The version's answers, by `answer_with`. It has only "auto" unless it has a student."""
    version, novelty = cached.version, await context.nearby.novelty(cached)
    ready = await context.students.of(cached) if version.student else None

    def answer() -> dict[str, Evidence]:
        guesses, familiar = answers_of(version.classifier, novelty, read)
        texts = np.array([row.fingerprint for row in rows])
        model = Evidence.of(guesses, truth_matrix(rows, version.labels), familiar, texts)
        if ready is None:
            return {"auto": model}
        features, together, alone = features_of(version.plan, rows, read.embedding), model, model
        for group, student in context.students.students_without_rows(cached, ready.cascade, rows):
            alone = with_answers(alone, student.answer(features[group], alone=True), group)
            together = with_answers(together, student.answer(features[group], alone=False), group)
        return {"auto": together, "model": model, "student": alone}

    return await asyncio.to_thread(answer)


def _as_test(context: Context, cached: CachedVersion, outcomes: Outcomes) -> FreshTest:
    estimate, drifted = cached.assessment.history.estimate, False
    if estimate:
        drifted = has_drifted(estimate.evidence, outcomes.evidence)
        drifted_alone = [
            name
            for name, alone in outcomes.alone.items()
            if has_drifted(estimate.answering(name).evidence, alone)
        ]
        outcomes = replace(outcomes, drifted_alone=drifted_alone)
    number = cached.state.last_number + 1
    return FreshTest(number, cached.number, _has_serving_sample(context, cached), drifted, outcomes)


def _has_serving_sample(context: Context, cached: CachedVersion) -> bool:
    """If not, as when an old version is compared with its successor, a drift is its own matter."""
    own, active = cached.assessment.history.estimate, cached.state.active_version
    if active is None or active == cached.number:
        return True
    serving = context.cache.history(cached.task, active).estimate
    if own is None or serving is None:
        return False
    return not set(own.fingerprints).isdisjoint(serving.fingerprints)


def _drift(estimate: Outcomes | None, test: FreshTest) -> Drift | None:
    if estimate is None:
        return None
    before, fresh = estimate.evidence, test.outcomes.evidence
    return Drift(
        drifted=test.drifted,
        estimated_accuracy=before.accuracy,
        accuracy_change=fresh.accuracy - before.accuracy,
        p_value=difference_p_value(before, fresh),
    )
