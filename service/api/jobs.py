"""Jobs and their results."""

import asyncio
from collections.abc import AsyncIterator
from typing import Annotated, Literal

from fastapi import APIRouter, Depends, Header, Path, Query, Response
from fastapi.responses import StreamingResponse
from pydantic_core import to_json

from linc.columns import ResultColumns
from linc.schemas.common import Page
from linc.schemas.jobs import Job
from service.api import kept_files
from service.api.bodies import NDJSON
from service.api.dependencies import ID_PATTERN, Caller, PageSize, ServiceContext
from service.api.downloads import TABLE_CONTENT, ScratchFolder, TableFormat, table_response
from service.context import Context
from service.errors import Conflict
from service.files.blocks import Block
from service.files.text import BYTE_ORDER_MARK
from service.files.writing import csv_text
from service.jobs import follow

router = APIRouter(prefix="/jobs", tags=["jobs"])


async def _visible_job(
    id: Annotated[str, Path(pattern=ID_PATTERN)], context: ServiceContext, caller: Caller
) -> str:
    await follow.check_visible(context, id, caller)
    return id


JobId = Annotated[str, Depends(_visible_job)]


@router.get("")
async def list_jobs(
    context: ServiceContext,
    caller: Caller,
    cursor: Annotated[str | None, Query(pattern=ID_PATTERN)] = None,
    limit: PageSize = 100,
) -> Page[Job]:
    """The newest first, without their `result`."""
    return await follow.list_jobs(context, cursor, limit, caller)


@router.get("/{id}")
async def get_job(id: JobId, context: ServiceContext) -> Job:
    return await follow.get_job(context, id)


@router.delete("/{id}")
async def cancel_job(id: JobId, context: ServiceContext) -> Job:
    """Cancel a job. Results that are ready stay until it expires."""
    return await follow.cancel_job(context, id)


@router.get(
    "/{id}/results",
    response_class=StreamingResponse,
    responses={200: {"content": {NDJSON: {}, "text/csv": {}}}},
)
async def get_results(
    id: JobId,
    context: ServiceContext,
    after: Annotated[int, Query(ge=-1, lt=2**31 - 1, description="The last `index` seen.")] = -1,
    format: Literal["ndjson", "csv", "blocks"] | None = None,
    probabilities: Annotated[bool, Query(description="In CSV, a column for each label.")] = False,
    bom: Annotated[bool, Query(description="Start CSV with the mark that Excel needs.")] = False,
    accept: Annotated[str, Header(include_in_schema=False)] = "",
) -> StreamingResponse:
    """A batch's rows in input order, as far as they are ready. `Job-Status` says if that is all.

    With `format=blocks`, the fastest, a line is many rows: their `count`, and under `fields` a
    list for each field that is not at its default in all of them.
    """
    job = await follow.get_job(context, id)
    if job.kind != "batch":
        raise Conflict("not_a_batch", f"This job's result is in GET /jobs/{id}.")
    as_csv = format == "csv" or (format is None and "text/csv" in accept)
    columns = await _csv_columns(context, id, probabilities) if as_csv else None

    def written(index: int, block: Block) -> str | bytes:
        if columns:
            block.fields["index"] = [*range(index, index + block.count)]
            return csv_text(columns.values(block.__getitem__))
        return b"".join(to_json(row) + b"\n" for row in block.rows(index))

    async def pieces() -> AsyncIterator[str | bytes]:
        if format == "blocks":
            async for text in follow.dumped_results(context, id, after):
                yield text + "\n"
            return
        if columns and bom:
            yield BYTE_ORDER_MARK
        if columns:
            yield csv_text([[title] for title in columns.titles])
        index = after + 1
        async for block in follow.result_blocks(context, id, after):
            yield await asyncio.to_thread(written, index, block)
            index += block.count

    headers = {"Job-Status": job.status}
    return StreamingResponse(pieces(), media_type="text/csv" if as_csv else NDJSON, headers=headers)


@router.get(
    "/{id}/file", response_class=StreamingResponse, responses={200: {"content": TABLE_CONTENT}}
)
async def get_labelled_file(
    id: JobId,
    context: ServiceContext,
    folder: ScratchFolder,
    format: TableFormat = "csv",
    probabilities: Annotated[bool, Query(description="A column for each label.")] = False,
) -> Response:
    """The file of a batch that was sent with `keep_file`: all its columns, and then the labels."""
    name, output = await kept_files.labelled_file(context, id, folder, probabilities=probabilities)
    return await table_response(output, format, name, folder)


@router.delete("/{id}/file", status_code=204)
async def delete_kept_file(id: JobId, context: ServiceContext) -> None:
    """Delete a batch's kept file before the job expires. The results stay."""
    await kept_files.delete_file(context, id)


async def _csv_columns(context: Context, job_id: str, probabilities: bool) -> ResultColumns:
    terms = await follow.batch_terms(context, job_id)
    labels = terms["labels"] if probabilities else ()
    return ResultColumns.of_batch(terms, "results", probabilities_of=labels)
