"""Reads a Parquet file a few rows at a time."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from service.errors import InvalidInput, TooLarge
from service.files.limits import check_width, rows_that_fit, too_many_rows, too_sparse
from service.files.table import Record, Table

# Few, because a long text that many rows share is stored once, so their size cannot be foreseen.
ROWS_AT_ONCE = 128
BUFFER_BYTES = 64 * 1024
USUAL_BYTES_AT_ONCE, MAX_BYTES_AT_ONCE = 4_000_000, 64_000_000
# What a file may unpack to.
BYTES_IN_ANY_FILE, BYTES_FOR_EACH_BYTE = 500_000_000, 200


def _too_large() -> TooLarge:
    return TooLarge(
        "file_too_large",
        "The Parquet file unpacks to too much. Split it, or leave out its longest columns.",
    )


@contextmanager
def opened(path: Path) -> Iterator[pq.ParquetFile]:
    with path.open("rb") as content:
        try:
            yield pq.ParquetFile(content, buffer_size=BUFFER_BYTES, pre_buffer=False)
        except MemoryError as error:
            raise _too_large() from error
        except (pa.ArrowException, OSError, UnicodeError) as error:
            raise InvalidInput(
                "unreadable_file", "The file is not Parquet, is damaged, or is encrypted."
            ) from error


def batches(path: Path) -> Iterator[pa.RecordBatch]:
    room = BYTES_IN_ANY_FILE + BYTES_FOR_EACH_BYTE * path.stat().st_size
    with opened(path) as file:
        # What the file says of itself may be false, but it spares unpacking an honest one.
        for group in map(file.metadata.row_group, range(file.num_row_groups)):
            if group.total_byte_size > min(room, max(group.num_rows, 1) * MAX_BYTES_AT_ONCE):
                raise _too_large()
        first_row = next(file.iter_batches(1, use_threads=False), None)
        row_bytes = first_row.get_total_buffer_size() if first_row else 0
        rows = min(ROWS_AT_ONCE, USUAL_BYTES_AT_ONCE // (row_bytes + 1) + 1)
        for batch in file.iter_batches(rows, use_threads=False):
            size = batch.get_total_buffer_size()
            room -= size
            if room < 0 or size > MAX_BYTES_AT_ONCE:
                raise _too_large()
            yield batch


def parquet_table(path: Path, most_rows: int | None) -> Table:
    with opened(path) as file:
        header, rows = file.schema_arrow.names, file.metadata.num_rows
    check_width(len(header))
    if most_rows and rows > most_rows:
        raise too_many_rows(most_rows)
    if rows > rows_that_fit(len(header), path.stat().st_size):
        raise too_sparse(len(header))

    def records() -> Iterator[Record]:
        number = 0
        for batch in batches(path):
            for cells in zip(*map(_values, header, batch.columns), strict=True):
                number += 1
                yield Record(f"row {number}", list(cells))

    return Table(header, records, has_lists=True, parquet_file=path)


def _values(title: str, column: pa.Array) -> list[Any]:
    """Convert a column to Python's types, whose times end at microseconds."""
    kind = column.type
    if pa.types.is_float32(kind):  # by way of its text, or 0.1 would gain digits
        column = column.cast(pa.string()).cast(pa.float64())
    elif pa.types.is_timestamp(kind):
        column = column.cast(pa.timestamp("us", kind.tz), safe=False)
    elif pa.types.is_duration(kind):
        column = column.cast(pa.duration("us"), safe=False)
    elif pa.types.is_time64(kind):
        column = column.cast(pa.time64("us"), safe=False)
    try:
        values: list[Any] = column.to_pylist()
    except MemoryError as error:
        raise _too_large() from error
    except (ValueError, OverflowError) as error:
        raise InvalidInput(
            "unreadable_file", f"The column {title!r} has a value that cannot be read: {error}."
        ) from error
    return values
