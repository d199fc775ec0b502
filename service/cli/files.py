"""From a file's rows to predictions, and from those back to a file."""

import gc
import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain, islice, starmap
from pathlib import Path
from typing import Any

from linc.client import NDJSON, Client
from linc.rows import in_parts
from linc.schemas.jobs import Job
from linc.schemas.prediction import Predictions
from linc.transport import parsed
from service.cli.jobs import submitted_job, watched
from service.errors import InvalidInput
from service.files.blocks import Block
from service.files.predictions import PredictionColumns, word_errors_for_file
from service.files.table import Record, Table
from service.files.writing import WRITTEN_FORMATS, write_table

ROWS_PER_PIECE = 200
OBJECTS_BETWEEN_COLLECTIONS = 100_000
FILE_CHANGED = InvalidInput("file_changed", "The file changed while it was read. Run this again.")

Answered = Iterator[tuple[list[Record], Block]]  # some of a file's rows, and their predictions


def check_output(output: Path, source: Path | None) -> None:
    if output.suffix.lower() not in WRITTEN_FORMATS:
        raise InvalidInput(
            "invalid_output", f"--output must end in one of {', '.join(WRITTEN_FORMATS)}."
        )
    if not output.parent.is_dir():
        raise InvalidInput("invalid_output", f"There is no folder {output.parent}.")
    if source and output.exists() and output.samefile(source):
        raise InvalidInput("invalid_output", "--output is the input file. Choose another name.")


@contextmanager
def predicted(
    client: Client,
    table: Table,
    identity: Any,
    column_of: dict[str, str],
    terms: Predictions,
    options: dict[str, Any],
) -> Iterator[Answered]:
    """The rows as they are ready. Once all are out, `terms` are those that they were decided by."""
    inputs = ({} if record.problem else values for record, values in table.inputs(column_of))
    if options.get("neighbours"):  # a batch has none, as its results would be copies of examples
        parts = (client.predict(terms.task, part, **options) for part in in_parts(inputs))
        yield _beside(table, (Block.of(part.model_dump()["predictions"]) for part in parts))
        return
    # A large file makes millions of small lists, and looking for cycles among them is slow.
    # Only here, where rows are streamed: a reply that httpx read whole stays until a collection.
    gc.freeze()
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
    query = {"task": terms.task, **options}
    content = _pieces(inputs, next(iter(column_of)))
    request = {"params": query, "content": content, "headers": {"Content-Type": NDJSON}}
    with submitted_job(client, "/batches", [query, column_of, identity], **request) as job:
        yield _beside(table, _results(client, job, terms))


def _pieces(inputs: Iterator[dict[str, Any]], first_field: str) -> Iterator[bytes]:
    encode, alone = json.JSONEncoder(ensure_ascii=False).encode, {first_field}

    def line(row: dict[str, Any]) -> str:
        bare = row.keys() == alone and isinstance(row[first_field], str)
        return encode(row[first_field] if bare else row)

    while lines := [*map(line, islice(inputs, ROWS_PER_PIECE))]:
        yield ("\n".join(lines) + "\n").encode(errors="replace")


def _results(client: Client, job: Job, terms: Predictions) -> Iterator[Block]:
    """Fetched while the service works on later rows."""
    count = 0
    for now in watched(client, job):
        if now.done > count:
            query = {"after": count - 1, "format": "blocks"}
            for block in map(Block.load, client.lines(f"/jobs/{job.id}/results", params=query)):
                count += block.count
                yield block
    # A job that was picked up again keeps the thresholds that it began with.
    fixed = parsed(Predictions, json.dumps(terms.model_dump(mode="json") | (now.result or {})))
    for name, value in fixed:
        setattr(terms, name, value)


def _beside(table: Table, blocks: Iterable[Block]) -> Answered:
    every = table.records()
    for block in blocks:
        if len(records := list(islice(every, block.count))) < block.count:
            raise FILE_CHANGED
        word_errors_for_file(records, block)
        yield records, block
    if any(every):
        raise FILE_CHANGED


def write_predictions(
    output: Path, header: Sequence[str], rows: Answered, columns: PredictionColumns
) -> None:
    lines = chain.from_iterable(starmap(columns.beside, rows))
    write_table(output, columns.titles_after(header), lines)
