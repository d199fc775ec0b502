"""A file as a request's body."""

import csv
import re
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from fastapi import Request
from pydantic import BaseModel, ConfigDict, Field

from linc.schemas.common import MAX_LABELS
from service.api.bodies import NDJSON, JsonRequest, media_type, save_upload
from service.errors import UnsupportedMedia
from service.files.source import Source
from service.scratch import scratch_folder

XLSX = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"
PARQUET = "application/vnd.apache.parquet"
PLAIN_FILENAME = re.compile(r"\w[\w .()-]{0,59}")
ENDINGS = {
    NDJSON: ".jsonl",
    "application/jsonl": ".jsonl",
    "application/json": ".json",
    "text/csv": ".csv",
    "text/tab-separated-values": ".tsv",
    XLSX: ".xlsx",
    "application/vnd.ms-excel": ".xls",
    "application/vnd.oasis.opendocument.spreadsheet": ".ods",
    PARQUET: ".parquet",
}
FILE_CONTENT = {
    NDJSON: {"schema": {"type": "string"}},
    "text/csv": {"schema": {"type": "string"}},
    XLSX: {"schema": {"type": "string", "format": "binary"}},
    PARQUET: {"schema": {"type": "string", "format": "binary"}},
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
    header: bool | None = Field(
        None, description="Whether a sheet or CSV has one. Without, the first is `column 1`."
    )


class LabelReading(FileReading):
    labels: list[str] | None = Field(None, description="Repeated, or once as `a,b,c`.")
    label_column: list[str] = Field(
        [], max_length=MAX_LABELS, description="Repeat it where each label has its own column."
    )
    label_separator: str | None = Field(None, description="Between the labels in one cell.")
    multi_label: bool | None = None

    def declared_labels(self) -> list[str] | None:
        if self.labels and len(self.labels) == 1:
            line = " ".join(self.labels[0].splitlines())
            return next(csv.reader([line], skipinitialspace=True), [])
        return self.labels


def is_file(request: Request, reading: FileReading) -> bool:
    """On a route that also takes a JSON body."""
    return bool(reading.filename) or media_type(request) != "application/json"


def ending_of(request: Request, reading: FileReading) -> str:
    if reading.filename:
        return "." + reading.filename.rpartition(".")[2]
    if media_type(request) not in ENDINGS:
        raise UnsupportedMedia(
            "unsupported_media_type",
            f"Set Content-Type to application/json, {NDJSON}, text/csv, {PARQUET} or {XLSX}.",
        )
    return ENDINGS[media_type(request)]


def _name_for_messages(filename: str | None, ending: str) -> str:
    """Errors call the file by the name that it is saved under: its own, if that is a plain one."""
    return filename if filename and PLAIN_FILENAME.fullmatch(filename) else f"upload{ending}"


@asynccontextmanager
async def uploaded(
    request: Request, reading: FileReading, on_piece: Callable[[bytes], object] = lambda piece: None
) -> AsyncIterator[Source]:
    ending = ending_of(request, reading)
    most_rows = request.app.state.context.settings.max_batch_rows
    with scratch_folder() as folder:
        path = folder / _name_for_messages(reading.filename, ending)
        await save_upload(request, path, "Split the file, or raise LINC_MAX_BATCH_BYTES.", on_piece)
        yield Source(
            path, reading.text_column, reading.sheet, reading.encoding, reading.header, most_rows
        )
