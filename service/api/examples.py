"""A task's stored rows: add, correct, list and erase."""

from typing import Annotated, Any

from fastapi import APIRouter, Body, Path, Query

from linc.schemas.calibration import AddExamplesRequest, Calibration
from linc.schemas.common import NO_CONTROL_CHARACTERS, Page, VersionNumber
from linc.schemas.tasks import StoredExample
from service.api.bodies import JsonRoute
from service.api.dependencies import MAY_BE_A_JOB, PageSize, ServiceContext, TaskInPath, Work
from service.erasing import erase
from service.tasks import examples

router = APIRouter(route_class=JsonRoute, prefix="/tasks/{task}/examples", tags=["examples"])

EXAMPLE = {"examples": [{"id": "r9", "text": "Sharp and well acted.", "label": "positive"}]}


@router.post("", response_model=Calibration, responses=MAY_BE_A_JOB)
async def add_examples(
    task: TaskInPath,
    body: Annotated[AddExamplesRequest, Body(examples=[EXAMPLE])],
    work: Work,
) -> Any:
    """A new version from the active one's settings and rows, plus these. The same `id` replaces."""
    return await work.run("examples", task, body)


@router.get("")
async def list_examples(
    task: TaskInPath,
    context: ServiceContext,
    version: VersionNumber | None = None,
    cursor: Annotated[int, Query(ge=-1, le=2**31 - 1)] = -1,
    limit: PageSize = 1000,
) -> Page[StoredExample]:
    return await examples.list_examples(context, task, version, cursor, limit)


@router.delete("/{id:path}", status_code=204)
async def erase_example(
    task: TaskInPath,
    id: Annotated[str, Path(pattern=NO_CONTROL_CHARACTERS, min_length=1)],
    context: ServiceContext,
    force: bool = False,
    version: Annotated[VersionNumber | None, Query(description="Whose `id` is meant.")] = None,
) -> None:
    """Erase a row's text from everywhere. If the active version shows it, a new one is made."""
    await erase.erase_example(context, task, id, version, force=force)
