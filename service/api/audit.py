"""Watching a task's promise in production."""

from typing import Annotated

from fastapi import APIRouter, Body

from linc.schemas.audit import Audit, AuditRequest
from service.api.bodies import JsonRoute
from service.api.dependencies import ServiceContext, TaskInPath
from service.tasks import audit

router = APIRouter(route_class=JsonRoute, prefix="/tasks/{task}/audit", tags=["audit"])


@router.put("")
async def change_audit(
    task: TaskInPath,
    body: Annotated[AuditRequest, Body(examples=[{"share": 0.05, "target_precision": 0.95}])],
    context: ServiceContext,
) -> Audit:
    """Keep a random share of live rows, with their text, for people to label in the queue."""
    return await audit.change_audit(context, task, body)


@router.get("")
async def get_audit(task: TaskInPath, context: ServiceContext) -> Audit:
    """Whether the promise still holds on live rows. Look as often as you like."""
    return await audit.get_audit(context, task)


@router.delete("", status_code=204)
async def end_audit(task: TaskInPath, context: ServiceContext) -> None:
    """Keep no more rows, and delete those that nobody has been served. A refutation stands."""
    await audit.end_audit(context, task)
