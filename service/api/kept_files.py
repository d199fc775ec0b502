"""A batch's file, kept so that it can be given back with the labels beside its own columns."""

import asyncio
from collections.abc import AsyncIterator
from itertools import islice
from pathlib import Path
from typing import Any

from linc.schemas.jobs import Job
from service.api.uploads import FileReading
from service.context import Context
from service.errors import Conflict
from service.files.blocks import Block
from service.files.predictions import PredictionColumns, fields_after_error, word_errors_for_file
from service.files.reading import open_table
from service.files.table import Table, columns_for
from service.jobs import follow
from service.pool.labelled import ROWS_AT_ONCE, Lines
from service.store.job_files import JobFileStore

NOT_REACHED = {"code": "not_reached", "detail": "The job ended before it came to this row."}


async def keep_file(context: Context, job: Job, path: Path, reading: FileReading) -> None:
    version = (await context.cache.load(job.task, job.version)).version
    column_of = columns_for(version.plan.prompt.template.fields, reading.text_column)
    how = {
        "name": (reading.filename or "").rpartition(".")[0] or job.task,
        "ending": path.suffix,
        "columns": list(column_of.values()),
        "encoding": reading.encoding,
        "sheet": reading.sheet,
    }
    await asyncio.to_thread(JobFileStore(context.engine).add, job.id, path, how)


async def delete_file(context: Context, job_id: str) -> None:
    await asyncio.to_thread(JobFileStore(context.engine).delete, job_id)


async def labelled_file(
    context: Context, job_id: str, folder: Path
) -> tuple[str, AsyncIterator[Lines]]:
    """A name for it, and its lines. Every row is there, even after a job that was cancelled."""
    if not (await follow.get_job(context, job_id)).ended:
        raise Conflict("job_not_ended", "The job is still at work. Wait for it, or cancel it.")

    def restore() -> tuple[str, Table]:
        how = JobFileStore(context.engine).restore(job_id, folder / "kept")
        path = (folder / "kept").rename(folder / f"kept{how['ending']}")
        return how["name"], open_table(path, how["columns"], how["encoding"], how["sheet"])

    name, table = await asyncio.to_thread(restore)
    columns = _columns(await follow.batch_terms(context, job_id))
    return f"{name}-labelled", _lines(table, columns, follow.result_blocks(context, job_id, -1))


def _columns(terms: dict[str, Any]) -> PredictionColumns:
    """With several labels a row, `label` is left out: a reader would take it for the answer."""
    fields = ["labels" if terms["multi_label"] else "label", "confidence"]
    fields += [*["accepted", "reason"] * bool(terms["guarantee"]), "error"]
    flagging, student = bool(terms["recall_guarantee"]), bool(terms.get("student"))
    later = fields_after_error(multi_label=False, flagging=flagging, student=student)
    return PredictionColumns(fields + later)


async def _lines(
    table: Table, columns: PredictionColumns, results: AsyncIterator[Block]
) -> AsyncIterator[Lines]:
    records = table.records()

    def answered(block: Block) -> Lines:
        word_errors_for_file(own := list(islice(records, block.count)), block)
        return list(columns.beside(own, block))

    def unanswered() -> Lines:
        own = list(islice(records, ROWS_AT_ONCE))
        return list(columns.beside(own, Block(len(own), {"error": [NOT_REACHED] * len(own)})))

    yield [columns.titles_after(table.header)]
    async for found in results:
        yield await asyncio.to_thread(answered, found)
    while rest := await asyncio.to_thread(unanswered):
        yield rest
