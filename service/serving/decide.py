"""Answers typed questions about one text: with a task, or with the model and no examples."""

import asyncio
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from linc.schemas.common import TASK_PATTERN, Notice
from linc.schemas.prediction import PredictOptions
from linc.spellings import plain_spelling
from service.backends.http import gather
from service.context import Context
from service.errors import InvalidInput, NotFound
from service.prompts.labels import listed
from service.reading.features import feature_values
from service.reading.rows import fields_of
from service.serving import unfitted
from service.serving.predict import predict
from service.serving.questions import Chances, Question, as_text
from service.versions.cache import CachedVersion

BARE_MODEL = "jev-latest"
PINNED = re.compile(r"(.*)@([1-9][0-9]{0,8})")
YES_AND_NO = (("yes", "no"), ("true", "false"))
QUESTIONS_AT_ONCE = 8


@dataclass(frozen=True)
class Decisions:
    model: str
    chances: list[Chances]  # for each question
    prompt_tokens: int
    warnings: list[Notice] = field(default_factory=list)
    task: str | None = None
    version: int | None = None
    calibrated: bool = False
    truncated: bool = False


def task_and_version(model: str) -> tuple[str, int | None]:
    """Split `TASK@VERSION`. The version is None if `model` names none."""
    pinned = PINNED.fullmatch(model)
    return (pinned[1], int(pinned[2])) if pinned else (model, None)


async def decide(
    context: Context, model: str, state: Any, asked: Iterable[Question], *, tasks_only: bool
) -> Decisions:
    """Answer questions about `state`, which is a text, an object or a list.

    `model` names a task, or the backend's model. A task goes before a model of the same name.
    """
    questions = await asyncio.to_thread(list, asked)
    task, number = task_and_version(model)
    if model != BARE_MODEL and re.fullmatch(TASK_PATTERN, task):
        try:
            cached = await context.cache.load(task, number, fresh=False)
        except NotFound:
            if number or tasks_only:
                raise
        else:
            return await _with_task(context, cached, state, questions)
    return await _with_no_examples(context, model, state, questions)


async def _with_task(
    context: Context, cached: CachedVersion, state: Any, questions: Sequence[Question]
) -> Decisions:
    """Predict the row once, and answer every question from its labels' probabilities."""
    labels_by_question = await asyncio.to_thread(
        lambda: [_labels_for(question, cached) for question in questions]
    )
    names = cached.version.plan.prompt.template.fields
    row = fields_of(state if isinstance(state, dict) else as_text(state), names, "The input")
    features = cached.version.details.config.feature_fields
    options = PredictOptions(task=cached.task, version=cached.number)
    answer = await predict(context, options, [row | feature_values(state, features)])
    (prediction,) = answer["predictions"]
    error = prediction["error"]
    if error and error["code"] != "row_refused":
        raise InvalidInput(**error)
    warnings = list(answer["warnings"])
    unread = (
        [name for name in state if name not in names + features] if isinstance(state, dict) else []
    )
    if unread:
        detail = f"The task's template does not name {listed(unread)}, so that was not read."
        warnings.append(Notice(code="dropped_columns", detail=detail))
    probabilities = prediction["probabilities"]
    chances: list[Chances]
    if probabilities:
        chances = [[probabilities[label] for label in labels] for labels in labels_by_question]
    else:  # the model server declined the row
        chances = [None] * len(questions)
    return Decisions(
        f"{cached.task}@{cached.number}",
        chances,
        answer["usage"].prompt_tokens,
        warnings,
        cached.task,
        cached.number,
        calibrated=answer["method"] != "none",
        truncated=prediction["truncated"],
    )


def _labels_for(question: Question, cached: CachedVersion) -> Sequence[str]:
    """Match each option to a label of the task, exactly or else by its plain spelling."""
    labels = cached.version.labels
    if cached.version.multi_label:
        raise InvalidInput(
            "not_for_multi_label",
            f"Task {cached.task!r} gives several labels a row, and a question has one answer. "
            "Use POST /predict.",
        )
    option_names = [option.name for option in question.options]
    namings = YES_AND_NO if question.is_yes_or_no else [option_names]
    for names in namings:
        if sorted(names) == sorted(labels):
            return names
        by_spelling = {plain_spelling(label): label for label in labels}
        spellings = [plain_spelling(name) for name in names]
        if all(spelling in by_spelling for spelling in spellings):
            matched = [by_spelling[spelling] for spelling in spellings]
            if sorted(matched) == sorted(labels):
                return matched
    raise InvalidInput(
        "question_does_not_fit",
        f"Task {cached.task!r} answers only a question whose options are its labels: "
        f"{', '.join(map(repr, labels))}. For any other, set `model` to {BARE_MODEL!r}.",
    )


async def _with_no_examples(
    context: Context, name: str, state: Any, questions: Sequence[Question]
) -> Decisions:
    """Put each question to the backend's model, zero-shot."""
    model = await context.backend.describe(None)
    reader = context.reader()
    if name not in {BARE_MODEL, model.name}:
        raise NotFound(
            "unknown_model", f"There is no task or model {name!r}. GET /v1/models lists them."
        )
    text = fields_of(as_text(state), ["text"], "the input")["text"]
    for question in questions:
        unfitted.check_length(question)
    answers: list[unfitted.ZeroShotAnswer] = []
    for start in range(0, len(questions), QUESTIONS_AT_ONCE):
        batch = questions[start : start + QUESTIONS_AT_ONCE]
        answers += await gather(unfitted.ask(reader, model, text, question) for question in batch)
    warnings = []
    if any(answer.options_shortened for answer in answers):
        warnings.append(unfitted.OPTIONS_SHORTENED)
    chances = [answer.chances for answer in answers]
    return Decisions(model.name, chances, reader.usage.prompt_tokens, warnings)
