"""Writes Parquet. Columns that came from Parquet are copied, so that they keep their types."""

import pickle
from collections.abc import Iterable, Iterator, Sequence
from datetime import date, datetime, time
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any

import pyarrow as pa
import pyarrow.parquet as pq

from linc.columns import Kind
from service.files import parquet
from service.files.cells import as_text, unformatted
from service.files.output import Output, Part, unique_titles

GROUP_BYTES = 8_000_000
TYPES: dict[Kind, pa.DataType] = {
    "text": pa.string(),
    "number": pa.float64(),
    "integer": pa.int64(),
    "boolean": pa.bool_(),
    "list": pa.list_(pa.string()),
    "json": pa.string(),
}
DOES_NOT_FIT = (pa.ArrowException, OverflowError, TypeError, ValueError)


def write_parquet(path: Path, output: Output) -> None:
    titles, our_types = unique_titles(output.header), [TYPES[kind] for kind in output.last_kinds]
    own = len(titles) - len(our_types)
    if output.parquet_file:
        with parquet.opened(output.parquet_file) as file:
            theirs = file.schema_arrow
        fields = [field.with_name(title) for field, title in zip(theirs, titles, strict=False)]
        schema = pa.schema([*fields, *zip(titles[own:], our_types, strict=True)], theirs.metadata)
        _write(path, schema, _copied(output.parquet_file, output.parts, our_types))
        return
    # A column's type is known only once all its cells have been seen.
    with TemporaryFile() as spool:
        types = [*_spool_and_find_types(output.parts, own, spool), *our_types]
        arrays = (list(map(_array, part, types)) for part in _spooled(spool))
        _write(path, pa.schema(zip(titles, types, strict=True)), arrays)


def _write(path: Path, schema: pa.Schema, parts: Iterable[list[Any]]) -> None:
    group, size = [], 0
    with path.open("wb") as file, pq.ParquetWriter(file, schema) as writer:
        for columns in parts:
            group.append(pa.Table.from_arrays(columns, schema=schema))
            size += group[-1].nbytes
            if size > GROUP_BYTES:
                writer.write_table(pa.concat_tables(group))
                group, size = [], 0
        if group:
            writer.write_table(pa.concat_tables(group))


def _copied(source: Path, parts: Iterable[Part], types: list[pa.DataType]) -> Iterator[list[Any]]:
    """Yield the source's own columns for each part's rows, and then the part's last columns."""
    batches = parquet.batches(source)
    waiting: list[pa.RecordBatch] = []
    for part in parts:
        count = len(part[-1])
        while sum(map(len, waiting)) < count:
            waiting.append(next(batches))
        rows = pa.Table.from_batches(waiting)
        waiting = rows.slice(count).to_batches()
        ours = map(_array, part[rows.num_columns :], types)
        yield [*rows.slice(0, count).combine_chunks().columns, *ours]


def _spool_and_find_types(parts: Iterable[Part], count: int, spool: IO[bytes]) -> list[pa.DataType]:
    """Return for each of the first columns the type that holds all its cells, or else text."""
    types = [pa.null() for _ in range(count)]
    has_long_numbers = set()
    for part in parts:
        pickle.dump(part, spool)
        for index, cells in enumerate(part[:count]):
            if types[index] != pa.string():
                values = _values(cells)
                types[index] = _wider_type(types[index], values)
                if any(isinstance(value, int) and abs(value) > 2**53 for value in values):
                    has_long_numbers.add(index)
    for index, kind in enumerate(types):
        would_be_rounded = kind == pa.float64() and index in has_long_numbers
        if would_be_rounded or "struct<>" in str(kind):  # Parquet has no type for `{}`
            types[index] = pa.string()
    return types


def _values(cells: Sequence[Any]) -> list[Any]:
    return [unformatted(cell) for cell in cells]


def _wider_type(kind: pa.DataType, values: list[Any]) -> pa.DataType:
    """Return the type that holds both `kind` and the values."""
    by_class: dict[type, list[Any]] = {}
    for value in values:  # given together, Arrow would read true as 1.0, and drop a time of day
        by_class.setdefault(type(value), []).append(value)
    try:
        for alike in by_class.values():
            other = pa.array(alike).type
            if {kind, other} == {pa.date32(), pa.timestamp("us")}:
                kind = pa.timestamp("us")
            else:
                schemas = [pa.schema([("column", each)]) for each in (kind, other)]
                kind = pa.unify_schemas(schemas, promote_options="permissive").field(0).type
    except DOES_NOT_FIT:
        return pa.string()
    return kind


def _spooled(spool: IO[bytes]) -> Iterator[Part]:
    end = spool.tell()
    spool.seek(0)
    while spool.tell() < end:
        yield pickle.load(spool)


def _array(cells: Sequence[Any], kind: pa.DataType) -> pa.Array:
    if kind == pa.string():
        if set(map(type, cells)) - {str, type(None)}:
            cells = [None if unformatted(cell) is None else as_text(cell) for cell in cells]
        return pa.array(cells, kind)
    values = _values(cells)
    if pa.types.is_timestamp(kind):
        values = [datetime.combine(x, time()) if type(x) is date else x for x in values]
    return pa.array(values, kind)
