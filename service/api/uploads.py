"""A file as a request's body."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from fastapi import Request
from pydantic import BaseModel, ConfigDict, Field

from service.api.bodies import NDJSON, JsonRequest, media_type, save_upload
from service.errors import UnsupportedMedia

XLSX = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"
ENDINGS = {
    NDJSON: ".jsonl",
    "application/jsonl": ".jsonl",
    "application/json": ".json",
    "text/csv": ".csv",
    "text/tab-separated-values": ".tsv",
    XLSX: ".xlsx",
}
FILE_CONTENT = {
    NDJSON: {"schema": {"type": "string"}},
    "text/csv": {"schema": {"type": "string"}},
    XLSX: {"schema": {"type": "string", "format": "binary"}},
}


class RowsRequest(JsonRequest):
    """JSON, on a route that also takes a file."""

    advice = "Send the rows as NDJSON or CSV, which may be far larger."


class FileReading(BaseModel):
    model_config = ConfigDict(extra="forbid")

    text_column: str | None = Field(None, description="The column of a one-field template.")
    encoding: str | None = Field(None, pattern=r"^[A-Za-z0-9_-]{1,30}$")
    sheet: str | None = Field(None, max_length=200, description="Of a workbook.")
    filename: str | None = Field(
        None, pattern=r"\.\w{1,10}$", description="Its ending tells the format."
    )


def is_file(request: Request, reading: FileReading) -> bool:
    """On a route that also takes a JSON body."""
    return bool(reading.filename) or media_type(request) != "application/json"


def ending_of(request: Request, reading: FileReading) -> str:
    if reading.filename:
        return "." + reading.filename.rpartition(".")[2]
    if media_type(request) not in ENDINGS:
        raise UnsupportedMedia(
            "unsupported_media_type",
            f"Set Content-Type to application/json, {NDJSON}, text/csv or {XLSX}.",
        )
    return ENDINGS[media_type(request)]


@asynccontextmanager
async def uploaded(
    request: Request, ending: str, on_piece: Callable[[bytes], object] = lambda piece: None
) -> AsyncIterator[Path]:
    with TemporaryDirectory() as folder:
        path = Path(folder, "upload" + ending)
        await save_upload(request, path, "Split the file, or raise LINC_MAX_BATCH_BYTES.", on_piece)
        yield path
