"""Labelling a pool, and what comes of it."""

from typing import Annotated, Any

from fastapi import APIRouter, Body, Query

from linc.schemas.calibration import Calibration, DistillRequest
from linc.schemas.pool import (
    Answered,
    AnswersRequest,
    FitRequest,
    Progress,
    Queue,
    QueueRequest,
    Shares,
    SharesRequest,
)
from service.api.bodies import JsonRoute
from service.api.dependencies import MAY_BE_A_JOB, ServiceContext, TaskInPath, Work
from service.api.pool import RowId
from service.labelling.answers import store_answers, undo_answer
from service.labelling.distill import distill, rows_to_learn
from service.labelling.fit import fit
from service.labelling.listing import get_pool
from service.labelling.progress import progress_of
from service.labelling.queue import next_rows
from service.labelling.shares import shares_of
from service.tasks.manage import get_version

router = APIRouter(route_class=JsonRoute, prefix="/tasks/{task}", tags=["pools"])

ANSWERS = {"answers": [{"id": "r1", "label": "positive"}, {"id": "r2", "skip": True}]}
STUDENT = {
    "inputs": [
        f"The {part} was {verdict}."
        for part in ("plot", "cast", "music", "ending", "script", "pace")
        for verdict in ("superb", "dull", "moving", "clumsy", "a delight")
    ]
}


@router.post("/queue")
async def queue(
    task: TaskInPath,
    context: ServiceContext,
    body: Annotated[QueueRequest | None, Body(examples=[{"count": 20}])] = None,
) -> Queue:
    """The rows to label next. Nobody else gets them for fifteen minutes."""
    return await next_rows(context, task, body or QueueRequest())


@router.post("/answers")
async def answer(
    task: TaskInPath,
    body: Annotated[AnswersRequest, Body(examples=[ANSWERS])],
    context: ServiceContext,
) -> Answered:
    """Label or skip rows of the pool. It is safe to send them twice."""
    return await store_answers(context, task, body.answers)


@router.delete("/answers/{id:path}", status_code=204)
async def undo(
    task: TaskInPath,
    id: RowId,
    context: ServiceContext,
    hold: Annotated[bool, Query(description="Keep the row, to answer it again.")] = False,
    keep_answer: Annotated[bool, Query(description="Leave an answered row as it is.")] = False,
) -> None:
    """Give a row back to the queue, and forget its answer if it has one."""
    await undo_answer(context, task, id, hold=hold, keep_answer=keep_answer)


@router.post("/fit", response_model=Calibration, responses=MAY_BE_A_JOB)
async def fit_version(
    task: TaskInPath,
    context: ServiceContext,
    work: Work,
    body: Annotated[FitRequest | None, Body(examples=[{}])] = None,
) -> Any:
    """A new version from the pool's answers and the active version's rows."""
    request = body or FitRequest()

    async def directly() -> Calibration:
        return await get_version(context, task, await fit(context, task, request))

    await get_pool(context, task)
    return await work.run("fit", task, request, directly)


@router.post("/distill", response_model=Calibration, responses=MAY_BE_A_JOB, tags=["classify"])
async def distill_version(
    task: TaskInPath,
    context: ServiceContext,
    work: Work,
    body: Annotated[DistillRequest | None, Body(examples=[STUDENT])] = None,
) -> Any:
    """A new version with a student, which answers the rows that it is sure of without the model."""
    request = body or DistillRequest()

    async def directly() -> Calibration:
        return await get_version(context, task, await distill(context, task, request))

    if work.in_background:  # refuse bad rows now, not in the job
        await rows_to_learn(context, task, request)
    return await work.run("distill", task, request, directly)


@router.get("/progress")
async def progress(task: TaskInPath, context: ServiceContext) -> Progress:
    """Counts, the learning curve, and whether to go on."""
    return await progress_of(context, task)


@router.post("/shares", response_model=Shares, responses=MAY_BE_A_JOB)
async def shares(
    task: TaskInPath,
    context: ServiceContext,
    work: Work,
    body: Annotated[SharesRequest | None, Body(examples=[{"confidence_level": 0.95}])] = None,
) -> Any:
    """Each label's share of the pool, with an interval that holds for a biased classifier too."""
    request = body or SharesRequest()
    await get_pool(context, task)
    return await work.run("shares", task, request, lambda: shares_of(context, task, request))
