"""Waiting for a job, in both clients and on the command line."""

import asyncio
import json
from http.server import BaseHTTPRequestHandler

import pytest

from linc import AsyncClient, Client, LincError, waiting
from testbed.simulated import EVEN, Problem, World
from tests.support import listening, serving

WORLD = World()
JOB = {
    **dict.fromkeys(("version", "result", "error", "paused_by", "expires_at")),
    **{"id": "j", "kind": "batch", "task": "t", "total": 9, "created_at": "2026-01-01T00:00:00Z"},
}


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    database = f"sqlite:///{tmp_path_factory.mktemp('database')}/linc.db"
    with serving(WORLD, database, api_keys="key") as client:
        yield client


@pytest.fixture(params=[Client, AsyncClient])
def call(request):
    """Calls one method of a new client of that kind."""

    def call(url, method, /, *arguments, **options):
        async def awaited():
            async with AsyncClient(str(url), "key") as client:
                return await getattr(client, method)(*arguments, **options)

        if request.param is AsyncClient:
            return asyncio.run(awaited())
        with Client(str(url), "key") as client:
            return getattr(client, method)(*arguments, **options)

    call.name = request.param.__name__
    return call


def scripted(*steps):
    """A service that answers with these in turn, and then keeps to the last."""
    waiting_steps = list(steps)

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            step = waiting_steps.pop(0) if len(waiting_steps) > 1 else waiting_steps[0]
            if step == "hang up":
                return
            self.send_response(step if isinstance(step, int) else 200)
            self.end_headers()
            if isinstance(step, dict):
                self.wfile.write(json.dumps(JOB | step).encode())

        def log_message(self, *_):
            pass

    return listening(Handler)


def running(done):
    return {"status": "running", "done": done}


def test_an_interrupted_call_is_picked_up_by_its_key(api, call):
    def interrupt(job):
        raise InterruptedError

    rows, seen = WORLD.draw(Problem(EVEN, 3), 20), []
    options = {"idempotency_key": call.name, "method": "none"}
    with pytest.raises(InterruptedError):
        call(api.base_url, "calibrate", call.name, rows, on_progress=interrupt, **options)
    made = call(api.base_url, "calibrate", call.name, rows, on_progress=seen.append, **options)
    assert (made.version, seen[-1].status) == (1, "succeeded")
    assert len(call(api.base_url, "task", call.name).versions) == 1


def test_waiting_outlasts_a_restart(call):
    seen = []
    with scripted(running(3), "hang up", 503, {"status": "succeeded", "done": 9}) as url:
        assert call(url, "wait", "j", on_progress=seen.append).status == "succeeded"
    assert (seen[0].done, seen[-1].done) == (3, 9)


def test_waiting_can_end_at_the_first_rows(call):
    with scripted(running(1), running(4), running(8)) as url:
        assert call(url, "wait", "j", until_done=2).done == 4


@pytest.mark.parametrize(
    ("last", "code"),
    [
        ({"status": "cancelled", "done": 1}, "job_cancelled"),
        ({"status": "failed", "done": 1, "error": {"code": "x", "detail": "", "status": 422}}, "x"),
        (running(1), "still_running"),
        (404, "unexpected_reply"),
    ],
)
def test_waiting_raises_unless_the_job_succeeds(last, code):
    with scripted(running(0), last) as url, Client(url) as client, pytest.raises(LincError) as end:
        client.wait("j", timeout=0.05 if code == "still_running" else None)
    assert end.value.code == code


def test_waiting_gives_up_on_a_service_that_stays_away(monkeypatch):
    monkeypatch.setattr(waiting, "LONGEST_OUTAGE_SECONDS", 0.15)
    with scripted(running(0), "hang up") as url, Client(url) as client:  # noqa: SIM117
        with pytest.raises(LincError, match="No answer"):
            client.wait("j")


def test_the_command_line_follows_anybodys_job(api, linc):
    body = {"task": "other", "examples": WORLD.draw(Problem(EVEN, 3), 20), "method": "none"}
    with Client(str(api.base_url), "key") as client:
        job = client.start_job("/calibrate", json=body)
    assert json.loads(linc(f"job {job.id} --json").stdout)["result"]["version"] == 1
