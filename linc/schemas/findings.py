"""A version's report, as numbers."""

from pydantic import BaseModel, Field

from linc.schemas.calibration import LabelScores, Metrics
from linc.schemas.common import Notice
from linc.schemas.prediction import Confusion, Guarantee, RecallGuarantee


class PrecisionPromise(Guarantee):
    target_precision: float
    parent_guarantee: Guarantee | None = None
    warnings: list[Notice]


class RecallPromise(RecallGuarantee):
    label: str
    target_recall: float


class PrecisionPoint(BaseModel):
    share: float = Field(description="Of the rows, the surest first.")
    precision: float


class ConfidenceGroup(BaseModel):
    rows: int
    confidence: float
    accuracy: float
    interval: tuple[float, float] = Field(description="95%, for `accuracy`.")


class EntropyBin(BaseModel):
    low: float = Field(description="In bits.")
    high: float
    right: int
    wrong: int


class FreshRows(BaseModel):
    rows: int
    accuracy: float


class ParentScores(BaseModel):
    accuracy: float
    by_parent: list[LabelScores]


class DisputedRow(BaseModel):
    id: str
    fields: dict[str, str]
    label: str | list[str]
    predicted: str
    confidence: float


class Findings(BaseModel):
    metrics: Metrics | None
    promises: list[PrecisionPromise] = Field(description="What `/predict` would promise now.")
    curve: list[PrecisionPoint] = Field(description="What was observed, which is no promise.")
    reliability: list[ConfidenceGroup]
    confusions: list[Confusion]
    disputed: list[DisputedRow] = Field(description="`suspected_mislabels`, with their text.")
    recalls: list[RecallPromise] = Field([], description="For rare labels, where one dominates.")
    parents: ParentScores | None = None
    fresh: FreshRows | None = Field(None, description="Its tests, unless `metrics` are theirs.")
    entropy: list[EntropyBin] = []
    raw_reliability: list[ConfidenceGroup] = Field([], description="Before calibration.")
    raw_entropy: list[EntropyBin] = Field([], description="Before calibration.")
