"""Labelling a pool, and what comes of it."""

import asyncio
from typing import Annotated, Any

from fastapi import APIRouter, Body, Query

from linc.schemas.agreement import Agreement
from linc.schemas.calibration import Calibration, DistillRequest
from linc.schemas.common import MAX_NAME_CHARACTERS, NO_CONTROL_CHARACTERS
from linc.schemas.keys import Key
from linc.schemas.pool import (
    Answered,
    AnswersRequest,
    FitRequest,
    Progress,
    Queue,
    QueueRequest,
)
from service.api.bodies import JsonRoute
from service.api.dependencies import MAY_BE_A_JOB, Caller, ServiceContext, TaskInPath, Work
from service.api.pool import RowId
from service.pool.labelling import Labeller
from service.queue.answers import store_answers, undo_answer
from service.queue.progress import progress_of
from service.queue.serve import next_rows
from service.tasks.agreement import agreement_of

router = APIRouter(route_class=JsonRoute, prefix="/tasks/{task}", tags=["pools"])

ANSWERS = {"answers": [{"id": "r1", "label": "positive"}, {"id": "r2", "skip": True}]}
STUDENT = {
    "inputs": [
        f"The {part} was {verdict}."
        for part in ("plot", "cast", "music", "ending", "script", "pace")
        for verdict in ("superb", "dull", "moving", "clumsy", "a delight")
    ]
}


LabellerName = Annotated[
    str | None,
    Query(
        max_length=MAX_NAME_CHARACTERS,
        pattern=NO_CONTROL_CHARACTERS,
        description="A person's name. By default, the key's. Empty for answers without a name.",
    ),
]


def _labeller(name: str | None, key: Key | None) -> Labeller:
    if key is None:
        return Labeller(name or "")
    return Labeller(key.name if name is None else name, key.id, only_own_key=key.role == "label")


@router.post("/queue")
async def queue(
    task: TaskInPath,
    context: ServiceContext,
    caller: Caller,
    body: Annotated[QueueRequest | None, Body(examples=[{"count": 20}])] = None,
) -> Queue:
    """The rows to label next. Nobody else gets them for fifteen minutes."""
    request = body or QueueRequest()
    request.labeller = _labeller(request.labeller, caller).name
    return await next_rows(context, task, request)


@router.post("/answers")
async def answer(
    task: TaskInPath,
    body: Annotated[AnswersRequest, Body(examples=[ANSWERS])],
    context: ServiceContext,
    caller: Caller,
) -> Answered:
    """Label or skip rows of the pool or the audit. It is safe to send them twice."""
    return await store_answers(context, task, body.answers, _labeller(body.labeller, caller))


@router.delete("/answers/{id:path}", status_code=204)
async def undo(
    task: TaskInPath,
    id: RowId,
    context: ServiceContext,
    caller: Caller,
    labeller: LabellerName = None,
    hold: Annotated[bool, Query(description="Keep the row, to answer it again.")] = False,
    keep_answer: Annotated[bool, Query(description="Leave an answered row as it is.")] = False,
) -> None:
    """Give a row back to the queue, and undo the labeller's own answer to it."""
    person = _labeller(labeller, caller)
    await undo_answer(context, task, id, person, hold=hold, keep_answer=keep_answer)


@router.post("/fit", response_model=Calibration, responses=MAY_BE_A_JOB)
async def fit_version(
    task: TaskInPath,
    work: Work,
    body: Annotated[FitRequest | None, Body(examples=[{}])] = None,
) -> Any:
    """A new version from the queue's answers and the active version's rows."""
    return await work.run("fit", task, body or FitRequest())


@router.post("/distill", response_model=Calibration, responses=MAY_BE_A_JOB, tags=["classify"])
async def distill_version(
    task: TaskInPath,
    work: Work,
    body: Annotated[DistillRequest | None, Body(examples=[STUDENT])] = None,
) -> Any:
    """A new version with a student, which answers the rows that it is sure of without the model."""
    return await work.run("distill", task, body or DistillRequest())


@router.get("/progress")
async def progress(
    task: TaskInPath, context: ServiceContext, caller: Caller, labeller: LabellerName = None
) -> Progress:
    """Counts, the learning curve, and whether to go on."""
    return await progress_of(context, task, _labeller(labeller, caller).name)


@router.get("/agreement")
async def agreement(task: TaskInPath, context: ServiceContext) -> Agreement:
    """How far the labellers agree, on the rows that two or more of them labelled."""
    return await asyncio.to_thread(agreement_of, context, task)
