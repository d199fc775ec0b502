"""A table as a response."""

from collections.abc import AsyncIterator, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any, Literal
from urllib.parse import quote

from anyio import from_thread, to_thread
from fastapi import Depends, Response
from fastapi.responses import FileResponse, StreamingResponse
from pydantic_core import to_json

from service.api.bodies import NDJSON
from service.api.uploads import XLSX
from service.files.writing import csv_text, write_table
from service.pool.labelled import Lines

TableFormat = Literal["csv", "xlsx", "ndjson"]
TABLE_CONTENT: dict[str, Any] = {"text/csv": {}, XLSX: {}, NDJSON: {}}


async def _scratch_folder() -> AsyncIterator[Path]:
    with TemporaryDirectory() as folder:
        yield Path(folder)


# It lasts until the response has been sent.
ScratchFolder = Annotated[Path, Depends(_scratch_folder)]


async def table_response(
    parts: AsyncIterator[Lines], format: TableFormat, name: str, folder: Path
) -> Response:
    """The first line is the header. In NDJSON, each line is a list."""
    filename = quote(f"{name}.{format}", safe="")
    headers = {"Content-Disposition": f"attachment; filename*=utf-8''{filename}"}
    if format == "xlsx":
        await to_thread.run_sync(_write_workbook, folder / "table.xlsx", parts)
        return FileResponse(folder / "table.xlsx", headers=headers, media_type=XLSX)

    async def pieces() -> AsyncIterator[str | bytes]:
        async for lines in parts:
            yield (
                csv_text(lines) if format == "csv" else b"".join(to_json(x) + b"\n" for x in lines)
            )

    return StreamingResponse(pieces(), 200, headers, "text/csv" if format == "csv" else NDJSON)


def _write_workbook(path: Path, parts: AsyncIterator[Lines]) -> None:
    async def next_part() -> Lines | None:
        return await anext(parts, None)

    def every_line() -> Iterator[list[Any]]:
        while (part := from_thread.run(next_part)) is not None:
            yield from part

    lines = every_line()
    write_table(path, next(lines), lines, "labelled")
