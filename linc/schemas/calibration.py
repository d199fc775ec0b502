"""Requests that make a version, and the version as it is reported."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import BaseModel, Field

from linc.schemas.common import (
    MAX_EXAMPLES,
    MAX_LABELS,
    MAX_SHOTS,
    MAX_WORDING_CHARACTERS,
    Basis,
    Example,
    Input,
    Name,
    Notice,
    Request,
    TaskName,
    Usage,
)

MAX_PROBING_ROWS = 2_000
MAX_FEATURE_FIELDS = 8
FEWEST_TEXT_TOKENS = 4
# The model labels a random sample of this size for a student, however many rows there are.
STUDENT_ROWS = 2_000
# With an embedder, the student also learns from up to this many that the model does not read.
MOST_FURTHER_ROWS = 50_000

MethodName = Literal["auto", "linc", "wide", "contextual", "batch", "prototypical", "none"]
Ordering = Literal["auto", "given", "global_entropy", "local_entropy", "validation"]


class Label(Request):
    name: Name
    verbalizer: Name | None = None


class MethodOptions(Request):
    """For `linc`. What is left out is chosen by cross-validation."""

    learning_rate: float | None = Field(None, gt=0, le=1000)
    epochs: int | None = Field(None, ge=1, le=1000)
    init: Literal["zero", "random", "contextual"] = "zero"


class TaskSettings(Request):
    """The options that a version hands on to the next. They hold no row's text."""

    labels: list[Name | Label] | None = Field(None, max_length=MAX_LABELS)
    instruction: str | None = Field(None, max_length=MAX_WORDING_CHARACTERS)
    template: str | None = Field(None, max_length=MAX_WORDING_CHARACTERS)
    shots: Literal["auto"] | Annotated[int, Field(ge=0, le=MAX_SHOTS)] = "auto"
    ordering: Ordering = "auto"
    method: MethodName = "auto"
    method_options: MethodOptions = MethodOptions()
    model: Name | None = None
    seed: int = Field(0, ge=0, le=2**31 - 1)
    max_text_tokens: (
        Literal["auto"] | Annotated[int, Field(ge=FEWEST_TEXT_TOKENS, le=1_000_000)] | None
    ) = Field("auto", description="About how much of a row the model reads. Null never cuts.")
    multi_label: bool | None = Field(
        None, description="By default, true if any row has several labels. An empty list needs it."
    )
    other_label: Name | None = Field(
        None, description='The label that means "none of these". It needs no example.'
    )
    parents: dict[Name, Name] = Field(
        {}, max_length=MAX_LABELS, description="By label, its parent. Without one it is its own."
    )
    feature_fields: list[Name] = Field(
        [],
        max_length=MAX_FEATURE_FIELDS,
        description="Fields for the calibrator and not the prompt, such as another model's label.",
    )


class CalibrationOptions(TaskSettings):
    demonstrations: list[Example] | None = Field(None, max_length=MAX_SHOTS)
    probing_set: (
        Literal["generate"] | Annotated[list[Input], Field(max_length=MAX_PROBING_ROWS)] | None
    ) = None
    activate: bool | None = Field(
        None, description="By default it serves, unless it is clearly worse than the one that does."
    )


class CalibrateRequest(CalibrationOptions):
    task: TaskName
    examples: list[Example] = Field(max_length=MAX_EXAMPLES, fail_fast=True)


class AddExamplesRequest(CalibrationOptions):
    """Options that are left out keep the active version's values."""

    examples: list[Example] = Field([], max_length=MAX_EXAMPLES, fail_fast=True)
    representative: bool = Field(
        False, description="The added rows are a random sample of traffic, so they may be scored."
    )
    rename_labels: dict[Name, Name] = Field(
        {}, max_length=MAX_LABELS, description="Old names to new ones. A name in use merges."
    )


