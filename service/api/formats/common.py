"""What the formats share."""

from typing import Annotated, Any

from fastapi import APIRouter
from pydantic import BaseModel, Field

from linc.schemas.common import Notice
from service.api.bodies import JsonRequest, JsonRoute, media_type
from service.errors import InvalidInput
from service.serving.decide import Decisions

MAX_QUESTIONS = 400
MAX_CHOICES = 255
MAX_LEVELS = 10

ModelName = Annotated[
    str,
    Field(max_length=500, description="`TASK`, `TASK@VERSION`, or `jev-latest` for no examples."),
]


class Extras(BaseModel):
    """Our own fields."""

    x_calibrated: bool = Field(description="A task has corrected the model's own probabilities.")
    x_task: str | None
    x_version: int | None
    x_truncated: bool = Field(description="Only a part of the text was read.")
    x_warnings: list[Notice]


def extras(decided: Decisions) -> dict[str, Any]:
    """Return the values of the `Extras` fields."""
    return {name: getattr(decided, name.removeprefix("x_")) for name in Extras.model_fields}


def no_images() -> InvalidInput:
    return InvalidInput("image_not_supported", "This service reads text only. Leave images out.")


class _FormatRequest(JsonRequest):
    uses_every_field = False

    async def load(self) -> None:
        if media_type(self) == "multipart/form-data":  # how one client sends images
            raise no_images()
        await super().load()


class _FormatRoute(JsonRoute):
    request_class = _FormatRequest


def format_router() -> APIRouter:
    """Make a router under /v1, whose errors are documented as being in each format's own shape."""
    error = {
        "description": "An error, in this format's own shape.",
        "content": {"application/json": {"schema": {"type": "object"}}},
    }
    return APIRouter(
        prefix="/v1",
        route_class=_FormatRoute,
        tags=["decision formats"],
        responses={"4XX": error, "5XX": error},
    )
