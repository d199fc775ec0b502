"""Jobs against a host that bills each call: rate limits, and outages half-way."""

import asyncio
import time

import pytest

from service.backends import pacing
from service.backends.factory import create_backend
from service.backends.protocol import Prompts, Wanted, is_bulk_work
from service.errors import BackendUnavailable
from service.settings import Settings
from testbed.limited_server import Bucket, LimitedHost, Window, rows
from tests.backends.test_faults import use
from tests.backends.test_hosts import chat, error, read_rows
from tests.support import finished, job_when, ok, results, serving

ASYNC = {"Prefer": "respond-async"}


class Host(LimitedHost):
    """It gives `fault` to every call after so many `more`."""

    fault, more = None, 0

    def respond(self, path, body):
        if body and self.fault:
            self.more -= 1
            if self.more < 0:
                return self.fault
        return super().respond(path, body)


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    host, database = Host(whole_seconds=False), tmp_path_factory.mktemp("limits") / "linc.db"
    with host.serving() as url:
        backend = create_backend(Settings(backend="openai", backend_url=url, backend_attempts=1))
        with serving(backend, f"sqlite:///{database}", batch_chunk_rows=100) as api:
            yield api, host


def calibration(task):
    return "/calibrate", {"task": task, "examples": rows(100), "method": "wide"}


def batch(task):
    inputs = [row["text"] for row in rows(200, start=100)]
    return "/batches", {"task": task, "inputs": inputs, "target_precision": 0.8}


def submit(api, path, body):
    return ok(api.post(path, json=body, headers=ASYNC), 202)["id"]


@pytest.fixture(scope="module")
def calibration_cost(service):
    api, host = service
    assert finished(api, submit(api, *calibration("t")))["status"] == "succeeded"
    return host.billed


@pytest.fixture
def host(service, calibration_cost):
    _, host = service
    host.billed, host.refused, host.limit, host.fault = 0, 0, None, None
    return host


def test_a_paused_job_pays_for_no_row_twice(service, host, calibration_cost):
    api, _ = service
    for request, cost, fault in (
        (calibration("paused"), calibration_cost, error(402, "Insufficient credits")),
        (batch("t"), 200, error(200, code=502)),
    ):
        host.billed, host.fault, host.more = 0, fault, cost - 30
        job = submit(api, *request)
        paused = job_when(api, job, lambda job: job["paused_by"])
        assert paused["paused_by"]["code"] == "backend_unavailable"
        host.fault = None
        assert finished(api, job)["status"] == "succeeded"
        # Those in flight at the failure are lost, in each of a batch's two chunks.
        assert cost <= host.billed <= cost + 2 * 8 + 3


def test_a_rate_limit_costs_no_call_and_no_attempt(service, host, calibration_cost):
    api, _ = service
    host.limit = Window(60, 0.3)
    assert finished(api, submit(api, *calibration("limited")))["status"] == "succeeded"
    assert host.billed == calibration_cost
    host.billed, host.limit = 0, Bucket(80, 2)
    job = finished(api, submit(api, *batch("t")))
    assert job["result"]["guarantee"]["status"] == "met"  # so it was judged on a sample first
    assert [bool(row["label"]) for row in results(api, job["id"])] == [True] * 200
    assert host.billed <= 1.05 * 200
    assert 0 < host.refused < 100


def test_a_refusal_holds_every_call_and_a_prediction_goes_first(monkeypatch):
    monkeypatch.setattr(pacing, "FIRST_GAP_SECONDS", 0.2)
    calls = []

    def respond(_, body):
        calls.append((body["messages"][-1]["content"], time.monotonic()))
        return (*error(429), ("Retry-After", "0.5")) if len(calls) == 1 else chat()

    async def ask(backend, text):
        is_bulk_work.set(text == "bulk")
        await backend.read("m", Prompts("", [text]), [Wanted(("^yes",))])

    async def action(backend):
        bulk = asyncio.create_task(ask(backend, "bulk"))
        await asyncio.sleep(0.25)
        await asyncio.gather(bulk, ask(backend, "prediction"))

    use("openai", respond, action, backend_attempts=1)
    assert [text for text, _ in calls] == ["bulk", "prediction", "bulk"]
    assert calls[1][1] - calls[0][1] >= 0.49


@pytest.mark.parametrize("retry_after", ["0.05", "3600"])
def test_a_limit_that_does_not_lift_is_an_outage(monkeypatch, retry_after):
    monkeypatch.setattr(pacing, "LONGEST_REFUSAL_SECONDS", 0.2)

    def action(backend):
        is_bulk_work.set(True)
        return read_rows("a")(backend)

    with pytest.raises(BackendUnavailable, match="rate limit"):
        use("openai", lambda *_: (*error(429), ("Retry-After", retry_after)), action)
