"""A typed client for the service, sync and async.

>>> with Client() as client:  # doctest: +SKIP
...     client.calibrate("reviews", [{"text": "Dull.", "label": "negative"}, ...])
...     client.predict("reviews", ["I loved it."]).predictions[0].label
"""

import json
from collections.abc import Iterable, Mapping
from os import PathLike
from pathlib import Path
from typing import Any
from urllib.parse import quote

import httpx

from linc import waiting
from linc.errors import LincError
from linc.rows import in_parts, plain, rows_of
from linc.schemas.access import Access
from linc.schemas.agreement import Agreement
from linc.schemas.audit import Audit
from linc.schemas.calibration import Calibration
from linc.schemas.common import Item, Page, spell
from linc.schemas.discovery import Discovery
from linc.schemas.files import FileExamples, FilePreview
from linc.schemas.findings import Findings
from linc.schemas.jobs import Job
from linc.schemas.keys import Key, KeyRole, NewKey
from linc.schemas.pool import Answered, PoolAdded, PoolPage, Progress, Queue
from linc.schemas.prediction import Evaluation, Predictions
from linc.schemas.shares import Shares
from linc.schemas.tasks import Comparison, StoredExample, Task
from linc.transport import Answer, Awaiting, Blocking, Call, Steps, operation, parsed

__all__ = ["AsyncClient", "Client", "LincError"]

NDJSON = "application/x-ndjson"
# A download's format, by the ending of the file that it is saved as.
FORMATS = {
    ".tsv": "tsv",
    ".xlsx": "xlsx",
    ".parquet": "parquet",
    ".json": "json",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
}
ROW_OPTIONS = {"demonstrations", "probing_set"}

Rows = Iterable[Any]  # a list, generator, array, series or data frame


def _segment(name: object) -> str:
    # A bare `..` would be resolved on the way, and the request would reach another route.
    return quote(str(name), safe="").replace(".", "%2E")


def task_path(task: str, rest: str = "") -> str:
    if "/" in task:  # servers decode an escaped slash before they choose the route
        raise LincError(f"{task!r} is not a task's name: it has a slash.", "invalid_request", 422)
    return f"/tasks/{_segment(task)}{rest}"


def _body(options: Mapping[str, Any], **rows: Rows) -> dict[str, Any]:
    body: dict[str, Any] = {name: rows_of(value, name) for name, value in rows.items()}
    for name, value in options.items():
        if value is None or isinstance(value, str | float):  # NaN must not pass for "not given"
            body[name] = value
        else:
            body[name] = rows_of(value, name) if name in ROW_OPTIONS else plain(value)
    return body


def _query(**parameters: Any) -> dict[str, Any]:
    return {name: value for name, value in parameters.items() if value is not None}


def _ask(kind: type[Answer], method: str, path: str, **arguments: Any) -> Steps[Answer]:
    reply = yield Call(method, path, arguments)
    return parsed(kind, reply.content, reply.status_code)


def _long_work(
    kind: type[Answer], path: str, options: dict[str, Any], **rows: Rows
) -> Steps[Answer]:
    """With `on_progress` or `idempotency_key` among the options, it runs as a job."""
    on_progress = options.pop("on_progress", None)
    idempotency_key = options.pop("idempotency_key", None)
    body = _body(options, **rows)
    if not (on_progress or idempotency_key):
        return (yield from _ask(kind, "POST", path, json=body))
    job = yield from waiting.start(path, idempotency_key, {"json": body})
    job = yield from waiting.wait(job, on_progress)
    return waiting.result_of(kind, job)


def _every(kind: type[Page[Item]], path: str, **query: Any) -> Steps[list[Item]]:
    page = yield from _ask(kind, "GET", path, params=_query(**query))
    items = list(page.items)
    while page.next:
        page = yield from _ask(kind, "GET", path, params=_query(**query, cursor=page.next))
        items += page.items
    return items


def _download(route: str, path: str | PathLike[str], **query: Any) -> Steps[None]:
    partial = Path(f"{Path(path)}.partial")
    try:
        with partial.open("wb") as file:
            yield Call("GET", route, {"params": _query(**query)}, download=file)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def _format_of(path: str | PathLike[str]) -> str:
    return FORMATS.get(Path(path).suffix.lower(), "csv")


def _upload(
    kind: type[Answer], route: str, path: str | PathLike[str], options: Mapping[str, Any]
) -> Steps[Answer]:
    query = {name: "null" if value is None else plain(value) for name, value in options.items()}
    query["filename"] = f"rows{Path(path).suffix or '.csv'}"
    with Path(path).open("rb") as file:
        reply = yield Call("POST", route, {"params": query}, file)
    return parsed(kind, reply.content, reply.status_code)


