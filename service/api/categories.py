"""Finding a pool's categories, and counting them."""

from typing import Annotated, Any

from fastapi import APIRouter, Body, Query, Response
from fastapi.responses import StreamingResponse

from linc.schemas.discovery import DiscoverRequest, Discovery
from linc.schemas.shares import Shares, SharesRequest
from service.api.bodies import JsonRoute
from service.api.dependencies import (
    ID_PATTERN,
    MAY_BE_A_JOB,
    Caller,
    ServiceContext,
    TaskInPath,
    Work,
)
from service.api.downloads import TABLE_CONTENT, ScratchFolder, TableFormat, table_response
from service.errors import Conflict
from service.jobs import follow
from service.pool.shares_table import shares_table

router = APIRouter(route_class=JsonRoute, prefix="/tasks/{task}", tags=["pools"])


@router.post("/discover", response_model=Discovery, responses=MAY_BE_A_JOB)
async def discover(
    task: TaskInPath,
    work: Work,
    body: Annotated[DiscoverRequest | None, Body(examples=[{"groups": "auto"}])] = None,
) -> Any:
    """Groups of like rows in the pool. To name one, answer its typical rows."""
    return await work.run("discover", task, body or DiscoverRequest())


@router.post("/shares", response_model=Shares, responses=MAY_BE_A_JOB)
async def shares(
    task: TaskInPath,
    work: Work,
    body: Annotated[SharesRequest | None, Body(examples=[{"confidence_level": 0.95}])] = None,
) -> Any:
    """Each label's share of the pool, with an interval that holds for a biased classifier too."""
    return await work.run("shares", task, body or SharesRequest())


@router.get(
    "/shares/file", response_class=StreamingResponse, responses={200: {"content": TABLE_CONTENT}}
)
async def get_shares_file(
    task: TaskInPath,
    job: Annotated[str, Query(pattern=ID_PATTERN, description="That counted the shares.")],
    context: ServiceContext,
    caller: Caller,
    folder: ScratchFolder,
    format: TableFormat = "csv",
) -> Response:
    """A job's shares as a table, with a row for each label in each group."""
    await follow.check_visible(context, job, caller)
    found = await follow.get_job(context, job)
    if (found.task, found.kind) != (task, "shares") or found.result is None:
        raise Conflict("not_a_shares_job", "`job` must be a finished count of this task's shares.")
    table = shares_table(Shares(**found.result))
    return await table_response(table, format, f"{task}-shares", folder)
