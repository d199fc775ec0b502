"""How much of a pool has each label."""

from typing import Literal, Self

from pydantic import BaseModel, Field, model_validator

from linc.schemas.common import MAX_NAME_CHARACTERS, Notice, Request, Share

Period = Literal["day", "week", "month", "quarter", "year"]


class SharesRequest(Request):
    confidence_level: Share = 0.95
    by: str | None = Field(
        None, max_length=MAX_NAME_CHARACTERS, description="A column of the pool, to group rows by."
    )
    period: Period | None = Field(None, description="For a column of dates.")

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.period and self.by is None:
            raise ValueError("`period` needs `by`: the column that holds the dates")
        return self


class LabelShare(BaseModel):
    label: str
    share: float
    interval: tuple[float, float] | None = Field(description="Null without random labels.")


class CountedRows(BaseModel):
    rows: int
    measured: int = Field(description="Those that were labelled at random.")
    shares: list[LabelShare]
    parent_shares: list[LabelShare] | None = Field(None, description="In a task with `parents`.")


class GroupShares(CountedRows):
    value: str | None = Field(description="Null for the rows that have none.")
    more_measured: int = Field(
        description="About how many more of its rows to measure, for intervals of ±10 points."
    )


class Shares(CountedRows):
    confidence_level: float
    by: str | None = None
    period: Period | None = None
    groups: list[GroupShares] | None = Field(None, description="With `by`, in order of value.")
    warnings: list[Notice] = []
