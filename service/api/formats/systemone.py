"""POST /v1/systemone."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal

from fastapi import Body
from pydantic import BaseModel, Field

from service.api import rights
from service.api.dependencies import Caller, ServiceContext
from service.api.formats import common
from service.errors import InvalidInput
from service.serving.decide import decide
from service.serving.questions import (
    Option,
    Question,
    as_text,
    expected_level,
    likeliest,
    yes_or_no,
)

router = common.format_router()

Content = str | dict[str, Any] | list[Any]
EXAMPLE = {
    "model": "reviews",
    "state": "I loved it.",
    "questions": {
        "tone": {"type": "choice", "criteria": {"positive": "Praise", "negative": "Blame"}}
    },
}


class NoulCriteria(BaseModel):
    true: Content | None = None
    false: Content | None = None


class NoulQuestion(BaseModel):
    type: Literal["noul"]
    instructions: Content | None = None
    criteria: NoulCriteria | None = None

    def to_question(self) -> Question:
        meaning = self.criteria or NoulCriteria()
        return yes_or_no(as_text(self.instructions), as_text(meaning.true), as_text(meaning.false))

    def answer(self, chances: Sequence[float]) -> dict[str, Any]:
        return {"type": self.type, "noul": chances[0]}


class ChoiceQuestion(BaseModel):
    type: Literal["choice"]
    instructions: Content | None = None
    criteria: dict[str, Content | None] = Field(
        min_length=2, max_length=common.MAX_CHOICES, fail_fast=True
    )

    def to_question(self) -> Question:
        options = [Option(name, as_text(meaning)) for name, meaning in self.criteria.items()]
        return Question(as_text(self.instructions), options)

    def answer(self, chances: Sequence[float]) -> dict[str, Any]:
        return {
            "type": self.type,
            "choice": list(self.criteria)[likeliest(chances)],
            "probabilities": dict(zip(self.criteria, chances, strict=True)),
            "confidence": _lead_over_chance(chances),
        }


class ScoreQuestion(BaseModel):
    type: Literal["score"]
    instructions: Content | None = None
    criteria: list[Content] = Field(min_length=2, max_length=common.MAX_LEVELS)

    def to_question(self) -> Question:
        levels = [Option(as_text(level)) for level in self.criteria]
        return Question(as_text(self.instructions), levels)

    def answer(self, chances: Sequence[float]) -> dict[str, Any]:
        return {
            "type": self.type,
            "score": expected_level(chances),
            "legend": {str(number): level for number, level in enumerate(self.criteria)},
            "probabilities": {str(number): chance for number, chance in enumerate(chances)},
            "confidence": _lead_over_chance(chances),
        }


def _lead_over_chance(chances: Sequence[float]) -> float:
    """Rescale the top probability so that even odds give 0, and certainty gives 1."""
    even = 1 / len(chances)
    return max((max(chances) - even) / (1 - even), 0.0)


class SystemOneRequest(BaseModel):
    """Other fields are ignored."""

    model: common.ModelName
    state: Content = Field(description="The text. An object gives a task's fields.")
    questions: dict[
        str, Annotated[NoulQuestion | ChoiceQuestion | ScoreQuestion, Field(discriminator="type")]
    ] = Field(min_length=1, max_length=common.MAX_QUESTIONS, fail_fast=True)
    assets: Any = Field(None, description="Images, which are refused.")


class SystemOneAnswers(common.Extras):
    model: str
    answers: dict[str, dict[str, Any]]
    usage: dict[str, int]


@router.post("/systemone")
async def systemone(
    body: Annotated[SystemOneRequest, Body(examples=[EXAMPLE])],
    context: ServiceContext,
    caller: Caller,
) -> SystemOneAnswers:
    """Typed questions about one text, in the format of `typesafe-sdk`."""
    rights.check_model(caller, body.model)
    if body.assets:
        raise common.no_images()
    questions = (question.to_question() for question in body.questions.values())
    decided = await decide(context, body.model, body.state, questions, tasks_only=bool(caller))
    answers = {}
    for (name, question), chances in zip(body.questions.items(), decided.chances, strict=True):
        if chances is None:
            detail = f"The model server declined question {name[:80]!r}, as a content filter does."
            raise InvalidInput("row_refused", detail)
        answers[name] = question.answer(chances)
    usage = {"input_tokens": decided.prompt_tokens, "output_tokens": 0}
    return SystemOneAnswers(
        model=decided.model, answers=answers, usage=usage, **common.extras(decided)
    )