class DistillRequest(Request):
    inputs: list[Input] | None = Field(
        None, description="Unlabelled rows like those to come. By default, the task's pool."
    )
    agreement: Literal["auto"] | Annotated[float, Field(gt=0, le=1)] = Field(
        "auto", description="How often student and model together must give the model's own label."
    )
    ngrams_only: bool = Field(
        False, description="An embedder may teach the student, which then needs none to answer."
    )
    activate: bool = True


class Scores(BaseModel):
    accuracy: float
    macro_f1: float
    ece: float
    nll: float
    brier: float
    mean_entropy: float
    accuracy_interval: tuple[float, float]
    micro_f1: float


class LabelScores(BaseModel):
    label: str
    examples: int
    precision: float | None
    recall: float | None
    f1: float | None


class Metrics(BaseModel):
    estimated_by: Basis
    examples: int
    ece_floor: float
    raw: Scores | None = Field(description="Null where whole labels were not read.")
    calibrated: Scores
    majority_accuracy: float = Field(description="Of always giving the commonest.")
    micro_f1: float = Field(description="Over every label of every row.")
    by_label: list[LabelScores]


class Difference(BaseModel):
    """Two versions on the scored rows that both have."""

    examples: int
    fixed: int
    broken: int
    accuracy_change: float | None
    interval: tuple[float, float] | None = Field(description="95%, for `accuracy_change`.")


class Verdict(BaseModel):
    tone: Literal["good", "unsure", "bad"]
    text: str


class Candidate(BaseModel):
    method: str
    accuracy: float
    nll: float


class OrderScore(BaseModel):
    order: list[int]
    score: float


class Suspect(BaseModel):
    """A row whose label a fit on the other rows disputes."""

    id: str
    label: str
    predicted: str
    confidence: float


class Config(BaseModel):
    instruction: str | None
    template: str
    shots: int
    demonstrations: list[dict[str, str]]
    verbalizers: dict[str, str]
    ordering: Ordering
    method_options: dict[str, int | float | str]
    embedding_model: str | None
    seed: int
    max_text_tokens: int | None
    multi_label: bool
    other_label: str | None = None
    parents: dict[str, str] = {}
    feature_fields: list[str] = []


class FieldAccuracy(BaseModel):
    """A feature field that holds labels, on the scored rows that have it."""

    field: str
    rows: int
    accuracy: float
    interval: tuple[float, float] = Field(description="95%, for `accuracy`.")
    version_accuracy: float = Field(description="On the same rows.")


class StudentSummary(BaseModel):
    """`share` and `agreement` are from rows that the student had not learned from."""

    rows: int = Field(description="The unlabelled rows that it learned from.")
    further_rows: int = Field(0, description="Those of them that the model did not read.")
    needs_embedder: bool | None = Field(None, description="To answer alone, or from its file.")
    share: float = Field(description="Of the rows that it answers. The model gets the rest.")
    agreement: float = Field(description="How often the two together give the model's own label.")
    stages: list[Literal["ngrams", "embedding"]] = Field(
        description="What it reads of a row, in turn, until it is sure."
    )
    accuracy_alone: float | None = Field(description='With `answer_with` at "student".')
    model_accuracy: float | None = Field(description='With `answer_with` at "model".')


class VersionDetails(BaseModel):
    """What is fixed once a version is made."""

    method: str
    model: str
    labels: list[str]
    config: Config
    prompt: str
    metrics: Metrics | None
    candidates: list[Candidate]
    orderings: list[OrderScore]
    suspected_mislabels: list[Suspect]
    warnings: list[Notice]
    usage: Usage
    comparison: Difference | None = Field(None, description="With the version that was active.")
    student: StudentSummary | None = None
    field_accuracies: list[FieldAccuracy] = []


class VersionPlace(BaseModel):
    task: str
    version: int
    parent: int | None
    active: bool
    created_at: datetime


class Calibration(VersionDetails, VersionPlace):
    verdict: Verdict = Field(description="One sentence, as the version stands now.")
