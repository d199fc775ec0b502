"""Real processes that are killed, restarted and cut off."""

import json
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from functools import partial
from http.client import HTTPConnection

import pytest

from testbed.processes import gateway, wait_until
from tests.forks import ForkedGateway
from tests.support import (
    TICKETS,
    calibrate,
    counter_total,
    finished,
    job_when,
    ok,
    predict,
    probabilities,
    results,
)

SLOW = {"mode": "slow", "seconds": 0.25}


def replica(instant, database_url, start=ForkedGateway, **settings):
    quick = {"worker_timeout_seconds": 2, "backend_attempts": 1, "batch_chunk_rows": 100}
    return start(
        backend="vllm", backend_url=instant.url, database_url=database_url, **quick | settings
    )


def start_batch(api, count):
    inputs = [{"id": number, "text": f"row {number}"} for number in range(count)]
    return ok(api.post("/batches", json={"task": "t", "inputs": inputs}), 202)["id"]


def assert_whole(api, job_id, count):
    assert finished(api, job_id)["status"] == "succeeded"
    assert [row["id"] for row in results(api, job_id) if row["label"]] == list(range(count))


def test_jobs_finish_after_kill_9(instant, new_database):
    with replica(instant, new_database()) as server:
        api = server.http
        calibrate(api, "t")
        before = probabilities(api, "t", ["hello"])
        instant.http.post("/fault", json=SLOW)
        batch = start_batch(api, 2500)
        rows = [
            row | {"id": None, "text": f"{row['text']} {n}"} for row in TICKETS for n in range(4)
        ]
        body = {"task": "t", "examples": rows, "method": "wide", "activate": False}
        fit = ok(api.post("/calibrate", json=body, headers={"Prefer": "respond-async"}), 202)["id"]
        for job_id in (batch, fit):
            assert job_when(api, job_id, lambda job: job["done"])["status"] == "running"
        assert ok(api.get(f"/jobs/{batch}"))["status"] == "running"
        server.kill()
        instant.http.post("/fault", json={})
        server.restart()

        assert probabilities(api, "t", ["hello"]) == before
        assert_whole(api, batch, 2500)
        assert finished(api, fit)["result"]["version"] == 2
        assert len(ok(api.get("/tasks/t"))["versions"]) == 2
        assert len(ok(api.get("/tasks/t/examples?version=2"))["items"]) == len(rows)


def test_replicas_migrate_once_share_work_and_outlive_one_another(instant, postgres):
    database = postgres.new_database()
    with ExitStack() as stack:
        servers = [replica(instant, database) for _ in range(3)]
        for server in servers:
            stack.callback(server.kill)
        doomed, first, second = (stack.enter_context(server).http for server in servers)
        calibrate(doomed, "t")
        calibrate(doomed, "t")
        assert [predict(api, "t", [])["version"] for api in (first, second)] == [2, 2]
        ok(doomed.put("/tasks/t/active", json={"version": 1}))
        time.sleep(2)
        assert [predict(api, "t", [])["version"] for api in (first, second)] == [1, 1]

        instant.http.post("/fault", json=SLOW)
        batch = start_batch(doomed, 4000)
        for api in (doomed, first, second):
            wait_until(
                lambda api=api: 'linc_confidence_count{task="t"}' in api.get("/metrics").text
            )
        assert ok(first.get(f"/jobs/{batch}"))["status"] == "running"
        servers[0].kill()
        assert_whole(first, batch, 4000)


def test_outages_under_load_give_clear_errors_and_then_pass(instant, postgres):
    with replica(instant, postgres.new_database(), backend_timeout=1) as server:
        api, body = server.http, {"task": "t", "inputs": ["hello"]}
        calibrate(api, "t")
        expected = ok(api.post("/predict", json=body))["predictions"]

        def answers():
            with ThreadPoolExecutor(8) as pool:
                replies = list(pool.map(lambda _: api.post("/predict", json=body), range(8)))
            assert all(r.json()["predictions"] == expected for r in replies if r.is_success)
            return {(reply.status_code, reply.json().get("code")) for reply in replies}

        def fault(**mode):
            return lambda: instant.http.post("/fault", json=mode)

        for fail, mend, error in [
            (postgres.stop, postgres.start, (503, "database_unavailable")),
            (instant.kill, instant.restart, (503, "backend_unavailable")),
            (fault(mode="slow", seconds=2), fault(), (504, "backend_timeout")),
            (fault(mode="garbage"), fault(), (502, "backend_bad_reply")),
        ]:
            batch = start_batch(api, 1000)
            fail()
            try:
                wait_until(lambda error=error: answers() == {error}, 20)
                assert api.get("/health").is_success
                assert api.get("/ready").status_code == (200 if error[0] == 502 else 503)
            finally:
                mend()
            wait_until(lambda: answers() == {(200, None)}, 20)
            assert_whole(api, batch, 1000)


def test_an_idle_connection_outlasts_the_five_seconds_that_clients_keep_one(instant, sqlite_url):
    with (
        replica(instant, sqlite_url) as server,
        closing(HTTPConnection("127.0.0.1", server.port)) as connection,
    ):
        for pause in (0, 6):
            time.sleep(pause)
            connection.request("GET", "/health")
            reply = connection.getresponse()
            assert (reply.status, reply.will_close) == (200, False)
            reply.read()


def test_the_model_servers_replies_are_freed_as_the_service_goes(instant, sqlite_url):
    """httpx leaves each reply in a cycle, which only the collector frees."""
    with replica(instant, sqlite_url) as server:
        freed = partial(counter_total, server.http, "python_gc_objects_collected")
        calibrate(server.http, "t")
        before = freed()
        for number in range(100):
            predict(server.http, "t", [f"row {number}"])
        assert freed() - before > 100


def test_sigterm_drains_and_logs_hold_no_text_and_no_key(instant, sqlite_url):
    settings = {"api_keys": "hush-key", "worker_timeout_seconds": 600}
    with replica(instant, sqlite_url, gateway, **settings) as server:
        api = server.http
        api.headers.update({"Authorization": "Bearer hush-key", "X-Request-ID": "trace-1"})
        calibrate(api, "t")
        predict(api, "t", ["Numbat"])
        api.delete("/tasks/t/examples/Numbat")
        instant.http.post("/fault", json={"mode": "slow", "seconds": 2})
        batch = start_batch(api, 600)
        with ThreadPoolExecutor(1) as pool:
            in_flight = pool.submit(predict, api, "t", ["Numbat"])
            time.sleep(1)
            server.process.send_signal(signal.SIGTERM)
            assert in_flight.result()["predictions"][0]["label"]
        assert server.process.wait(30) in {0, -signal.SIGTERM}
        lines = [json.loads(line) for line in server.log.splitlines()]
        assert "ERROR" not in {line["levelname"] for line in lines}, server.log
        assert any(
            line.get("route") == "/predict" and line["request_id"] == "trace-1" for line in lines
        )
        assert not any(word in server.log for word in ("Numbat", "hush-key", TICKETS[0]["text"]))

        instant.http.post("/fault", json={})
        with replica(instant, sqlite_url, worker_timeout_seconds=600) as successor:
            assert_whole(successor.http, batch, 600)


@pytest.mark.parametrize(
    ("settings", "named"),
    [
        ({"backend": "vllm"}, "LINC_BACKEND_URL"),
        ({"database_url": "nonsense"}, "LINC_DATABASE_URL"),
    ],
)
def test_a_bad_setting_stops_the_start_in_one_line(settings, named):
    with pytest.raises(RuntimeError, match=rf"\AError: .*{named}.*\n\Z"), gateway(**settings):
        pass
