"""A real disk that fills up: a small file system in memory, which it takes root to mount."""

import os
import shutil
import subprocess
import tempfile
import uuid
from contextlib import contextmanager, suppress
from pathlib import Path

import psycopg
import pytest

from testbed.processes import ROOT, environment, wait_until
from tests.forks import ForkedGateway, run_forked
from tests.support import calibrate, finished, job_when, missing, ok, predict, refused, results


@pytest.fixture
def disk():
    with tempfile.TemporaryDirectory() as folder:
        mount = ["mount", "-t", "tmpfs", "-o", "size=32m", "tmpfs", folder]
        if os.geteuid() != 0 or subprocess.run(mount, capture_output=True).returncode:
            missing("The right to mount a file system")
        try:
            yield Path(folder)
        finally:
            subprocess.run(["umount", "--lazy", folder], check=True)


@pytest.fixture(params=["sqlite", "postgres"])
def database(request, disk):
    """On Postgres the tables are on that disk, and its own log is not."""
    if request.param == "sqlite":
        yield f"sqlite:///{disk}/linc.db"
        return
    postgres, name = request.getfixturevalue("postgres"), f"test_{uuid.uuid4().hex}"
    (disk / name).mkdir()
    shutil.chown(disk / name, postgres.user)
    server = f"postgresql://linc@127.0.0.1:{postgres.port}"
    with psycopg.connect(f"{server}/postgres", autocommit=True) as connection:
        connection.execute(f"CREATE TABLESPACE {name} LOCATION '{disk / name}'")
        connection.execute(f"CREATE DATABASE {name} TABLESPACE {name}")
        yield f"{server}/{name}"
        connection.execute(f"DROP DATABASE {name} WITH (FORCE)")
        connection.execute(f"DROP TABLESPACE {name}")


@contextmanager
def filled(disk):
    with suppress(OSError), (disk / "filler").open("wb", buffering=0) as file:
        while True:
            file.write(bytes(65536))
    try:
        yield
    finally:
        (disk / "filler").unlink()


def test_a_full_disk_is_named_and_nothing_is_lost(instant, disk, database):
    settings = {"backend": "vllm", "backend_url": instant.url, "database_url": database}
    with ForkedGateway(batch_chunk_rows=50, **settings) as server:
        api, stored = server.http, []

        def add_rows():
            rows = [{"id": uuid.uuid4().hex, "text": os.urandom(300).hex()} for _ in range(20)]
            reply = api.post("/tasks/pile/pool", json={"inputs": rows})
            if reply.is_success:
                stored.extend(row["id"] for row in rows)
            return reply

        calibrate(api, "t", method="wide")
        ok(add_rows())
        instant.http.post("/fault", json={"mode": "slow", "seconds": 0.4})
        inputs = [{"id": number, "text": f"row {number}"} for number in range(600)]
        batch = ok(api.post("/batches", json={"task": "t", "inputs": inputs}), 202)["id"]

        with filled(disk):
            while (reply := add_rows()).is_success:
                pass
            assert "disk is full" in refused(reply, 503, "disk_full")
            assert "disk is full" in refused(api.get("/ready"), 503, "disk_full")
            assert "disk is full" in server.log
            doctor = run_forked(["doctor"], environment(url=server.url), ROOT)
            assert (doctor.returncode, "disk is full" in doctor.stdout) == (1, True)
            start = run_forked(["serve", "--port", "0"], environment(**settings), ROOT)
            assert "disk is full" in start.stderr
            paused = job_when(api, batch, lambda job: job["paused_by"])
            assert paused["paused_by"]["code"] == "disk_full"
            instant.http.post("/fault", json={})
            assert predict(api, "t", ["Where is my parcel?"])["predictions"][0]["label"]

        wait_until(lambda: api.get("/ready").is_success, 20)
        ok(add_rows())
        assert finished(api, batch)["status"] == "succeeded"
        assert [row["id"] for row in results(api, batch)] == list(range(600))
        lines = api.get("/tasks/pile/pool/file").text.splitlines()[1:]
        assert sorted(line.partition(",")[0] for line in lines) == sorted(stored)


def test_a_full_temporary_folder_is_named(instant, disk, sqlite_url, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(disk))
    with ForkedGateway(backend="vllm", backend_url=instant.url, database_url=sqlite_url) as server:
        upload = {"content": "text\nA row\n", "params": {"filename": "a.csv"}}
        with filled(disk):
            reply = server.http.post("/tasks/t/pool", **upload)
            assert "temporary folder" in refused(reply, 503, "disk_full")
        assert ok(server.http.post("/tasks/t/pool", **upload))["added"] == 1
