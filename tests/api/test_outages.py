"""What goes on while one part waits: a paused batch, a slow export, a database that refuses."""

import logging
from contextlib import closing
from pathlib import Path

import pytest
from sqlalchemy import make_url, text

from service.errors import BackendUnavailable
from service.store.database import connect
from service.store.transfer import read_task
from testbed.processes import wait_until
from testbed.simulated import EVEN, Problem, WordyWorld
from tests.support import (
    calibrate,
    finished,
    job_when,
    ok,
    predict,
    refused,
    results,
    serving,
    stored,
)

CLEAR = Problem(EVEN, 3.0)
ASYNC = {"Prefer": "respond-async"}


class PartlyDown(WordyWorld):
    """It fails for the prompts that have one of its `words`."""

    words = ()

    async def read(self, model, prompts, wanted, *, normalised=True):
        if any(word in prompts.prefix for word in self.words):
            raise BackendUnavailable("backend_unavailable", "This model is down.")
        return await super().read(model, prompts, wanted, normalised=normalised)


@pytest.fixture
def world():
    return PartlyDown()


def texts(world, count):
    return [row["text"] for row in world.draw(CLEAR, count)]


def start_batch(api, task, inputs, **options):
    return ok(api.post("/batches", json={"task": task, "inputs": inputs, **options}), 202)["id"]


def test_all_else_goes_on_while_batches_are_paused_by_the_model(world, new_database):
    with serving(world, new_database(), batch_chunk_rows=5, worker_timeout_seconds=2) as api:
        calibrate(api, "stuck", world.draw(CLEAR, 20), instruction="Numbat", method="wide")
        calibrate(api, "taught", world.draw(CLEAR, 40), instruction="Quokka", method="wide")
        ok(api.post("/tasks/taught/distill", json={"inputs": texts(world, 60)}))
        world.words = ("Numbat", "Quokka")
        paused = [start_batch(api, "stuck", texts(world, 40)) for _ in range(2)]
        for job in paused:
            job_when(api, job, lambda job: job["paused_by"])

        body = {"task": "other", "examples": world.draw(CLEAR, 20), "method": "wide"}
        jobs = [
            start_batch(api, "taught", texts(world, 40), answer_with="student"),
            ok(api.post("/calibrate", json=body, headers=ASYNC), 202)["id"],
        ]
        assert [finished(api, job)["status"] for job in jobs] == ["succeeded"] * 2
        assert finished(api, start_batch(api, "other", texts(world, 20)))["status"] == "succeeded"
        assert predict(api, "other", texts(world, 1))["predictions"][0]["label"]
        assert [ok(api.get(f"/jobs/{job}"))["done"] for job in paused] == [0, 0]

        world.words = ()
        for job in paused:
            assert finished(api, job)["status"] == "succeeded"
            assert len(results(api, job)) == 40


def test_an_erasure_during_an_export_holds_up_no_writer(world, sqlite_url):
    def on_disk():
        files = Path(make_url(sqlite_url).database).parent.iterdir()
        return any(b"Numbat" in file.read_bytes() for file in files)

    with serving(world, sqlite_url, worker_timeout_seconds=2) as api:
        ok(api.post("/tasks/t/pool", json={"inputs": [{"id": "a", "text": "Numbat"}, "Other"]}))
        engine = connect(sqlite_url)
        with closing(read_task(engine, "t")) as export:
            next(export)
            # SQLite would wait half a minute for the export, and every writer with it.
            ok(api.delete("/tasks/t/pool/a", timeout=20), 204)
            ok(api.post("/tasks/t/pool", json={"inputs": ["New"]}, timeout=20))
        engine.dispose()
        wait_until(lambda: not Path(make_url(sqlite_url).database + "-wal").stat().st_size, 20)
    assert not on_disk()


def test_postgres_refusals_are_named_and_only_those_that_may_pass_are_waited_out(
    world, postgres, caplog
):
    url = postgres.new_database()
    engine = connect(url)

    def refuse_versions(sqlstate):
        action = f"RAISE SQLSTATE '{sqlstate}';" if sqlstate else ""
        with engine.begin() as connection:
            connection.execute(
                text(f"""
                CREATE OR REPLACE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql
                AS $$ BEGIN {action} RETURN NEW; END $$;
                CREATE OR REPLACE TRIGGER refuse BEFORE INSERT ON versions
                FOR EACH ROW EXECUTE FUNCTION refuse()""")
            )

    body = {"task": "t", "examples": world.draw(CLEAR, 12), "method": "wide"}
    with serving(world, url) as api:
        refuse_versions("54000")
        assert "54000" in refused(api.post("/calibrate", json=body), 413, "database_limit")
        job = ok(api.post("/calibrate", json=body, headers=ASYNC), 202)["id"]
        assert finished(api, job)["error"]["code"] == "database_limit"

        refuse_versions("25006")
        assert "read-only" in refused(
            api.post("/calibrate", json=body), 503, "database_unavailable"
        )

        refuse_versions("57014")
        job = ok(api.post("/calibrate", json=body, headers=ASYNC), 202)["id"]
        cause = job_when(api, job, lambda job: job["paused_by"])["paused_by"]
        assert "statement_timeout" in cause["detail"]
        assert "57014" in {getattr(record, "database_error", "") for record in caplog.records}
        refuse_versions(None)
        assert finished(api, job)["status"] == "succeeded"
    engine.dispose()


def test_a_cancelled_job_is_no_error_in_the_log(world, sqlite_url, caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("dbos"), "handlers", [caplog.handler])
    with serving(world, sqlite_url) as api:
        calibrate(api, "t", world.draw(CLEAR, 12), instruction="Numbat", method="wide")
        world.words = ("Numbat",)
        job = start_batch(api, "t", texts(world, 5))
        job_when(api, job, lambda job: job["paused_by"])
        assert ok(api.delete(f"/jobs/{job}"))["status"] == "cancelled"
        wait_until(lambda: "recorded outcome" in caplog.text, 20)
        world.words = ()
        assert finished(api, start_batch(api, "t", texts(world, 5)))["status"] == "succeeded"
    assert [record.message for record in caplog.records if record.levelname == "ERROR"] == []


def test_a_batch_whose_version_is_erased_says_what_to_do(world, sqlite_url):
    with serving(world, sqlite_url) as api:
        calibrate(api, "t", world.draw(CLEAR, 12), instruction="Numbat", method="wide")
        shown = next(name for name, row in stored(api, "t").items() if row["demonstration"])
        world.words = ("Numbat",)
        job = start_batch(api, "t", texts(world, 5))
        job_when(api, job, lambda job: job["paused_by"])
        ok(api.delete(f"/tasks/t/examples/{shown}", params={"force": True}), 204)
        error = finished(api, job)["error"]
        assert (error["code"], "as a new batch" in error["detail"]) == ("version_erased", True)


def test_a_scoped_key_cannot_tell_that_another_tasks_job_exists(world, sqlite_url):
    with serving(world, sqlite_url, api_keys="root") as api:
        api.headers["Authorization"] = "Bearer root"
        calibrate(api, "theirs", world.draw(CLEAR, 12), method="wide")
        job = start_batch(api, "theirs", texts(world, 1))
        ok(api.post("/tasks/mine/pool", json={"inputs": ["a"]}))
        key = api.post("/keys", json={"name": "k", "role": "manage", "tasks": ["mine"]}).json()
        api.headers["Authorization"] = f"Bearer {key['key']}"
        refused(api.get("/tasks/mine/pool/file", params={"job": job}), 404, "unknown_job")
