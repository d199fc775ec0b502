"""Watching a promise in production."""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel, Field

from linc.schemas.common import Notice, Request, Share

AuditStatus = Literal["too_few", "holding", "refuted"]


class AuditRequest(Request):
    share: float = Field(ge=0, le=1, description="Each live row's chance of being kept. 0 ends it.")
    target_precision: Share | None = Field(
        None, description="The promise to watch. By default the audit's own, or else 0.95."
    )


class AuditPoint(BaseModel):
    """Some accepted rows that came one after the other."""

    since: datetime
    until: datetime
    accepted: int
    wrong: int
    precision: float
    interval: tuple[float, float] = Field(description="95%, for these rows alone.")


class Audit(BaseModel):
    share: float = Field(description="0 while no new row is kept.")
    target_precision: float | None = Field(description="Null if the task has never had an audit.")
    version: int | None = Field(description="The active one, which the figures below are about.")
    waiting: int = Field(description="Kept rows that no person has labelled.")
    labelled: int = Field(description="Kept rows that a person has labelled.")
    accepted: int = Field(description="Audited rows that the version's promise covers.")
    wrong: int = Field(description="Those of them that were wrong, skipped or passed over.")
    status: AuditStatus
    series: list[AuditPoint] = Field(description="Oldest first.")
    warnings: list[Notice] = []
