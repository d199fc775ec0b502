"""GET /v1/models."""

from datetime import UTC, datetime
from typing import Any, Literal, NamedTuple

from pydantic import BaseModel

from service.api.dependencies import Caller, ServiceContext
from service.api.formats import common
from service.serving.decide import BARE_MODEL
from service.tasks.manage import list_tasks

router = common.format_router()

MOST_LISTED = 10_000  # neither client asks for a second page
UNDATED = datetime.fromtimestamp(0, UTC)


class _Listing(NamedTuple):
    description: str
    created_at: datetime


class Models(BaseModel):
    """The same list twice: one client reads `data`, and the other `models`."""

    object: Literal["list"] = "list"
    data: list[dict[str, Any]]
    models: list[dict[str, str]]


@router.get("/models")
async def list_models(context: ServiceContext, caller: Caller) -> Models:
    """What `model` may be: the tasks, and the backend's model."""
    tasks = await list_tasks(context, "", MOST_LISTED, caller.tasks if caller else None)
    listings = {}
    for task in tasks.items:
        for version in task.versions:
            if version.active:
                description = f"A task, at version {version.version}."
                listings[task.task] = _Listing(description, version.created_at)
    if not caller:
        model = await context.backend.describe(None)
        bare = _Listing(f"{model.name}, asked with no examples.", UNDATED)
        # As when answering, a task hides the model's own name but never BARE_MODEL.
        listings = {model.name: bare} | listings | {BARE_MODEL: bare}
    return Models(
        data=[
            {"id": name, "object": "model", "created": int(made.timestamp()), "owned_by": "linc"}
            for name, (_, made) in listings.items()
        ],
        models=[
            {"name": name, "description": description, "release_date": made.date().isoformat()}
            for name, (description, made) in listings.items()
        ],
    )
