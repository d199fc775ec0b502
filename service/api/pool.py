"""A task's pool: adding rows, looking through them, and taking them out again."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Annotated, Any

from fastapi import APIRouter, Path, Query, Request, Response
from fastapi.responses import StreamingResponse
from pydantic import Field

from linc.columns import ResultColumns
from linc.schemas.calibration import MethodName, Ordering, TaskSettings
from linc.schemas.common import MAX_LABELS, NO_CONTROL_CHARACTERS
from linc.schemas.pool import PoolAdded, PoolPage, PoolRequest, RowStatus
from service.api.bodies import validated
from service.api.dependencies import ID_PATTERN, Caller, PageSize, ServiceContext, TaskInPath
from service.api.downloads import (
    TABLE_CONTENT,
    ScratchFolder,
    TableFormat,
    blocking,
    table_response,
)
from service.api.uploads import FILE_CONTENT, LabelReading, RowsRequest, is_file, uploaded
from service.context import Context
from service.erasing import erase
from service.errors import Conflict, Overloaded
from service.jobs import follow
from service.pool import listing
from service.pool.labelled import labelled_pool
from service.pool.labelling import Labeller
from service.pool.sources import FileLabels, file_rows, listed_inputs
from service.pool.upload import Upload, add_rows
from service.pool.view import read_view
from service.store.database import DATABASE_OUTAGES

router = APIRouter(prefix="/tasks/{task}/pool", tags=["pools"])

RowId = Annotated[str, Path(pattern=NO_CONTROL_CHARACTERS, min_length=1)]
Renaming = Annotated[str, Field(pattern=r"^[^\t]+\t[^\t]+$")]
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


class UploadOptions(LabelReading):
    """For a file. A JSON body carries its own settings."""

    read_labels: bool = Field(True, description="Take the file's labels as answers.")
    rename_label: list[Renaming] = Field(
        [], max_length=MAX_LABELS, description="The file's name, a tab, and the name to use."
    )
    instruction: str | None = None
    template: str | None = None
    shots: str | None = None
    ordering: Ordering | None = None
    method: MethodName | None = None
    model: str | None = None
    seed: int | None = None
    other_label: str | None = None
    feature_fields: list[str] | None = Field(None, description="Repeat it for each.")
    second_opinions: float | None = None
    max_text_tokens: str | None = Field(None, description="A number, `auto` or `null`.")

    def settings(self) -> dict[str, Any]:
        given = self.model_dump(
            exclude_none=True, include={*TaskSettings.model_fields, "second_opinions"}
        )
        if self.labels:
            given["labels"] = self.declared_labels()
        if self.max_text_tokens == "null":
            given["max_text_tokens"] = None
        return given

    def file_labels(self) -> FileLabels:
        new_names = dict(pair.split("\t") for pair in self.rename_label)
        return FileLabels(self.read_labels, self.label_column, self.label_separator, new_names)


@router.post("", openapi_extra={"requestBody": BODY})
async def add_to_pool(
    task: TaskInPath,
    request: Request,
    options: Annotated[UploadOptions, Query()],
    context: ServiceContext,
    caller: Caller,
) -> PoolAdded:
    """Add rows, with all their columns and any labels. Makes the task if it is new."""
    # Before the body is read, so that deleting the task meanwhile stops the upload.
    deletions = await asyncio.to_thread(context.tasks.deletions, task)
    labeller = Labeller(caller.name, caller.id) if caller else Labeller()
    with context.making(task), _saying_what_may_be_stored(context):
        if not is_file(request, options):
            body = await _json_body(request, options)
            source = listed_inputs(body.inputs, body.read_labels)
            return await add_rows(context, Upload(task, body, source, deletions, labeller))
        body = validated(PoolRequest.model_validate, options.settings())
        async with uploaded(request, options) as file:
            source = partial(file_rows, file, options.file_labels())
            return await add_rows(context, Upload(task, body, source, deletions, labeller))


@contextmanager
def _saying_what_may_be_stored(context: Context) -> Iterator[None]:
    try:
        yield
    except DATABASE_OUTAGES as error:
        cause = context.outages.explain(error)
        advice = "Some of the rows may have been stored. Send them all again: none is added twice."
        raise Overloaded(cause.code, f"{cause.detail} {advice}") from error


async def _json_body(request: Request, options: UploadOptions) -> PoolRequest:
    loaded = RowsRequest(request.scope, request.receive)
    await loaded.load()
    return await loaded.validate(
        lambda given: PoolRequest.model_validate(
            options.settings() | given if isinstance(given, dict) else given
        )
    )


@router.get("")
async def list_pool(
    task: TaskInPath,
    context: ServiceContext,
    caller: Caller,
    q: Annotated[str, Query(max_length=200, description="Words that a row must all have.")] = "",
    status: RowStatus | None = None,
    cursor: Annotated[int, Query(ge=0, le=2**31 - 1)] = 0,
    limit: PageSize = 100,
) -> PoolPage:
    """A `label` key sees and searches only the fields that the task reads."""
    only_fields = caller is not None and caller.role == "label"
    return await listing.list_rows(context, task, q, status, cursor, limit, only_fields=only_fields)


@router.get(
    "/file",
    response_class=StreamingResponse,
    responses={200: {"content": TABLE_CONTENT}},
)
async def get_pool_file(
    task: TaskInPath,
    context: ServiceContext,
    caller: Caller,
    folder: ScratchFolder,
    job: Annotated[str | None, Query(pattern=ID_PATTERN, description="The pool's batch.")] = None,
    format: TableFormat = "csv",
) -> Response:
    """The rows in their own columns, with people's labels or a batch's. NDJSON lines are lists."""
    view = await asyncio.to_thread(read_view, context, task)
    columns = ResultColumns("pool", view.scheme.multi_label, of_pool=True, by_people_only=True)
    results = None
    if job:
        await follow.check_visible(context, job, caller)
        terms = await follow.batch_terms(context, job)
        ended_well = (await follow.get_job(context, job)).status == "succeeded"
        if not (terms["task"] == task and terms.get("pool") and ended_well):
            raise Conflict(
                "not_a_pool_batch", "`job` must be a finished batch of this task's pool."
            )
        columns = ResultColumns.of_batch(terms, "pool")
        results = blocking(follow.result_blocks(context, job, -1))
    output = labelled_pool(context, view, columns, results)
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
    await erase.erase_pool_row(context, task, id, force=force)
