"""A task's pool: adding rows, looking through them, and taking them out again."""

import asyncio
import csv
from collections.abc import Callable, Iterable
from functools import partial
from typing import Annotated, Any

from fastapi import APIRouter, Path, Query, Request, Response
from fastapi.responses import StreamingResponse
from pydantic import Field

from linc.schemas.calibration import MethodName, Ordering
from linc.schemas.common import NO_CONTROL_CHARACTERS
from linc.schemas.pool import PoolAdded, PoolPage, PoolRequest, RowStatus
from service.api.bodies import validated
from service.api.dependencies import ID_PATTERN, PageSize, ServiceContext, TaskInPath
from service.api.downloads import (
    TABLE_CONTENT,
    ScratchFolder,
    TableFormat,
    blocking,
    table_response,
)
from service.api.uploads import FILE_CONTENT, FileReading, RowsRequest, is_file, uploaded
from service.context import Context
from service.errors import Conflict
from service.files.output import Output
from service.files.reading import open_table
from service.files.table import columns_for
from service.jobs import follow
from service.pool import entries, listing, upload
from service.pool.labelled import labelled_table
from service.tasks import examples

router = APIRouter(prefix="/tasks/{task}/pool", tags=["pools"])

RowId = Annotated[str, Path(pattern=NO_CONTROL_CHARACTERS, min_length=1)]
BODY = {
    "required": True,
    "content": {
        "application/json": {
            "schema": {"type": "object", "description": "`inputs`, and `/calibrate`'s settings."},
            "example": {
                "inputs": [{"id": "r1", "text": "A warm film."}, {"id": "r2", "text": "Dull."}],
                "labels": ["positive", "negative"],
            },
        },
        **FILE_CONTENT,
    },
}


class UploadOptions(FileReading):
    """For a file. A JSON body carries its own settings."""

    labels: list[str] | None = Field(None, description="Repeated, or once as `a,b,c`.")
    instruction: str | None = None
    template: str | None = None
    shots: str | None = None
    ordering: Ordering | None = None
    method: MethodName | None = None
    model: str | None = None
    seed: int | None = None
    max_text_tokens: str | None = Field(None, description="A number, `auto` or `null`.")
    multi_label: bool | None = None
    feature_fields: list[str] | None = Field(None, description="Repeat it for each.")
    second_opinions: float | None = None

    def settings(self) -> dict[str, Any]:
        given = self.model_dump(exclude_none=True, exclude=set(FileReading.model_fields))
        if self.labels and len(self.labels) == 1:
            line = " ".join(self.labels[0].splitlines())
            given["labels"] = next(csv.reader([line], skipinitialspace=True), [])
        return given | ({"max_text_tokens": None} if self.max_text_tokens == "null" else {})


@router.post("", openapi_extra={"requestBody": BODY})
async def add_to_pool(
    task: TaskInPath,
    request: Request,
    options: Annotated[UploadOptions, Query()],
    context: ServiceContext,
) -> PoolAdded:
    """Add unlabelled rows, with all their columns. Makes the task if it is new."""
    # Before the body is read, so that deleting the task meanwhile stops the upload.
    deletions = await asyncio.to_thread(context.tasks.deletions, task)
    with context.making(task):
        add = _from_file if is_file(request, options) else _from_json
        return await add(task, request, options, context, deletions)


async def _from_json(
    task: str, request: Request, options: UploadOptions, context: Context, deletions: int
) -> PoolAdded:
    loaded = RowsRequest(request.scope, request.receive)
    await loaded.load()
    body = await loaded.validate(
        lambda given: PoolRequest.model_validate(
            options.settings() | given if isinstance(given, dict) else given
        )
    )
    return await upload.add_rows(context, task, body, entries.listed_inputs(body.inputs), deletions)


async def _from_file(
    task: str, request: Request, options: UploadOptions, context: Context, deletions: int
) -> PoolAdded:
    body = validated(PoolRequest.model_validate, options.settings())
    async with uploaded(request, options) as file:

        def source(fields: list[str]) -> Callable[[], Iterable[entries.Entry]]:
            column_of = columns_for(fields, options.text_column)
            table = open_table(file, list(column_of.values()))
            return partial(entries.table_entries, table, column_of)

        return await upload.add_rows(context, task, body, source, deletions)


@router.get("")
async def list_pool(
    task: TaskInPath,
    context: ServiceContext,
    q: Annotated[str, Query(max_length=200, description="Words that a row must all have.")] = "",
    status: RowStatus | None = None,
    cursor: Annotated[int, Query(ge=0, le=2**31 - 1)] = 0,
    limit: PageSize = 100,
) -> PoolPage:
    return await listing.list_rows(context, task, q, status, cursor, limit)


@router.get(
    "/file",
    response_class=StreamingResponse,
    responses={200: {"content": TABLE_CONTENT}},
)
async def get_pool_file(
    task: TaskInPath,
    context: ServiceContext,
    folder: ScratchFolder,
    job: Annotated[str | None, Query(pattern=ID_PATTERN, description="The pool's batch.")] = None,
    format: TableFormat = "csv",
) -> Response:
    """The rows in their own columns, with people's labels or a batch's. NDJSON lines are lists."""
    pool, results, decisions = await listing.get_pool(context, task), None, []
    if job:
        terms = await follow.batch_terms(context, job)
        ended_well = (await follow.get_job(context, job)).status == "succeeded"
        if not (terms["task"] == task and terms.get("pool") and ended_well):
            raise Conflict(
                "not_a_pool_batch", "`job` must be a finished batch of this task's pool."
            )
        results = follow.result_blocks(context, job, -1)
        decisions += ["accepted", "reason"] * bool(terms["guarantee"])
        decisions += ["flagged"] * bool(terms["recall_guarantee"])
        decisions += ["answered_by"] * bool(terms.get("student"))
    lines = labelled_table(context, pool, results, decisions)
    (header,) = await anext(lines)
    output = Output.of_rows(header, (line for part in blocking(lines) for line in part))
    return await table_response(output, format, f"{task}-labelled", folder)


@router.delete("", status_code=204)
async def delete_pool(task: TaskInPath, context: ServiceContext) -> None:
    """Delete the pool and its answers. Versions keep the rows that they were made from."""
    await listing.delete_pool(context, task)


@router.delete("/{id:path}", status_code=204)
async def erase_pool_row(
    task: TaskInPath, id: RowId, context: ServiceContext, force: bool = False
) -> None:
    """Erase a row's text from the pool and from every version."""
    await examples.erase_pool_row(context, task, id, force=force)
