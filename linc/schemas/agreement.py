"""How far a task's labellers agree."""

from pydantic import BaseModel, Field

MOST_DISPUTES = 1_000


class LabellerAgreement(BaseModel):
    rows: int = Field(description="Those that somebody else labelled too.")
    agreement: float = Field(description="With the others, on those rows.")


class Dispute(BaseModel):
    id: str
    fields: dict[str, str]
    labels: dict[str, str | list[str]] = Field(description="By labeller.")


class Agreement(BaseModel):
    rows: int = Field(description="Those that two or more people labelled.")
    agreement: float | None = Field(description="How often two of them give a row the same label.")
    interval: tuple[float, float] | None = Field(description="95%, for `agreement`.")
    alpha: float | None = Field(description="Krippendorff's: 1 is full agreement, and 0 is chance.")
    by_labeller: dict[str, LabellerAgreement]
    disputes: list[Dispute] = Field(
        description=f"The first {MOST_DISPUTES} rows on which no label has the most votes."
    )
