"""Long work, done in the background."""

from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel, Field

from linc.schemas.common import Notice

JobKind = Literal[
    "calibrate", "examples", "evaluate", "batch", "fit", "shares", "distill", "discover"
]
JobStatus = Literal["queued", "running", "succeeded", "failed", "cancelled"]


class JobError(Notice):
    status: int


class Job(BaseModel):
    id: str
    kind: JobKind
    task: str
    version: int | None
    filename: str | None = Field(None, description="Of a batch's file, if it was sent with one.")
    pool: bool = Field(False, description="It is a batch of the task's pool.")
    status: JobStatus
    done: int
    total: int
    result: dict[str, Any] | None
    error: JobError | None
    paused_by: Notice | None = Field(description="The outage that a running job is waiting out.")
    created_at: datetime
    expires_at: datetime | None = Field(description="Set when the job ends.")

    @property
    def ended(self) -> bool:
        return self.status not in {"queued", "running"}
