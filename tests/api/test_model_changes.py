"""A backend that fails, or that comes to serve another model."""

import json
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from service.backends.factory import create_backend
from service.backends.local.backend import LocalBackend
from service.settings import Settings
from tests.backends.replay import answering
from tests.support import (
    MODEL,
    TICKETS,
    add,
    calibrate,
    counter_total,
    job_when,
    ok,
    predict,
    refused,
    serving,
)

ONE_ROW = {"task": "t", "inputs": ["a"]}


@pytest.fixture
def remote(instant, sqlite_url):
    backend = create_backend(Settings(backend="vllm", backend_url=f"{instant.url}/v1"))
    limits = {"max_queued_jobs": 1, "job_retention_hours": 1 / 3600, "worker_timeout_seconds": 2}
    with serving(backend, sqlite_url, model_check_seconds=0, **limits) as client:
        calibrate(client, "t")
        yield client


@pytest.mark.parametrize("change", [{"weights": 1}, {"name": "successor"}])
def test_a_changed_model_is_refused_until_refitted(remote, instant, change):
    instant.http.post("/fault", json=change)
    assert "/tasks/t/examples" in refused(
        remote.post("/predict", json=ONE_ROW), 409, "model_changed"
    )
    refitted = ok(remote.post("/tasks/t/examples", json={}))
    assert refitted["usage"]["prompts"] > refitted["metrics"]["examples"]
    assert predict(remote, "t", ["a"])["version"] == 2
    refused(remote.put("/tasks/t/active", json={"version": 1}), 409, "model_changed")


def test_requests_that_wait_for_a_model_check_share_its_failure(instant, sqlite_url):
    settings = Settings(backend="vllm", backend_url=instant.url, backend_timeout=1)
    with serving(create_backend(settings), sqlite_url) as api:
        calibrate(api, "t")
        before = failed_backend_calls(api)
        instant.http.post("/fault", json={"mode": "slow", "seconds": 2})
        with ThreadPoolExecutor(4) as pool:
            replies = list(pool.map(lambda _: api.post("/predict", json=ONE_ROW), range(4)))
        assert ({reply.status_code for reply in replies}, failed_backend_calls(api) - before) == (
            {504},
            1,
        )


def failed_backend_calls(api):
    return counter_total(api, "linc_backend_errors")


def test_a_token_that_leaves_the_top_20_is_no_changed_model(sqlite_url):
    values = {f"t{index}": -1 - index / 4 for index in range(19)} | {"edge": -6.0}

    def respond(path, _):
        shown = [{"token": token, "logprob": value} for token, value in values.items()]
        choice = {"logprobs": {"content": [shown[0] | {"top_logprobs": shown}]}}
        return 200, json.dumps({"data": [{"id": "m"}], "choices": [choice]})

    with answering(respond) as url:
        backend = create_backend(Settings(backend="openai", backend_url=url))
        with serving(backend, sqlite_url, model_check_seconds=0) as api:
            calibrate(api, "t", [], labels=["t0", "t1", "edge", *"abcdefg"], method="none")
            values["other"] = values.pop("edge") - 0.6
            assert predict(api, "t", ["a"])["version"] == 1
            values |= {"t0": -3.0, "t1": -0.2}
            refused(api.post("/predict", json=ONE_ROW), 409, "model_changed")


def test_demonstrations_stay_when_no_more_would_fit(remote):
    rows = [row | {"text": row["text"] + " Thank you." * 170} for row in TICKETS[:70]]
    made = calibrate(remote, "roomy", rows[:60], max_text_tokens=None, method="none")
    assert made["config"]["shots"] <= 3
    assert [add(remote, "roomy", [row])["usage"]["prompts"] for row in rows[60:]] == [1] * 10


def test_a_written_input_is_used_even_if_no_label_follows(remote):
    options = {"labels": ["a", "b"], "method": "batch", "probing_set": "generate"}
    assert calibrate(remote, "t", [], **options)["method"] == "batch"


def test_a_backend_that_fails_halfway_stores_nothing(remote, instant):
    instant.http.post("/fault", json={"mode": "garbage", "after": 2})
    body = {"task": "t", "examples": TICKETS, "method": "wide"}
    refused(remote.post("/calibrate", json=body), 502, "backend_bad_reply")
    key = {"Idempotency-Key": "k"}
    refused(remote.post("/calibrate", json=body, headers=key), 502, "backend_bad_reply")
    instant.http.post("/fault", json={})
    assert (
        len(ok(remote.get("/tasks/t"))["versions"]) == predict(remote, "t", ["a"])["version"] == 1
    )
    assert ok(remote.post("/calibrate", json=body, headers=key))["version"] == 2


def test_a_calibration_does_not_wait_for_ever_on_bad_replies(remote, instant, monkeypatch):
    monkeypatch.setattr("service.jobs.work.MOST_BAD_REPLIES", 1)
    instant.http.post("/fault", json={"mode": "garbage"})
    body, headers = {"task": "new", "examples": TICKETS[:8]}, {"Prefer": "respond-async"}
    job = ok(remote.post("/calibrate", json=body, headers=headers), 202)["id"]
    assert job_when(remote, job, lambda now: now["error"])["error"]["code"] == "backend_bad_reply"
    ok(remote.delete("/tasks/new"), 204)
    refused(remote.get(f"/jobs/{job}"), 404, "unknown_job")


def test_an_outage_pauses_a_job_which_fills_the_queue_and_later_expires(remote, instant):
    instant.http.post("/fault", json={"mode": "garbage"})
    job = ok(remote.post("/batches", json=ONE_ROW), 202)
    assert job_when(remote, job["id"], lambda now: now["paused_by"])["status"] == "running"
    full = remote.post("/batches", json=ONE_ROW)
    refused(full, 503, "queue_full")
    assert full.headers["Retry-After"]
    instant.http.post("/fault", json={})
    job_when(remote, job["id"], lambda now: now["status"] == "succeeded")
    time.sleep(1)
    refused(remote.get(f"/jobs/{job['id']}"), 404, "unknown_job")


def test_bfloat16_is_no_false_alarm_but_a_missing_embedder_is_a_true_one(
    backend, embedder, sqlite_url
):
    with serving(backend, sqlite_url) as api:
        calibrate(api, "t", TICKETS[:8])
    halved = LocalBackend(MODEL, device="cpu", dtype="bfloat16", cached_prefixes=1)
    with serving(halved, sqlite_url) as api:
        assert predict(api, "t", ["a"])["predictions"][0]["label"]
    with serving(backend, sqlite_url, embedder) as api:
        made = calibrate(api, "t", TICKETS[:40], shots=0, method="wide")
        assert made["metrics"]["calibrated"]["accuracy"] > 0.75
        features = ok(api.get("/tasks/t/versions/2/parameters"))["features"]
        assert sum(feature["kind"] == "embedding" for feature in features) == 384
    with serving(backend, sqlite_url) as api:
        assert "LINC_EMBEDDING_MODEL" in refused(
            api.post("/predict", json=ONE_ROW), 409, "model_changed"
        )
