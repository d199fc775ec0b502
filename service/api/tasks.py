"""Tasks and their versions."""

import asyncio
from typing import Annotated

from fastapi import APIRouter, Body, Query
from fastapi.responses import HTMLResponse

from linc.schemas.calibration import Calibration
from linc.schemas.common import Page, TaskName, VersionNumber
from linc.schemas.findings import Findings
from linc.schemas.tasks import ActivateRequest, Comparison, Parameters, TargetRequest, Task
from service.api.bodies import JsonRoute
from service.api.dependencies import Caller, PageSize, ServiceContext, TaskInPath, VersionInPath
from service.tasks import manage as tasks
from service.tasks.findings import findings_of
from service.web.saved_report import render_report

router = APIRouter(route_class=JsonRoute, prefix="/tasks", tags=["tasks"])


@router.get("")
async def list_tasks(
    context: ServiceContext, caller: Caller, cursor: TaskName | None = None, limit: PageSize = 100
) -> Page[Task]:
    return await tasks.list_tasks(context, cursor or "", limit, caller.tasks if caller else None)


@router.get("/{task}")
async def get_task(task: TaskInPath, context: ServiceContext) -> Task:
    return await tasks.get_task(context, task)


@router.delete("/{task}", status_code=204)
async def delete_task(task: TaskInPath, context: ServiceContext) -> None:
    """Delete the task with its versions, its jobs and all its stored text."""
    await tasks.delete_task(context, task)


@router.put("/{task}/active")
async def activate(
    task: TaskInPath,
    body: Annotated[ActivateRequest, Body(examples=[{"version": 1}])],
    context: ServiceContext,
) -> Task:
    """Promote a version, or roll back to one."""
    return await tasks.activate(context, task, body.version)


@router.put("/{task}/target")
async def set_target(
    task: TaskInPath,
    body: Annotated[TargetRequest, Body(examples=[{"target_precision": 0.95}])],
    context: ServiceContext,
) -> Task:
    """Set the precision that the workbench asks for, for everybody who uses the task."""
    return await tasks.set_target(context, task, body.target_precision)


@router.get("/{task}/versions/{n}")
async def get_version(task: TaskInPath, n: VersionInPath, context: ServiceContext) -> Calibration:
    return await tasks.get_version(context, task, n)


@router.delete("/{task}/versions/{n}", status_code=204)
async def delete_version(task: TaskInPath, n: VersionInPath, context: ServiceContext) -> None:
    """Free a version that is not active, and the rows that only it has."""
    await tasks.delete_version(context, task, n)


@router.get("/{task}/compare")
async def compare(
    task: TaskInPath,
    first: Annotated[VersionNumber, Query(alias="from", examples=[1])],
    second: Annotated[VersionNumber, Query(alias="to", examples=[2])],
    context: ServiceContext,
) -> Comparison:
    """What one version fixes and breaks, on the scored rows that it shares with another."""
    return await tasks.compare(context, task, first, second)


@router.get("/{task}/versions/{n}/findings")
async def get_findings(task: TaskInPath, n: VersionInPath, context: ServiceContext) -> Findings:
    """What the report shows, as numbers. While a drift stands, they are those of the fresh rows."""
    cached = await context.cache.load(task, n)
    return await asyncio.to_thread(findings_of, context, cached)


@router.get("/{task}/versions/{n}/labels")
async def get_labels(task: TaskInPath, n: VersionInPath, context: ServiceContext) -> Page[str]:
    """For keys that may not read the version itself, which shows examples."""
    return Page(items=(await context.cache.load(task, n)).version.details.labels, next=None)


@router.get("/{task}/versions/{n}/parameters")
async def get_parameters(task: TaskInPath, n: VersionInPath, context: ServiceContext) -> Parameters:
    return await tasks.get_parameters(context, task, n)


@router.get("/{task}/versions/{n}/report", response_class=HTMLResponse)
async def get_report(
    task: TaskInPath,
    n: VersionInPath,
    context: ServiceContext,
    with_text: Annotated[bool, Query(description="Show the prompt and disputed rows.")] = False,
) -> str:
    """One HTML page that needs no network. Unless asked, it holds no text of any row."""
    cached = await context.cache.load(task, n)
    findings = await asyncio.to_thread(findings_of, context, cached)
    version = await asyncio.to_thread(tasks.described, cached)
    return render_report(version, findings, cached.state.target_precision, with_text=with_text)
