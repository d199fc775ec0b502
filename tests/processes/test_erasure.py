"""An erased text is nowhere on disk."""

import socket

from testbed.processes import wait_until
from tests.forks import ForkedGateway
from tests.support import TICKETS, calibrate, finished, job_when, ok, predict

MARKER = "Quokka 4471 owes us nothing"
ASYNC = {"Prefer": "respond-async"}


def files_with_marker(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return [path.name for path in files if b"quokka" in path.read_bytes().lower()]


def test_a_text_is_erased_from_every_place_that_held_it(instant, tmp_path, monkeypatch):
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setenv("TMPDIR", str(scratch))
    settings = {"backend": "vllm", "backend_url": instant.url, "backend_attempts": 1}
    settings["database_url"] = f"sqlite:///{tmp_path}/linc.db"
    row, csv = {"id": "m", "text": MARKER, "label": "billing"}, f"text\nhello\n{MARKER}\n"
    with ForkedGateway(**settings) as server, ForkedGateway(**settings) as killed:
        api = server.http
        calibrate(api, "t", [*TICKETS[:12], row | {"id": "copy"}], demonstrations=[row])
        ok(api.post("/tasks/t/pool", json={"inputs": ["hello", MARKER]}))
        query = {"task": "t", "filename": "a.csv", "keep_file": True}
        kept = finished(api, ok(api.post("/batches", params=query, content=csv), 202)["id"])["id"]
        other = ok(api.post("/batches", params=query, content="text\nhello\n"), 202)["id"]
        finished(api, other)

        with socket.create_connection(("127.0.0.1", killed.port)) as upload:
            head = "POST /tasks/t/pool?filename=a.csv HTTP/1.1\r\nHost: localhost\r\n"
            upload.sendall(f"{head}Content-Length: 9000000\r\n\r\n{csv * 100_000}".encode())
            wait_until(lambda: files_with_marker(scratch))
            killed.kill()

        instant.http.post("/fault", json={"mode": "slow", "seconds": 600, "only": "waits"})
        batch = ok(api.post("/batches", json={"task": "t", "inputs": ["waits", MARKER]}), 202)["id"]
        body = {"examples": [row, row | {"id": "w", "text": "waits"}]}
        test = ok(api.post("/tasks/t/evaluate", json=body, headers=ASYNC), 202)["id"]
        job_when(api, batch, lambda job: job["status"] == "running")
        assert len(files_with_marker(tmp_path)) > 1

        ok(api.delete("/tasks/t/examples/m"), 204)
        assert files_with_marker(tmp_path) == []
        assert predict(api, "t", ["hello"])["version"] == 2
        assert finished(api, test)["error"]["code"] == "row_erased"
        assert api.get(f"/jobs/{kept}/file").status_code == 404
        assert api.get(f"/jobs/{other}/file").is_success
