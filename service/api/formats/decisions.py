"""POST /v1/decisions."""

import json
from collections.abc import Sequence
from typing import Annotated, Any, Literal

from fastapi import Body
from pydantic import BaseModel, Field, StrictBool, field_validator

from linc.schemas.common import spell
from service.api import rights
from service.api.dependencies import Caller, ServiceContext
from service.api.formats import common
from service.api.formats.messages import Content, Conversation, state_of, text_of
from service.serving.decide import decide
from service.serving.questions import Option, Question, expected_level, likeliest, yes_or_no

router = common.format_router()

EXAMPLE = {
    "model": "reviews",
    "input": "I loved it.",
    "questions": [
        {
            "type": "choice",
            "instructions": "What is the tone?",
            "choices": [{"value": "positive"}, {"value": "negative"}],
        }
    ],
}


class _Named(BaseModel):
    name: str | None = None
    instructions: Content


class PredicateDecision(_Named):
    type: Literal["predicate"]

    def to_question(self) -> Question:
        return yes_or_no(text_of(self.instructions))

    def answer(self, chances: Sequence[float]) -> dict[str, Any]:
        return {"probability": chances[0]}


class Choice(BaseModel):
    value: str | StrictBool
    description: str | None = None


class ChoiceDecision(_Named):
    type: Literal["choice"]
    choices: list[Choice] = Field(min_length=2, max_length=common.MAX_CHOICES)

    @field_validator("choices")
    @classmethod
    def _distinct(cls, choices: list[Choice]) -> list[Choice]:
        if len({choice.value for choice in choices}) < len(choices):
            raise ValueError("has one value twice")
        return choices

    def to_question(self) -> Question:
        values = [choice.value for choice in self.choices]
        # Only quotes can show the model that `true` and `"true"` differ.
        needs_quotes = len({spell(value) for value in values}) < len(values)
        write = json.dumps if needs_quotes else spell
        options = [Option(write(choice.value), choice.description or "") for choice in self.choices]
        return Question(text_of(self.instructions), options)

    def answer(self, chances: Sequence[float]) -> dict[str, Any]:
        return {
            "choice": self.choices[likeliest(chances)].value,
            "confidence": max(chances),
            "probabilities": [
                {"value": choice.value, "probability": chance}
                for choice, chance in zip(self.choices, chances, strict=True)
            ],
        }


class Level(BaseModel):
    label: str
    description: str | None = None


class ScoreDecision(_Named):
    type: Literal["score"]
    levels: list[Level] = Field(min_length=2, max_length=common.MAX_LEVELS)

    def to_question(self) -> Question:
        options = [Option(level.label, level.description or "") for level in self.levels]
        return Question(text_of(self.instructions), options)

    def answer(self, chances: Sequence[float]) -> dict[str, Any]:
        return {
            "score": expected_level(chances),
            "confidence": max(chances),
            "probabilities": [
                {"value": number, "label": level.label, "probability": chances[number]}
                for number, level in enumerate(self.levels)
            ],
        }


class DecisionRequest(BaseModel):
    """Other fields are ignored."""

    model: common.ModelName
    input: str | Conversation
    questions: list[
        Annotated[PredicateDecision | ChoiceDecision | ScoreDecision, Field(discriminator="type")]
    ] = Field(min_length=1, max_length=common.MAX_QUESTIONS, fail_fast=True)


class DecisionAnswers(common.Extras):
    model: str
    answers: list[dict[str, Any]]
    usage: dict[str, Any]


@router.post("/decisions")
async def decisions(
    body: Annotated[DecisionRequest, Body(examples=[EXAMPLE])],
    context: ServiceContext,
    caller: Caller,
) -> DecisionAnswers:
    """Typed questions about one text, in the format of the `openai` client."""
    rights.check_model(caller, body.model)
    questions = (question.to_question() for question in body.questions)
    decided = await decide(
        context, body.model, state_of(body.input), questions, tasks_only=bool(caller)
    )
    answers = []
    for question, chances in zip(body.questions, decided.chances, strict=True):
        if chances:
            answers.append(
                {"type": question.type, "name": question.name} | question.answer(chances)
            )
        else:
            answers.append({"type": "refusal", "name": question.name})
    usage = {
        "input_tokens": decided.prompt_tokens,
        "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
        "output_tokens": 0,
        "output_tokens_details": {"reasoning_tokens": 0},
        "total_tokens": decided.prompt_tokens,
    }
    return DecisionAnswers(
        model=decided.model, answers=answers, usage=usage, **common.extras(decided)
    )
