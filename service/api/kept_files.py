"""A batch's file, kept so that it can be given back with the labels beside its own columns."""

import asyncio
from pathlib import Path

from linc.columns import ResultColumns
from linc.schemas.jobs import Job
from service.api.downloads import blocking
from service.context import Context
from service.errors import Conflict
from service.files.kept import open_kept
from service.files.labelled import beside, labelled_table
from service.files.output import Output
from service.files.source import Source
from service.files.table import columns_for
from service.jobs import follow
from service.store.job_files import JobFileStore


async def keep_file(
    context: Context, job: Job, source: Source, filename: str | None, coverage: float | None
) -> None:
    version = (await context.cache.load(job.task, job.version)).version
    column_of = columns_for(version.plan.prompt.template.fields, source.text_column)
    how = {
        "name": (filename or "").rpartition(".")[0] or job.task,
        "ending": source.path.suffix,
        "columns": list(column_of.values()),
        "encoding": source.encoding,
        "sheet": source.sheet,
        "header": source.header,
        "coverage": coverage,
    }
    await asyncio.to_thread(JobFileStore(context.engine).add, job.id, source.path, how)


async def delete_file(context: Context, job_id: str) -> None:
    await asyncio.to_thread(JobFileStore(context.engine).delete, job_id)


async def labelled_file(
    context: Context, job_id: str, folder: Path, *, probabilities: bool
) -> tuple[str, Output]:
    """Return a name for it, and its rows. All are there, even after a job that was cancelled."""
    if not (await follow.get_job(context, job_id)).ended:
        raise Conflict("job_not_ended", "The job is still at work. Wait for it, or cancel it.")
    how = await asyncio.to_thread(JobFileStore(context.engine).restore, job_id, folder / "kept")
    table = await asyncio.to_thread(open_kept, folder / "kept", how)
    terms = await follow.batch_terms(context, job_id)
    columns = ResultColumns.of_batch(
        terms,
        "file",
        coverage=bool(how.get("coverage")),
        probabilities_of=terms["labels"] if probabilities else (),
    )
    rows = beside(table, blocking(follow.result_blocks(context, job_id, -1)), is_complete=False)
    return f"{how['name']}-labelled", labelled_table(table, rows, columns)
