"""Requests that overlap."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlalchemy import event
from sqlalchemy.engine import Engine
from sqlalchemy.pool import Pool

from calibrators.methods import discriminant
from testbed.processes import wait_until
from tests.promises.problems import DRIFTED, GOOD, guarantee
from tests.support import (
    add,
    calibrate,
    evaluate,
    finished,
    ok,
    on_sqlite_only,
    refused,
    results,
    stored,
)

ASYNC = {"Prefer": "respond-async"}


@pytest.fixture
def pool():
    with ThreadPoolExecutor(16) as threads:
        yield threads


@pytest.fixture
def held_fit(monkeypatch):
    """Holds the next fit, once, until `release` is set."""
    reached, release, axes = threading.Event(), threading.Event(), discriminant.principal_axes

    def held(*arguments):
        if not reached.is_set():
            reached.set()
            release.wait(30)
        return axes(*arguments)

    def hold():
        monkeypatch.setattr(discriminant, "principal_axes", held)
        return reached, release

    yield hold
    release.set()


def test_fourteen_corrections_at_once_all_survive(api, world, pool):
    calibrate(api, "busy", rows := world.draw(GOOD, 60), shots=0)
    changed = [row | {"label": "label0"} for row in rows if row["label"] != "label0"][:14]
    list(pool.map(lambda row: add(api, "busy", [row]), changed))
    assert {stored(api, "busy")[row["id"]]["label"] for row in changed} == {"label0"}


def test_an_evaluation_does_not_restart_a_fit(api, world, pool, held_fit):
    calibrate(api, "patient", world.draw(GOOD, 60))
    reached, release = held_fit()
    adding = pool.submit(add, api, "patient", world.draw(GOOD, 1))
    assert reached.wait(30)
    evaluate(api, "patient", world.draw(GOOD, 40))
    reads = world.reads
    release.set()
    assert (adding.result()["version"], world.reads) == (2, reads)


@on_sqlite_only
@pytest.mark.parametrize("rows", [200, 3000])
def test_a_correction_does_not_wait_for_another_tasks_fit(api, world, pool, held_fit, rows):
    calibrate(api, small := f"beside{rows}", world.draw(GOOD, 20))
    reached, release = held_fit()
    other = pool.submit(calibrate, api, f"held{rows}", world.draw(GOOD, rows))
    assert reached.wait(30)
    assert add(api, small, world.draw(GOOD, 1))["version"] == 2
    assert not other.done()
    release.set()
    other.result()


@pytest.mark.parametrize("exists", [True, False])
def test_a_task_deleted_during_its_calibration_stays_deleted(api, world, pool, exists):
    body = {"task": f"doomed-{exists}", "examples": world.draw(GOOD, 20)}
    if exists:
        ok(api.post("/calibrate", json=body))
    world.pause()
    calibrating = pool.submit(api.post, "/calibrate", json=body)
    assert world.waiting.wait(30)
    deleted = api.delete(f"/tasks/{body['task']}")
    world.open.set()
    refused(calibrating.result(), 409, "task_deleted")
    assert deleted.status_code == 204
    refused(api.get(f"/tasks/{body['task']}"), 404, "unknown_task")
    ok(api.post("/calibrate", json=body))


@pytest.mark.parametrize("path", ["examples", "evaluate"])
@pytest.mark.parametrize("moment", ["before", "after"])
def test_a_job_cancelled_as_it_writes_changes_all_or_nothing(api, world, path, moment):
    task = f"cancel-{path}-{moment}"
    calibrate(api, task, world.draw(GOOD, 100))
    before, cancelled, wrote = guarantee(api, task), [], threading.local()

    def cancel():
        if not cancelled:
            cancelled.append(None)
            cancelled.append(ok(api.delete(f"/jobs/{wait_until(lambda: job)}")))

    def on_statement(connection, cursor, statement, *_):
        writes_task = statement.startswith("UPDATE tasks") and " revision=" in statement
        wrote.it = getattr(wrote, "it", False) or writes_task
        if writes_task and moment == "before":
            cancel()

    def on_connection_returned(*_):
        if getattr(wrote, "it", False):
            cancel()

    job = None
    listeners = [("before_cursor_execute", on_statement), ("checkin", on_connection_returned)]
    for name, listener in listeners:
        event.listen(Engine if name != "checkin" else Pool, name, listener)
    try:
        body = {"examples": world.draw(DRIFTED, 100)}
        job = ok(api.post(f"/tasks/{task}/{path}", json=body, headers=ASYNC), 202)["id"]
        wait_until(lambda: len(cancelled) == 2)
    finally:
        for name, listener in listeners:
            event.remove(Engine if name != "checkin" else Pool, name, listener)
    status = finished(api, job)["status"]
    add(api, task, activate=False)  # waits its turn behind the job's write
    assert status == ("cancelled" if moment == "before" else "succeeded")
    assert (guarantee(api, task) == before) == (status == "cancelled")


def test_a_version_that_a_batch_uses_cannot_be_deleted(api, world):
    calibrate(api, "used", rows := world.draw(GOOD, 20))
    add(api, "used")
    world.pause()
    job = ok(api.post("/batches", json={"task": "used", "inputs": rows, "version": 1}), 202)["id"]
    assert job in refused(api.delete("/tasks/used/versions/1"), 409, "version_in_use")
    world.open.set()
    finished(api, job)
    ok(api.delete("/tasks/used/versions/1"), 204)


def test_deleting_a_version_takes_no_readings_from_a_fit(api, world, pool, held_fit):
    rows = world.draw(GOOD, 60)
    calibrate(api, "thin", rows[:50], shots=0)
    add(api, "thin", rows[50:], activate=False)
    reached, release = held_fit()
    adding = pool.submit(add, api, "thin", rows[50:])
    assert reached.wait(30)
    ok(api.delete("/tasks/thin/versions/2"), 204)
    release.set()
    adding.result()
    assert add(api, "thin")["usage"]["prompts"] == 0


def test_feeding_a_pool_does_not_restart_a_fit(api, world, pool, held_fit):
    calibrate(api, "fed", world.draw(GOOD, 60))
    ok(api.post("/tasks/fed/pool", json={"inputs": ["first"]}))
    reached, release = held_fit()
    adding = pool.submit(add, api, "fed", world.draw(GOOD, 1))
    assert reached.wait(30)
    ok(api.post("/tasks/fed/pool", json={"inputs": ["second"]}))
    reads = world.reads
    release.set()
    assert (adding.result()["version"], world.reads) == (2, reads)


def test_a_task_deleted_during_an_upload_stays_deleted(api, world, pool):
    calibrate(api, "gone", world.draw(GOOD, 20))
    begun, deleted = threading.Event(), threading.Event()

    def file():
        yield b"text\n" + (b"long " * 2000 + b"\n") * 1500  # more than the socket holds
        begun.set()
        deleted.wait(30)
        yield b"last\n"

    uploading = pool.submit(api.post, "/tasks/gone/pool?filename=a.csv", content=file())
    assert begun.wait(30)
    ok(api.delete("/tasks/gone"), 204)
    deleted.set()
    refused(uploading.result(), 409, "task_deleted")
    refused(api.get("/tasks/gone"), 404, "unknown_task")


def test_a_row_that_is_erased_while_its_batch_waits_gets_an_error(api, world):
    calibrate(api, "waiting", rows := world.draw(GOOD, 20), shots=0)
    others = world.draw(GOOD, 60)
    world.pause()
    body = {"task": "waiting", "inputs": [*others, rows[0]["text"].upper()]}
    job = ok(api.post("/batches", json=body), 202)["id"]
    ok(api.delete(f"/tasks/waiting/examples/{rows[0]['id']}"), 204)
    world.open.set()
    finished(api, job)
    *labelled, erased = results(api, job)
    assert all(row["label"] for row in labelled)
    assert (len(labelled), erased["error"]["detail"]) == (60, "This row has been erased.")
