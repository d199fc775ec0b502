"""Sends a table's rows to the service, and pairs them with their predictions as those come."""

import gc
import hashlib
import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import islice
from json.encoder import encode_basestring
from pathlib import Path
from typing import Any

from platformdirs import user_state_path

from linc.client import NDJSON, Client, LincError
from linc.rows import in_parts
from linc.schemas.jobs import Job
from linc.schemas.prediction import Predictions
from linc.transport import parsed
from service.cli.jobs import submitted_job, watched
from service.errors import InvalidInput
from service.files.blocks import Block
from service.files.labelled import Answered, beside
from service.files.table import Table
from service.files.writing import WRITTEN_FORMATS

ROWS_PER_PIECE = 1_000
OBJECTS_BETWEEN_COLLECTIONS = 100_000


@dataclass(frozen=True)
class Labelling:
    client: Client
    options: dict[str, Any]  # of `/predict`
    column_of: dict[str, str]  # by the template's field
    terms: Predictions  # once all rows are out, those that they were decided by
    features: Sequence[str] = ()  # columns that are sent too, if the table has them


def check_output(output: Path, source: Path | None) -> None:
    if output.suffix.lower().removeprefix(".") not in WRITTEN_FORMATS:
        endings = ", ".join(f".{format}" for format in WRITTEN_FORMATS)
        raise InvalidInput("invalid_output", f"--output must end in one of {endings}.")
    if not output.parent.is_dir():
        raise InvalidInput("invalid_output", f"There is no folder {output.parent}.")
    if source and output.exists() and output.samefile(source):
        raise InvalidInput("invalid_output", "--output is the input file. Choose another name.")


@contextmanager
def predicted(
    labelling: Labelling, table: Table, identity: Any, destination: str | None = None
) -> Iterator[Answered]:
    """Yield the rows as they are ready.

    A run with the same `identity` picks up an interrupted one's job. A run with other rows for the
    same `destination` cancels that job, whose results nobody will fetch.
    """
    client, options, terms = labelling.client, labelling.options, labelling.terms
    pairs = table.inputs(labelling.column_of, labelling.features)
    inputs = ({} if record.problem else values for record, values in pairs)
    if options.get("neighbours"):  # a batch has none, as its results would be copies of examples
        parts = (client.predict(terms.task, part, **options) for part in in_parts(inputs))
        yield beside(table, (Block.of(part.model_dump()["predictions"]) for part in parts))
        return
    # A large file makes millions of small lists, and looking for cycles among them is slow.
    # Only here, where rows are streamed: a reply that httpx read whole stays until a collection.
    gc.freeze()
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
    query = {"task": terms.task, **options}
    content = _pieces(inputs, next(iter(labelling.column_of)))
    request = {"params": query, "content": content, "headers": {"Content-Type": NDJSON}}
    with (
        submitted_job(client, "/batches", [query, labelling.column_of, identity], **request) as job,
        _only_job_for(destination, client, job),
    ):
        yield beside(table, _results(client, job, terms))


@contextmanager
def _only_job_for(destination: str | None, client: Client, job: Job) -> Iterator[None]:
    if destination is None:
        yield
        return
    digest = hashlib.sha256(destination.encode()).hexdigest()
    note = user_state_path("linc-gateway", ensure_exists=True) / f"{digest}.job"
    with suppress(FileNotFoundError, LincError):  # there was none, or it has expired
        if (earlier := note.read_text()) not in ("", job.id):
            client.cancel_job(earlier)
    note.write_text(job.id)
    yield
    note.unlink(missing_ok=True)


def _pieces(inputs: Iterator[dict[str, Any]], first_field: str) -> Iterator[bytes]:
    encode = json.JSONEncoder(ensure_ascii=False).encode

    def line(row: dict[str, Any]) -> str:
        text = row.get(first_field)
        return encode_basestring(text) if len(row) == 1 and isinstance(text, str) else encode(row)

    while lines := [*map(line, islice(inputs, ROWS_PER_PIECE))]:
        yield ("\n".join(lines) + "\n").encode(errors="replace")


def _results(client: Client, job: Job, terms: Predictions) -> Iterator[Block]:
    """Fetch the results while the service works on later rows."""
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
