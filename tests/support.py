"""Rows and helpers that many tests share."""

import csv
import io
import json
import os
import sqlite3
import threading
from contextlib import closing, contextmanager
from functools import cache
from http.server import ThreadingHTTPServer
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx
import pytest
import uvicorn
from prometheus_client.parser import text_string_to_metric_families
from sqlalchemy import MetaData

from linc.schemas.common import Notice
from service.api.app import create_app
from service.files.output import Output
from service.files.writing import write_table
from service.settings import Settings
from service.store.database import connect
from testbed.processes import ROOT, free_port, wait_until
from testbed.simulated import World

FIXTURES = Path(__file__).parent / "fixtures"
MODEL = "distilbert/distilgpt2"
EMBEDDER = "sentence-transformers/all-MiniLM-L6-v2"
TEMPLATE = "Ticket: {text}\nTeam: {label}"
# For tests whose subject has nothing to do with the database.
on_sqlite_only = pytest.mark.parametrize("new_database", ["sqlite"], indirect=True)
# For tests of what the model understands, or of its own tokens. Others get the stand-in.
on_a_real_model = pytest.mark.parametrize("new_backend", ["real"], indirect=True)

with (ROOT / "examples" / "tickets.csv").open() as file:
    TICKETS = [{"id": f"r{index}", **row} for index, row in enumerate(csv.DictReader(file))]


def missing(part):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{part} is not installed")


@cache
def _migrated_sqlite():
    """The bytes of a database on which the service has started once."""
    with TemporaryDirectory() as folder:
        with _serving(World(), f"sqlite:///{folder}/linc.db"):
            pass
        with closing(sqlite3.connect(f"{folder}/linc.db")) as connection:
            connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        return Path(folder, "linc.db").read_bytes()


def serving(backend, database_url, embedder=None, **settings):
    """The service on a thread of this process, and a client for it. One at a time.

    A new SQLite file starts as a copy, since migrating takes longer than most tests.
    """
    if database_url.startswith("sqlite:///"):
        file = Path(database_url.removeprefix("sqlite:///"))
        if file.parent.is_dir() and not file.exists():
            file.write_bytes(_migrated_sqlite())
    return _serving(backend, database_url, embedder, **settings)


@contextmanager
def _serving(backend, database_url, embedder=None, **settings):
    app = create_app(Settings(database_url=database_url, **settings), backend, embedder)
    port = free_port()
    server = uvicorn.Server(uvicorn.Config(app, port=port, log_level="warning"))
    thread = threading.Thread(target=server.run)
    thread.start()
    try:
        wait_until(lambda: server.started or not thread.is_alive())
        with httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=120) as client:
            client.database_url = database_url
            yield client
    finally:
        server.should_exit = True
        thread.join()


@contextmanager
def listening(handler):
    """The address of a plain HTTP server on loopback, whose requests go to `handler`."""

    class Server(ThreadingHTTPServer):
        request_queue_size = 64

    with Server(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:  # else the thread spins on a closed socket
            server.shutdown()


def write_rows(path, header, rows):
    write_table(path, Output.of_rows(header, rows))


def csv_rows(content):
    """The rows of a saved CSV file, or of a download's bytes."""
    content = content.read_bytes() if isinstance(content, Path) else content
    return list(csv.DictReader(io.StringIO(content.decode("utf-8-sig"), newline="")))


def ok(reply, status=200):
    assert reply.status_code == status, reply.text
    return reply.json() if reply.content else None


def refused(reply, status, code):
    assert (reply.status_code, reply.json().get("code")) == (status, code), reply.text
    assert reply.headers["content-type"] == "application/problem+json"
    return reply.json()["detail"]


def calibrate(api, task, examples=TICKETS[:16], **options):
    return ok(api.post("/calibrate", json={"task": task, "examples": examples, **options}))


def add(api, task, examples=(), **options):
    return ok(api.post(f"/tasks/{task}/examples", json={"examples": list(examples), **options}))


def stored(api, task, **query):
    return {row["id"]: row for row in ok(api.get(f"/tasks/{task}/examples", params=query))["items"]}


def evaluate(api, task, examples, **options):
    return ok(api.post(f"/tasks/{task}/evaluate", json={"examples": examples, **options}))


def predict(api, task, inputs, **options):
    return ok(api.post("/predict", json={"task": task, "inputs": inputs, **options}))


def probabilities(api, task, inputs, **options):
    return [row["probabilities"] for row in predict(api, task, inputs, **options)["predictions"]]


def warning(answer, code):
    (found,) = (each for each in answer["warnings"] if each["code"] == code)
    return str(Notice(**found))


def warning_codes(answer):
    return {warning["code"] for warning in answer["warnings"]}


def counter_total(api, name):
    """A counter of `/metrics`, summed over its labels."""
    families = text_string_to_metric_families(api.get("/metrics").text)
    (counter,) = (each for each in families if each.name == name)
    return sum(sample.value for sample in counter.samples if sample.name == f"{name}_total")


def job_when(api, job_id, condition):
    return wait_until(lambda: condition(job := api.get(f"/jobs/{job_id}").json()) and job)


def finished(api, job_id):
    return job_when(api, job_id, lambda job: job.get("expires_at"))


def results(api, job_id, **query):
    lines = api.get(f"/jobs/{job_id}/results", params=query).text.split("\n")[:-1]
    return [json.loads(line) for line in lines]


def everything_stored(database_url):
    """Every row of every table, the job engine's included, as text."""
    engine, tables = connect(database_url), MetaData()
    tables.reflect(engine)
    if engine.dialect.name == "postgresql":
        tables.reflect(engine, schema="dbos")
    with engine.connect() as connection:
        rows = [
            tuple(row)
            for table in tables.tables.values()
            for row in connection.execute(table.select())
        ]
    engine.dispose()
    return str(rows)
