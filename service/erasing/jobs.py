"""Takes erased texts out of a task's jobs: their requests, their waiting rows and their files."""

import json
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any

from linc.schemas.common import spell
from service.context import Context
from service.data.record import Row
from service.errors import NotFound, ServiceError
from service.files.kept import open_kept
from service.scratch import scratch_folder
from service.store.job_files import JobFileStore

ERASED_ROW = {"unreadable": {"detail": "This row has been erased."}}
ROW_ERASED = {
    "code": "row_erased",
    "detail": "A row of this request was erased while it waited. Send it again without that row.",
    "status": 409,
}
LISTS_OF_ROWS = ("examples", "demonstrations", "inputs", "probing_set")


class ErasedTexts:
    """Knows a row by its texts alone, whatever its columns are called."""

    def __init__(self, rows: Iterable[Row]) -> None:
        self._rows = [texts for row in rows if (texts := _plain(row.fields.values()))]

    def in_input(self, value: Any) -> bool:
        texts = _plain(value.values() if isinstance(value, Mapping) else [value])
        return any(row <= texts for row in self._rows)


def _plain(cells: Iterable[Any]) -> set[str]:
    texts = (text for text in map(spell, cells) if isinstance(text, str))
    words = (unicodedata.normalize("NFC", text).casefold().split() for text in texts)
    return {" ".join(each) for each in words if each}


def erase_from_jobs(context: Context, task: str, rows: Sequence[Row]) -> None:
    """It blocks."""
    if not rows:
        return
    erased, files = ErasedTexts(rows), JobFileStore(context.engine)
    for job_id, request in context.jobs.requests(task):
        # It cannot go on without the row, which the process that runs it may hold in memory.
        if any(erased.in_input(row) for name in LISTS_OF_ROWS for row in request.get(name) or ()):
            context.jobs.end(job_id, "failed", error=ROW_ERASED)
    for job_id, first_index in context.jobs.waiting_chunks(task):
        context.jobs.change_inputs(job_id, first_index, lambda inputs: _without(erased, inputs))
    for job_id in files.jobs_with_files(task):
        if _file_has(erased, files, job_id):
            with suppress(NotFound):
                files.delete(job_id)


def _without(erased: ErasedTexts, inputs: str) -> str:
    """A chunk's inputs, with an error in place of each erased row."""
    entries = json.loads(inputs)
    values = (entry if isinstance(entry, str) else entry.get("input") for entry in entries)
    places = [place for place, value in enumerate(values) if erased.in_input(value)]
    for place in places:
        entries[place] = ERASED_ROW
    return json.dumps(entries) if places else inputs


def _file_has(erased: ErasedTexts, files: JobFileStore, job_id: str) -> bool:
    with scratch_folder() as folder:
        try:
            how = files.restore(job_id, folder / "kept")
            rows = open_kept(folder / "kept", how).inputs({name: name for name in how["columns"]})
            return any(erased.in_input(values) for _, values in rows)
        except ServiceError:  # its upload broke off, so nobody can tell
            return True
