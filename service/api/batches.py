"""POST /batches."""

import hashlib
from collections.abc import Iterator
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response
from pydantic import Field

from linc.schemas.common import TaskName
from linc.schemas.jobs import Job
from linc.schemas.pool import PoolBatchRequest
from linc.schemas.prediction import BatchRequest, PredictOptions
from service.api.dependencies import IdempotencyKey, ServiceContext, accepted
from service.api.kept_files import keep_file
from service.api.predict import PREDICT_EXAMPLE
from service.api.uploads import FILE_CONTENT, FileReading, RowsRequest, is_file, uploaded
from service.context import Context
from service.errors import InvalidInput
from service.files.json_rows import NotJson, json_lines
from service.files.reading import check_no_sheet, open_table
from service.files.source import Source
from service.files.table import columns_for
from service.jobs import submit
from service.pool.batch import pool_inputs
from service.pool.listing import get_pool
from service.serving.predict import UnreadableRow

router = APIRouter(tags=["jobs"])

BODY = {
    "required": True,
    "content": {
        "application/json": {
            "schema": {"$ref": "#/components/schemas/PredictRequest"},
            "example": PREDICT_EXAMPLE,
        },
        **FILE_CONTENT,
    },
}


class FileOptions(FileReading, PredictOptions):
    """For a file. A JSON body carries its own options."""

    task: TaskName | None = None  # type: ignore[assignment]
    keep_file: bool = Field(False, description="Store the file, for `GET /jobs/{id}/file`.")

    def identity(self) -> bytes:
        """What an idempotency key stands for, besides the file. A new option leaves it as it is."""
        return self.model_dump_json(exclude_defaults=True).encode()


@router.post("/batches", status_code=202, response_model=Job, openapi_extra={"requestBody": BODY})
async def create_batch(
    request: Request,
    options: Annotated[FileOptions, Query()],
    context: ServiceContext,
    idempotency_key: IdempotencyKey = None,
) -> Response:
    """`/predict` for any number of rows, as a job that is pinned to one version.

    `"pool": true` in place of `inputs` labels the task's pool.
    """
    if not is_file(request, options):
        return accepted(request, await _from_json(request, context, idempotency_key))
    if options.task is None:
        raise InvalidInput("invalid_request", "Name the task in the query: /batches?task=NAME.")
    cached = await context.cache.load(options.task, options.version)  # refuse before the upload
    features = cached.version.details.config.feature_fields
    digest = hashlib.sha256(options.identity())
    async with uploaded(request, options, digest.update) as source:
        job = await submit.submit_batch(
            context,
            options,
            digest.hexdigest(),
            lambda fields: _file_inputs(source, fields, features, options),
            idempotency_key,
        )
        if options.keep_file:
            await keep_file(context, job, source, options.filename, options.coverage)
    return accepted(request, job)


async def _from_json(request: Request, context: Context, key: str | None) -> Job:
    loaded = RowsRequest(request.scope, request.receive)
    await loaded.load()

    def validate(given: Any) -> BatchRequest | PoolBatchRequest:
        if isinstance(given, dict):
            given = {**request.query_params, **given}
            if (pool := given.pop("pool", None)) not in (None, False):
                return PoolBatchRequest.model_validate(given | {"pool": pool})
        return BatchRequest.model_validate(given)

    body = await loaded.validate(validate)
    digest = hashlib.sha256(await loaded.body()).hexdigest()
    if isinstance(body, PoolBatchRequest):
        await get_pool(context, body.task)
        return await submit.submit_batch(
            context, body, digest, lambda _: pool_inputs(context, body.task), key
        )
    return await submit.submit_batch(context, body, digest, lambda _: body.inputs, key)


def _file_inputs(
    source: Source, fields: list[str], features: list[str], options: FileOptions
) -> Iterator[Any]:
    if source.path.suffix == ".jsonl" and not (options.filename or options.keep_file):
        check_no_sheet(source.sheet)  # each line is an input, as in a JSON body
        for _, value in json_lines(source.path, source.encoding):
            yield UnreadableRow(value.problem) if isinstance(value, NotJson) else value
        return
    column_of = columns_for(fields, source.text_column)
    for record, values in open_table(source, list(column_of.values())).inputs(column_of, features):
        yield UnreadableRow(record.problem, values.get("id")) if record.problem else values
