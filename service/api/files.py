"""Reading a file for a caller who cannot. Nothing is stored."""

import asyncio
from typing import Annotated

from fastapi import APIRouter, Query, Request
from pydantic import Field

from linc.schemas.common import MAX_LABELS
from linc.schemas.files import FileExamples, FilePreview
from service.api.uploads import FILE_CONTENT, FileReading, ending_of, uploaded
from service.files.examples import ExampleFile, read_examples
from service.files.preview import preview

router = APIRouter(prefix="/files", tags=["files"])

BODY = {"requestBody": {"required": True, "content": FILE_CONTENT}}


class ExampleReading(FileReading):
    field: list[str] = Field(["text"], min_length=1, description="The template's. Repeat it.")
    label_column: list[str] = Field(
        [], max_length=MAX_LABELS, description="Repeat it where each label has its own column."
    )
    label_separator: str | None = Field(None, description="Between the labels in one cell.")
    multi_label: bool | None = None
    skip_unlabelled: bool = Field(False, description="Leave out rows with an empty label.")


@router.post("/preview", openapi_extra=BODY)
async def preview_file(request: Request, reading: Annotated[FileReading, Query()]) -> FilePreview:
    """A file's sheets, columns and first rows."""
    async with uploaded(request, ending_of(request, reading)) as path:
        return await asyncio.to_thread(
            preview, path, reading.encoding, reading.sheet, reading.text_column
        )


@router.post("/examples", openapi_extra=BODY)
async def examples_in_file(
    request: Request, reading: Annotated[ExampleReading, Query()]
) -> FileExamples:
    """A file's labelled rows, ready for `/calibrate`, `/examples` or `/evaluate`."""
    async with uploaded(request, ending_of(request, reading)) as path:
        file = ExampleFile(
            path,
            reading.text_column,
            reading.label_column,
            reading.label_separator,
            reading.encoding,
            reading.sheet,
            reading.skip_unlabelled,
        )
        found = await asyncio.to_thread(read_examples, file, reading.field, reading.multi_label)
    return FileExamples(
        examples=found.rows,
        unlabelled=found.unlabelled,
        warnings=found.warnings,
    )
