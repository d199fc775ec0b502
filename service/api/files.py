"""Reading a file for a caller who cannot. Nothing is stored."""

import asyncio
from typing import Annotated

from fastapi import APIRouter, Query, Request
from pydantic import Field

from linc.schemas.files import FileExamples, FilePreview
from service.api.uploads import FILE_CONTENT, FileReading, LabelReading, uploaded
from service.files.examples import is_partly_labelled, read_examples
from service.files.preview import preview
from service.files.row_labels import LabelOptions

router = APIRouter(prefix="/files", tags=["files"])

BODY = {"requestBody": {"required": True, "content": FILE_CONTENT}}


class ExampleReading(LabelReading):
    field: list[str] = Field(["text"], min_length=1, description="The template's. Repeat it.")
    feature_fields: list[str] = Field([], description="Further columns to keep. Repeat it.")
    skip_unlabelled: bool = Field(False, description="Leave out rows with an empty label.")
    skip_bad_rows: bool = Field(False, description="Leave out rows that cannot be used.")


@router.post("/preview", openapi_extra=BODY)
async def preview_file(request: Request, reading: Annotated[FileReading, Query()]) -> FilePreview:
    """A file's sheets, columns and first rows."""
    async with uploaded(request, reading) as source:
        return await asyncio.to_thread(preview, source)


@router.post("/examples", openapi_extra=BODY)
async def examples_in_file(
    request: Request, reading: Annotated[ExampleReading, Query()]
) -> FileExamples:
    """A file's labelled rows, ready for `/calibrate`, `/examples` or `/evaluate`."""
    options = LabelOptions(
        reading.label_column,
        reading.label_separator,
        reading.declared_labels() or (),
        declared_in_order=True,
        multi_label=reading.multi_label,
    )
    async with uploaded(request, reading) as source:
        found = await asyncio.to_thread(
            read_examples,
            source,
            reading.field,
            options,
            features=reading.feature_fields,
            skip_unlabelled=reading.skip_unlabelled,
            skip_bad_rows=reading.skip_bad_rows,
        )
    return FileExamples(
        examples=found.rows,
        unlabelled=found.unlabelled,
        partly_labelled=is_partly_labelled(len(found.rows), found.unlabelled),
        unusable=found.unusable,
        warnings=found.warnings,
    )