class Routes:
    """What both clients can do.

    The methods that make or test a version, `discover` and `shares` also take the `on_progress` of
    `wait` and the `idempotency_key` of `start_job`.
    """

    @operation
    def request(self, /, method: str, path: str, **arguments: Any) -> Steps[httpx.Response]:
        """Any route, with httpx's arguments. Raises `LincError` unless it succeeds."""
        return (yield Call(method, path, arguments))

    @operation
    def calibrate(self, /, task: str, examples: Rows, **options: Any) -> Steps[Calibration]:
        return _long_work(Calibration, "/calibrate", {"task": task, **options}, examples=examples)

    @operation
    def predict(self, /, task: str, inputs: Rows, **options: Any) -> Steps[Predictions]:
        body = _body({"task": task, **options}, inputs=inputs)
        return _ask(Predictions, "POST", "/predict", json=body)

    @operation
    def evaluate(self, /, task: str, examples: Rows, **options: Any) -> Steps[Evaluation]:
        return _long_work(Evaluation, task_path(task, "/evaluate"), options, examples=examples)

    @operation
    def add_examples(self, /, task: str, examples: Rows = (), **options: Any) -> Steps[Calibration]:
        """Adds or corrects rows. With `labels` or `rename_labels` there need be none."""
        return _long_work(Calibration, task_path(task, "/examples"), options, examples=examples)

    @operation
    def distill(
        self, /, task: str, inputs: Rows | None = None, **options: Any
    ) -> Steps[Calibration]:
        """Makes a version with a student, from these unlabelled rows or else from the pool."""
        rows = {} if inputs is None else {"inputs": inputs}
        return _long_work(Calibration, task_path(task, "/distill"), options, **rows)

    @operation
    def examples(self, task: str, version: int | None = None) -> Steps[list[StoredExample]]:
        return _every(Page[StoredExample], task_path(task, "/examples"), version=version)

    @operation
    def erase_example(
        self, task: str, id: str | int, *, force: bool = False, version: int | None = None
    ) -> Steps[None]:
        path = task_path(task, f"/examples/{_segment(spell(plain(id)))}")
        yield Call("DELETE", path, {"params": _query(force=force, version=version)})

    @operation
    def task(self, task: str) -> Steps[Task]:
        return _ask(Task, "GET", task_path(task))

    @operation
    def tasks(self) -> Steps[list[Task]]:
        return _every(Page[Task], "/tasks")

    @operation
    def version(self, task: str, version: int) -> Steps[Calibration]:
        return _ask(Calibration, "GET", task_path(task, f"/versions/{_segment(version)}"))

    @operation
    def findings(self, task: str, version: int) -> Steps[Findings]:
        """The version's report, as numbers."""
        return _ask(Findings, "GET", task_path(task, f"/versions/{_segment(version)}/findings"))

    @operation
    def labels(self, task: str, version: int) -> Steps[list[str]]:
        """Any key to the task may read these, while `version` needs one that manages it."""
        return _every(Page[str], task_path(task, f"/versions/{_segment(version)}/labels"))

    @operation
    def activate(self, task: str, version: int) -> Steps[Task]:
        return _ask(Task, "PUT", task_path(task, "/active"), json={"version": plain(version)})

    @operation
    def set_target(self, task: str, precision: float) -> Steps[Task]:
        """Sets the precision that the workbench asks for."""
        body = {"target_precision": plain(precision)}
        return _ask(Task, "PUT", task_path(task, "/target"), json=body)

    @operation
    def compare(self, task: str, before: int, after: int) -> Steps[Comparison]:
        """Two versions, on the scored rows that both have."""
        query = {"from": before, "to": after}
        return _ask(Comparison, "GET", task_path(task, "/compare"), params=query)

    @operation
    def delete_version(self, task: str, version: int) -> Steps[None]:
        yield Call("DELETE", task_path(task, f"/versions/{_segment(version)}"))

    @operation
    def delete_task(self, task: str) -> Steps[None]:
        yield Call("DELETE", task_path(task))

    @operation
    def export_task(self, task: str, path: str | PathLike[str]) -> Steps[None]:
        """Saves the task with its versions and rows. The file appears only once it is whole."""
        return _download(task_path(task, "/export"), path)

    @operation
    def export_student(
        self, task: str, path: str | PathLike[str], version: int | None = None
    ) -> Steps[None]:
        """Saves the student of a version, by default the active one, for `Student.load`."""
        if version is None:
            version = (yield from _ask(Task, "GET", task_path(task))).active_version
        if version is None:
            raise LincError(f"Task {task!r} has no active version.", "no_active_version", 409)
        yield from _download(task_path(task, f"/versions/{_segment(version)}/student"), path)

    @operation
    def import_task(self, task: str, path: str | PathLike[str]) -> Steps[Task]:
        """Makes `task`, which must be new, from what `export_task` saved."""
        headers = {"Content-Type": NDJSON}
        with Path(path).open("rb") as file:
            reply = yield Call("POST", task_path(task, "/import"), {"headers": headers}, file)
        return parsed(Task, reply.content, reply.status_code)

    @operation
    def add_to_pool(self, /, task: str, inputs: Rows = (), **settings: Any) -> Steps[PoolAdded]:
        """Adds rows, however many, and makes the task if it is new.

        With `read_labels=True`, a row's `label` is its answer.
        """
        path, body = task_path(task, "/pool"), _body(settings)
        rows = rows_of(inputs, "inputs")
        if len(next(in_parts(rows), [])) == len(rows):
            return (yield from _ask(PoolAdded, "POST", path, json=body | {"inputs": rows}))
        # Too many for a JSON body. Sent in parts, their repeats would pass for a repeated upload.
        query = _query(**{name: body.get(name) for name in ("template", "seed", "multi_label")})
        query["read_labels"] = body.get("read_labels", False)
        lines = "".join(json.dumps(row) + "\n" for row in rows)
        headers = {"Content-Type": NDJSON}
        added = yield from _ask(
            PoolAdded, "POST", path, params=query, content=lines, headers=headers
        )
        if body:
            yield Call("POST", path, {"json": body})
        return added

    @operation
    def add_file_to_pool(
        self, /, task: str, path: str | PathLike[str], **options: Any
    ) -> Steps[PoolAdded]:
        """Streams a file. Any labels in it become answers."""
        return _upload(PoolAdded, task_path(task, "/pool"), path, options)

    @operation
    def pool(self, /, task: str, search: str = "", **options: Any) -> Steps[PoolPage]:
        """One page of the rows that have these words. Its `next` is the `cursor` of the next."""
        return _ask(PoolPage, "GET", task_path(task, "/pool"), params=_query(q=search, **options))

    @operation
    def delete_pool(self, task: str) -> Steps[None]:
        yield Call("DELETE", task_path(task, "/pool"))

    @operation
    def queue(self, /, task: str, count: int = 20, **options: Any) -> Steps[Queue]:
        body = _body({"count": count, **options})
        return _ask(Queue, "POST", task_path(task, "/queue"), json=body)

    @operation
    def answer(self, task: str, answers: Rows, *, labeller: str | None = None) -> Steps[Answered]:
        """Each is an `id` with a `label`, or with `skip`."""
        body = _body({"labeller": labeller}, answers=answers)
        return _ask(Answered, "POST", task_path(task, "/answers"), json=body)

    @operation
    def undo_answer(
        self,
        task: str,
        id: str | int,
        *,
        hold: bool = False,
        keep_answer: bool = False,
        labeller: str | None = None,
    ) -> Steps[None]:
        path = task_path(task, f"/answers/{_segment(spell(plain(id)))}")
        query = _query(hold=hold, keep_answer=keep_answer, labeller=labeller)
        yield Call("DELETE", path, {"params": query})

    @operation
    def fit(self, /, task: str, **options: Any) -> Steps[Calibration]:
        return _long_work(Calibration, task_path(task, "/fit"), options)

    @operation
    def progress(self, task: str, *, labeller: str | None = None) -> Steps[Progress]:
        return _ask(Progress, "GET", task_path(task, "/progress"), params=_query(labeller=labeller))

    @operation
    def agreement(self, task: str) -> Steps[Agreement]:
        return _ask(Agreement, "GET", task_path(task, "/agreement"))

    @operation
    def set_audit(
        self, task: str, share: float, *, target_precision: float | None = None
    ) -> Steps[Audit]:
        """From now on, keeps that share of the task's live rows for the queue. 0 keeps no more."""
        body = _body({"share": share, "target_precision": target_precision})
        return _ask(Audit, "PUT", task_path(task, "/audit"), json=body)

    @operation
    def audit(self, task: str) -> Steps[Audit]:
        return _ask(Audit, "GET", task_path(task, "/audit"))

    @operation
    def end_audit(self, task: str) -> Steps[None]:
        """Keeps no more rows, and deletes those that nobody has been served."""
        yield Call("DELETE", task_path(task, "/audit"))

    @operation
    def discover(self, /, task: str, **options: Any) -> Steps[Discovery]:
        """Groups of like rows in the pool. To name one, `answer` its typical rows."""
        return _long_work(Discovery, task_path(task, "/discover"), options)

    @operation
    def save_shares(self, task: str, job: str, path: str | PathLike[str]) -> Steps[None]:
        """Saves the result of a finished shares job as a table."""
        return _download(task_path(task, "/shares/file"), path, job=job, format=_format_of(path))

    @operation
    def shares(self, /, task: str, **options: Any) -> Steps[Shares]:
        return _long_work(Shares, task_path(task, "/shares"), options)

    @operation
    def label_pool(self, /, task: str, **options: Any) -> Steps[Job]:
        """Starts a batch over the whole pool, with `predict`'s options."""
        return _ask(Job, "POST", "/batches", json=_body({"task": task, "pool": True, **options}))

    @operation
    def save_pool(
        self, task: str, path: str | PathLike[str], job: str | None = None
    ) -> Steps[None]:
        """Saves its own columns, with people's labels or those of a finished `label_pool`."""
        return _download(task_path(task, "/pool/file"), path, job=job, format=_format_of(path))

    @operation
    def preview_file(self, /, path: str | PathLike[str], **options: Any) -> Steps[FilePreview]:
        return _upload(FilePreview, "/files/preview", path, _query(**options))

    @operation
    def examples_in_file(self, /, path: str | PathLike[str], **options: Any) -> Steps[FileExamples]:
        """A file's labelled rows, for `calibrate`, `add_examples` or `evaluate`."""
        return _upload(FileExamples, "/files/examples", path, _query(**options))

    @operation
    def label_file(self, /, task: str, path: str | PathLike[str], **options: Any) -> Steps[Job]:
        """Starts a batch that keeps the file, with `predict`'s options."""
        return _upload(Job, "/batches", path, _query(task=task, keep_file=True, **options))

    @operation
    def save_labelled_file(
        self, job: str, path: str | PathLike[str], *, probabilities: bool = False
    ) -> Steps[None]:
        """Saves the file of a `label_file` job that has ended, in the format of `path`'s ending."""
        query = {"format": _format_of(path), "probabilities": probabilities}
        return _download(f"/jobs/{_segment(job)}/file", path, **query)

    @operation
    def delete_kept_file(self, job: str) -> Steps[None]:
        yield Call("DELETE", f"/jobs/{_segment(job)}/file")

    @operation
    def me(self) -> Steps[Access]:
        return _ask(Access, "GET", "/me")

    @operation
    def start_job(
        self, /, path: str, *, idempotency_key: str | None = None, **arguments: Any
    ) -> Steps[Job]:
        """Starts any route's long work, with httpx's arguments.

        Sent again with the same `idempotency_key`, it gives the job that the first call started.
        """
        return waiting.start(path, idempotency_key, arguments)

    @operation
    def job(self, id: str) -> Steps[Job]:
        """The job as it stands now."""
        return _ask(Job, "GET", f"/jobs/{_segment(id)}")

    @operation
    def wait(
        self,
        job: Job | str,
        *,
        on_progress: waiting.OnProgress | None = None,
        timeout: float | None = None,
        until_done: int | None = None,
    ) -> Steps[Job]:
        """The job once it has succeeded, or has `until_done` rows ready. It outlasts a restart.

        `on_progress` is called with the job at each look. A job that fails or is cancelled raises
        `LincError`. So does the `timeout`, in seconds, after which it can be waited for again.
        """
        if isinstance(job, str):
            job = yield from _ask(Job, "GET", f"/jobs/{_segment(job)}")
        return (yield from waiting.wait(job, on_progress, timeout, until_done))

    @operation
    def cancel_job(self, id: str) -> Steps[Job]:
        return _ask(Job, "DELETE", f"/jobs/{_segment(id)}")

    @operation
    def create_key(self, name: str, role: KeyRole, tasks: str | Iterable[str]) -> Steps[NewKey]:
        """The answer's `key` is never shown again."""
        names = [tasks] if isinstance(tasks, str) else list(tasks)
        return _ask(NewKey, "POST", "/keys", json={"name": name, "role": role, "tasks": names})

    @operation
    def list_keys(self) -> Steps[list[Key]]:
        return _every(Page[Key], "/keys")

    @operation
    def revoke_key(self, id: str) -> Steps[None]:
        yield Call("DELETE", f"/keys/{_segment(id)}")


class Client(Routes, Blocking):
    """`url` and `api_key` default to LINC_URL and LINC_API_KEY. Options are the API's fields."""


class AsyncClient(Routes, Awaiting):
    """`Client`, for asyncio."""
