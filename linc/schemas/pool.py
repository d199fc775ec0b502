"""A task's unlabelled rows, and labelling them."""

from typing import Annotated, Literal, Self

from pydantic import BaseModel, Field, JsonValue, model_validator

from linc.schemas.calibration import CalibrationOptions, TaskSettings
from linc.schemas.common import (
    MAX_LABELS,
    MAX_SHOTS,
    Example,
    Input,
    LabelledBy,
    Name,
    Notice,
    Page,
    Request,
)
from linc.schemas.prediction import PredictOptions

MAX_QUEUE_ROWS = 1_000
MAX_ANSWERS = 10_000

Purpose = Literal["fit", "measure"]
RowStatus = Literal["labelled", "skipped", "unlabelled"]
Interval = tuple[float, float]
Labeller = Annotated[Name | None, Field(description="A person's name. By default, the key's.")]


class PoolRequest(TaskSettings):
    """Settings that are left out keep the task's values."""

    inputs: list[Input] = Field(default_factory=list)
    read_labels: bool = Field(False, description="Take each input's `label` as its answer.")
    demonstrations: list[Example] | None = Field(None, max_length=MAX_SHOTS)
    second_opinions: float | None = Field(
        None, ge=0, le=1, description="The share of random rows that a second person labels too."
    )


class PoolAdded(BaseModel):
    added: int
    duplicates: int = Field(description="Rows that the pool had already.")
    total: int
    unusable: int = Field(0, description="Rows with no text, which only the download has.")
    labelled: int = Field(0, description="Labels that came with the rows, and are now answers.")
    warnings: list[Notice] = []


class PoolRow(BaseModel):
    id: str
    fields: dict[str, str] = Field(description="What the model reads.")
    columns: dict[str, JsonValue] = Field(description="The row as it was sent.")
    label: str | list[str] | None = Field(description="Its answer.")
    labelled_by: LabelledBy | None
    labeller: str | None = Field(description="Who gave that answer, if they have a name.")
    skipped: bool


class PoolPage(Page[PoolRow]):
    total: int = Field(description="Of the whole pool, whatever was searched for.")
    unusable: int = Field(0, description="Further rows, with no text. Only the download has them.")


class QueueRequest(Request):
    count: int = Field(20, ge=1, le=MAX_QUEUE_ROWS)
    purpose: Literal["auto", "fit", "measure"] = "auto"
    positive_label: Name | None = Field(None, description="A rare label to hunt for.")
    wait: bool = Field(True, description="Whether to learn from all answers first.")
    labeller: Labeller = None


class Suggestion(BaseModel):
    label: str | list[str]
    confidence: float


class QueueItem(BaseModel):
    id: str
    fields: dict[str, str]
    purpose: Purpose
    suggestion: Suggestion | None


class Queue(BaseModel):
    items: list[QueueItem] = Field(description="Empty once every row is answered or held.")
    labels: list[str]
    multi_label: bool
    warnings: list[Notice] = []


class Answer(Request):
    id: Name
    label: Name | Annotated[list[Name], Field(max_length=MAX_LABELS)] | None = None
    skip: bool = False
    labelled_by: LabelledBy = "person"

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.label is None) != self.skip:
            raise ValueError('needs either a `label` or `"skip": true`')
        return self


class AnswersRequest(Request):
    answers: list[Answer] = Field(max_length=MAX_ANSWERS, fail_fast=True)
    labeller: Labeller = None


class Answered(BaseModel):
    stored: int = Field(description="Answers that were new or different.")
    labelled: int = Field(description="In the whole pool; or without one, in the audit.")
    warnings: list[Notice] = []


class FitRequest(CalibrationOptions):
    """Options that are left out keep the task's values."""

    rename_labels: dict[Name, Name] = Field(
        {}, max_length=MAX_LABELS, description="Old names to new ones. A name in use merges."
    )


class CurvePoint(BaseModel):
    labels: int
    accuracy: float
    interval: Interval = Field(description="95%.")


class Advice(BaseModel):
    action: Literal["go_on", "measure_more", "stop"]
    reason: str


class Progress(BaseModel):
    rows: int
    labelled: int
    skipped: int
    measured: int = Field(description="Labelled rows that count as a random sample.")
    by_label: dict[str, int]
    by_purpose: dict[str, int]
    curve: list[CurvePoint] = Field(description="With the first so many labels, on the sample.")
    advice: Advice
    warnings: list[Notice] = []


class PoolBatchRequest(PredictOptions):
    pool: Literal[True]
