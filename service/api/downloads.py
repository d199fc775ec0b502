"""A table as a response."""

from collections.abc import AsyncIterator, Iterator
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar
from urllib.parse import quote

from anyio import from_thread, to_thread
from fastapi import Depends, Response
from fastapi.responses import FileResponse, StreamingResponse
from pydantic_core import to_json

from service.api.bodies import NDJSON
from service.api.uploads import PARQUET, XLSX
from service.files.cells import Formatted, as_json, as_text
from service.files.output import Output
from service.files.writing import TEXT_FORMATS, text_pieces, write_table
from service.scratch import scratch_folder

TableFormat = Literal["csv", "tsv", "xlsx", "parquet", "json", "jsonl", "ndjson"]
MEDIA_TYPES: dict[TableFormat, str] = {
    "csv": "text/csv",
    "tsv": "text/tab-separated-values",
    "xlsx": XLSX,
    "parquet": PARQUET,
    "json": "application/json",
    "jsonl": "application/jsonl",
    "ndjson": NDJSON,
}
TABLE_CONTENT: dict[str, Any] = {media_type: {} for media_type in MEDIA_TYPES.values()}

Item = TypeVar("Item")


async def _scratch_folder() -> AsyncIterator[Path]:
    with scratch_folder() as folder:
        yield folder


# It lasts until the response has been sent.
ScratchFolder = Annotated[Path, Depends(_scratch_folder)]


def blocking(items: AsyncIterator[Item]) -> Iterator[Item]:
    """Yield the items on one of anyio's threads, such as those that `table_response` writes on."""

    async def next_item() -> Item | None:
        return await anext(items, None)

    while (item := from_thread.run(next_item)) is not None:
        yield item


async def table_response(output: Output, format: TableFormat, name: str, folder: Path) -> Response:
    """In `ndjson`, each line is a list, and the first is the header. `jsonl` has objects."""
    filename = quote(f"{name}.{format}", safe="")
    headers = {"Content-Disposition": f"attachment; filename*=utf-8''{filename}"}
    if format in TEXT_FORMATS:
        pieces = _lists(output) if format == "ndjson" else text_pieces(format, output)
        return StreamingResponse(pieces, 200, headers, MEDIA_TYPES[format])
    path = folder / f"table.{format}"
    await to_thread.run_sync(write_table, path, output)
    return FileResponse(path, headers=headers, media_type=MEDIA_TYPES[format])


def _lists(output: Output) -> Iterator[bytes]:
    yield to_json(output.header) + b"\n"
    for part in output.parts:
        rows = ([*map(_shown, row)] for row in zip(*part, strict=True))
        yield b"".join(to_json(row, inf_nan_mode="null") + b"\n" for row in rows)


def _shown(cell: Any) -> Any:
    return as_text(cell) if isinstance(cell, Formatted) else as_json(cell)
