"""Writes a release's fixtures: `python -m tests.write_release tests/fixtures/release-N`."""

import gzip
import json
import sqlite3
import sys
from contextlib import ExitStack, closing
from pathlib import Path
from tempfile import TemporaryDirectory

from testbed.processes import gateway, instant_server
from tests.postgres import Postgres
from tests.support import TICKETS, calibrate, finished, job_when, ok

ROW = {"task": "kept", "inputs": ["hello"]}


def fill(url, backend, folder, kind):
    settings = {"backend": "vllm", "backend_url": backend.url, "job_retention_hours": 1_000_000}
    with gateway(database_url=url, **settings) as server:
        api = server.http
        calibrate(api, "kept", TICKETS[:12], method="linc")
        calibrate(api, "kept", TICKETS[:40], method="wide")
        ok(api.post("/tasks/kept/evaluate", json={"examples": TICKETS[40:80]}))
        batch = finished(api, ok(api.post("/batches", json=ROW), 202)["id"])["id"]
        paths = ["/tasks", "/tasks/kept/examples", f"/jobs/{batch}", f"/jobs/{batch}/results"]
        paths += [f"/tasks/kept/versions/{rest}" for rest in ("1", "2", "1/parameters")]
        options = {"target_precision": 0.5, "coverage": 0.8}
        calls = [("GET", path, None) for path in paths]
        calls += [("POST", "/predict", ROW | options | {"version": number}) for number in (1, 2)]
        calls = [[*call, ok(api.request(*call[:2], json=call[2]))] for call in calls]

        backend.http.post("/fault", json={"mode": "garbage"})
        unfinished = ok(api.post("/batches", json=ROW), 202)["id"]
        job_when(api, unfinished, lambda job: job["paused_by"])
    backend.http.post("/fault", json={})
    (folder / f"{kind}.json").write_text(json.dumps({"calls": calls, "unfinished_job": unfinished}))


def write_databases(folder, fill):
    folder.mkdir()
    postgres = Postgres()
    with ExitStack() as stack, TemporaryDirectory() as scratch, instant_server() as backend:
        stack.callback(postgres.remove)
        fill(f"sqlite:///{scratch}/linc.db", backend, folder, "sqlite")
        with closing(sqlite3.connect(f"{scratch}/linc.db")) as connection:
            dumps = {"sqlite": "\n".join(connection.iterdump()).encode()}
        fill(url := postgres.new_database(), backend, folder, "postgres")
        dumps["postgres"] = postgres.run("pg_dump", "--no-owner", url).stdout
    for kind, dump in dumps.items():
        (folder / f"{kind}.sql.gz").write_bytes(gzip.compress(dump, mtime=0))


if __name__ == "__main__":
    write_databases(Path(sys.argv[1]), fill)
