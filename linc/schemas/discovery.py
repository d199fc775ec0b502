"""Finding a pool's categories."""

from typing import Annotated, Literal

from pydantic import BaseModel, Field

from linc.schemas.common import MAX_LABELS, Notice, Request

Among = Literal["all", "unsure"]


class DiscoverRequest(Request):
    groups: Literal["auto"] | Annotated[int, Field(ge=1, le=MAX_LABELS)] = Field(
        "auto", description="Ask for more than there will be labels: merging them is easy."
    )
    among: Among = Field(
        "all", description="`unsure`: rows that the active version finds unfamiliar or refuses."
    )


class TypicalRow(BaseModel):
    id: str
    fields: dict[str, str]
    label: str | list[str] | None = Field(description="A person's answer, if it has one.")


class Group(BaseModel):
    rows: int = Field(description="In a pool of more than `rows_read`, an estimate.")
    phrases: list[str] = Field(description="Common in this group, and rare in the others.")
    typical: list[TypicalRow] = Field(description="The most typical first.")


class Discovery(BaseModel):
    among: Among
    rows: int = Field(description="In all the groups together.")
    rows_read: int = Field(description="The random part of the pool that they were found in.")
    groups: list[Group] = Field(description="The largest first.")
    warnings: list[Notice] = []
