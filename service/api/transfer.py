"""Moving a task to another installation, and its student out of the service."""

import asyncio

from fastapi import APIRouter, Request, Response
from fastapi.responses import FileResponse

from linc.schemas.tasks import Task
from service.api.bodies import NDJSON, save_upload
from service.api.dependencies import ServiceContext, TaskInPath, VersionInPath
from service.api.downloads import ScratchFolder
from service.store.transfer import check_free
from service.tasks import archive, manage
from service.tasks.student_export import export_student

router = APIRouter(prefix="/tasks/{task}", tags=["tasks"])

ZIP = "application/zip"
FILE = {"content": {NDJSON: {"schema": {"type": "string"}}}}


@router.get("/export", response_class=FileResponse, responses={200: {"content": {NDJSON: {}}}})
async def export_task(
    task: TaskInPath, context: ServiceContext, folder: ScratchFolder
) -> FileResponse:
    """One file with the task's rows, versions and evaluations. It holds data only."""
    path = folder / "task"
    await asyncio.to_thread(archive.export_task, context, task, path)
    return FileResponse(path, media_type=NDJSON, filename=f"{task}.linc.jsonl")


@router.get(
    "/versions/{n}/student", response_class=Response, responses={200: {"content": {ZIP: {}}}}
)
async def get_student(task: TaskInPath, n: VersionInPath, context: ServiceContext) -> Response:
    """The version's student with its promises, as a file for `linc.Student`. It holds no text."""
    headers = {"Content-Disposition": f'attachment; filename="{task}-{n}.student"'}
    return Response(await export_student(context, task, n), media_type=ZIP, headers=headers)


@router.post("/import", openapi_extra={"requestBody": {"required": True, **FILE}})
async def import_task(
    task: TaskInPath, request: Request, context: ServiceContext, folder: ScratchFolder
) -> Task:
    """Make a task from an exported file. The name must be free."""
    await asyncio.to_thread(check_free, context.engine, task)
    path = folder / "task"
    await save_upload(request, path, "Raise LINC_MAX_BATCH_BYTES on this installation.")
    await asyncio.to_thread(archive.import_task, context, task, path)
    context.cache.forget(task)
    return await manage.get_task(context, task)
