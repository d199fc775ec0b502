"""`/predict` and `/evaluate`."""

from typing import TYPE_CHECKING, Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

from linc.frames import pandas_frame, polars_frame
from linc.schemas.calibration import LabelScores, Metrics
from linc.schemas.common import (
    MAX_EXAMPLES,
    MAX_INPUTS,
    MAX_LABELS,
    Basis,
    Example,
    Input,
    Name,
    Notice,
    Request,
    Share,
    TaskName,
    Usage,
    VersionNumber,
)

if TYPE_CHECKING:
    import pandas
    import polars

MAX_NEIGHBOURS = 20

AnswerWith = Literal["auto", "student", "model"]
Status = Literal["met", "too_few_examples", "unattainable", "refuted", "unlike_examples"]
Reason = Literal[
    "unfamiliar_text", "low_confidence", "no_guarantee", "other_label", "unreliable_label"
]
PositiveLabel = Annotated[
    Name | None,
    Field(description="The label that `target_recall` or `target_precision` is for."),
]


class PredictOptions(Request):
    task: TaskName
    version: VersionNumber | None = None
    top_k: int | None = Field(None, ge=1, le=MAX_LABELS)
    target_precision: Share | None = None
    confidence_level: Share = 0.9
    coverage: Share | None = None
    positive_label: PositiveLabel = None
    target_recall: Share | None = None
    answer_with: AnswerWith = Field(
        "auto", description="`auto` lets a student answer the rows that it is sure of."
    )


class PredictRequest(PredictOptions):
    inputs: list[Input] = Field(max_length=MAX_INPUTS)
    neighbours: int = Field(0, ge=0, le=MAX_NEIGHBOURS, description="Nearest examples to show.")


class BatchRequest(PredictOptions):
    inputs: list[Input]


class RawPrediction(BaseModel):
    label: str
    probabilities: dict[str, float]
    entropy: float


class Neighbour(BaseModel):
    """An example near the input. Its fields stand beside `id` and `label`."""

    model_config = ConfigDict(extra="allow")

    id: str
    label: str | list[str]
    similarity: float


class Prediction(BaseModel):
    id: str | int | None = None
    label: str | None = None
    confidence: float | None = None
    probabilities: dict[str, float] | None = None
    entropy: float | None = None
    raw: RawPrediction | None = None
    accepted: bool | None = None
    reason: Reason | None = Field(None, description="Why the row was not accepted.")
    prediction_set: list[str] | None = None
    error: Notice | None = None
    labels: list[str] | None = Field(None, description="In a task with several labels a row.")
    truncated: bool = Field(False, description="Only a part of the text was read.")
    flagged: bool | None = Field(None, description="With `target_recall`.")
    neighbours: list[Neighbour] | None = None
    answered_by: Literal["student", "model"] | None = None
    unfamiliar: bool | None = Field(
        None, description="The text is unlike the examples, so its label means little."
    )
    parent: str | None = Field(None, description="In a task with `parents`: the likeliest.")
    parent_confidence: float | None = None
    parent_accepted: bool | None = Field(None, description="Under `parent_guarantee`.")


class Guarantee(BaseModel):
    status: Status
    basis: Basis
    threshold: float | None
    accepted_share: float
    min_examples: int
    more_examples: int = Field(0, description="About how many more random rows to send.")
    best_target: float | None = Field(
        None, description="With `unattainable`: the highest target that would be met."
    )
    unreliable_labels: list[str] = Field(
        [], description="Their own rows refute the target, so they are not accepted."
    )
    statement: str = Field("", description="What is promised, or why nothing is, in words.")
    advice: str | None = Field(None, description="Without a promise: the quickest way to one.")


class RecallGuarantee(BaseModel):
    status: Status
    basis: Basis
    threshold: float | None
    flagged_share: float
    min_examples: int = Field(description="Rows of `positive_label`.")
    more_examples: int = Field(0, description="How many more rows of that label to send.")
    statement: str = Field("", description="What is promised, or why nothing is, in words.")
    advice: str | None = Field(None, description="Without a promise: the quickest way to one.")


class CalibrationSummary(BaseModel):
    ece: float
    accuracy: float
    examples: int


class Predictions(BaseModel):
    task: str
    version: int
    method: str
    model: str
    calibration: CalibrationSummary | None
    guarantee: Guarantee | None
    recall_guarantee: RecallGuarantee | None = None
    parent_guarantee: Guarantee | None = None
    predictions: list[Prediction]
    warnings: list[Notice]
    usage: Usage

    def to_pandas(self, *, probabilities: bool = False) -> "pandas.DataFrame":
        """Return a row for each input, with the columns that a labelled file gains."""
        return pandas_frame(self.model_dump(), probabilities)

    def to_polars(self, *, probabilities: bool = False) -> "polars.DataFrame":
        """Return a row for each input, with the columns that a labelled file gains."""
        return polars_frame(self.model_dump(), probabilities)


class EvaluateRequest(Request):
    examples: list[Example] = Field(min_length=1, max_length=MAX_EXAMPLES, fail_fast=True)
    version: VersionNumber | None = None
    target_precision: Share = 0.95
    confidence_level: Share = 0.9
    positive_label: PositiveLabel = None
    target_recall: Share | None = None


class Confusion(BaseModel):
    label: str
    predicted: str
    count: int


class Drift(BaseModel):
    drifted: bool = Field(description="The fresh rows did clearly worse than was estimated.")
    estimated_accuracy: float
    accuracy_change: float
    p_value: float


class Evaluation(BaseModel):
    task: str
    version: int
    metrics: Metrics
    by_label: list[LabelScores]
    confusions: list[Confusion]
    drift: Drift | None
    guarantee: Guarantee = Field(description="From these rows alone.")
    recall_guarantee: RecallGuarantee | None = Field(None, description="From these rows alone.")
    serving_guarantee: Guarantee = Field(description="What `/predict` now promises.")
    serving_recall_guarantee: RecallGuarantee | None = None
    serving_parent_guarantee: Guarantee | None = None
    warnings: list[Notice]
    usage: Usage
