"""Tasks, their versions and their stored rows."""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from linc.schemas.calibration import Difference
from linc.schemas.common import LabelledBy, Request, Share, VersionNumber

USUAL_TARGET = 0.95


class VersionSummary(BaseModel):
    version: int
    parent: int | None
    active: bool
    erased: bool
    created_at: datetime
    method: str
    model: str
    fields: list[str]
    feature_fields: list[str] = []
    label_count: int
    examples: int
    accuracy: float | None
    ece: float | None
    multi_label: bool
    has_parents: bool = False
    student_share: float | None = Field(None, description="Null for a version with no student.")
    drifted: bool = Field(
        False, description="Fresh rows did worse than estimated. The figures are theirs."
    )
    few_examples: bool = Field(False, description="The figures rest on too few rows to judge by.")
    changes: list[str] = Field([], description="How it differs from its parent, in words.")


class Task(BaseModel):
    task: str
    active_version: int | None
    previous_version: int | None = Field(None, description="The one that a rollback returns to.")
    versions: list[VersionSummary]
    pool_rows: int | None = Field(None, description="Null for a task without a pool.")
    answered_at: datetime | None = Field(None, description="When the pool's labels last changed.")
    second_opinions: float | None = Field(None, description="The pool's setting.")
    audit_share: float | None = Field(None, description="Null for a task without an audit.")
    target_precision: float = Field(
        USUAL_TARGET, description="What the workbench asks for. Only a person changes it."
    )


class TargetRequest(Request):
    target_precision: Share


class ActivateRequest(Request):
    version: VersionNumber


class Feature(BaseModel):
    kind: Literal[
        "label_probability", "label_log_probability", "probe", "embedding", "ngram", "field"
    ]
    name: str


class Parameters(BaseModel):
    """`softmax(A @ features + b)`, with a row of A for each of `labels`.

    With several labels a row, each label has a sigmoid of its own in place of the softmax.
    """

    labels: list[str]
    features: list[Feature]
    A: list[list[float]]
    b: list[float]


class StoredExample(BaseModel):
    """An example as it was sent: its fields stand beside `id` and `label`."""

    model_config = ConfigDict(extra="allow")

    id: str
    label: str | list[str]
    demonstration: bool
    representative: bool
    labelled_by: LabelledBy


class Change(BaseModel):
    """A row that one version got right and the other wrong. Its fields stand beside these."""

    model_config = ConfigDict(extra="allow")

    id: str
    label: str | list[str]
    before: str | list[str]
    after: str | list[str]
    fixed: bool


class Comparison(Difference):
    changes: list[Change]
