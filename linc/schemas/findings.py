"""A version's report, as numbers."""

from pydantic import BaseModel, Field

from linc.schemas.calibration import Metrics
from linc.schemas.common import Notice
from linc.schemas.prediction import Confusion, Guarantee


class PrecisionPromise(Guarantee):
    target_precision: float
    warnings: list[Notice]


class PrecisionPoint(BaseModel):
    share: float = Field(description="Of the rows, the surest first.")
    precision: float


class ConfidenceGroup(BaseModel):
    rows: int
    confidence: float
    accuracy: float
    interval: tuple[float, float] = Field(description="95%, for `accuracy`.")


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
