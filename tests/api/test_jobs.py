import csv
import io

import pytest

from tests.support import (
    TICKETS,
    calibrate,
    finished,
    job_when,
    ok,
    probabilities,
    refused,
    results,
)

ASYNC = {"Prefer": "respond-async"}
BODY = {"task": "job", "examples": TICKETS[:8]}


@pytest.fixture(scope="module", autouse=True)
def task(api):
    calibrate(api, "t", TICKETS[:12])


def upload(api, content, kind, **query):
    query = {"task": "t", **query}
    return api.post("/batches", params=query, content=content, headers={"Content-Type": kind})


def test_long_requests_run_as_jobs(api):
    reply = api.post("/calibrate", json=BODY, headers=ASYNC)
    job = finished(api, ok(reply, 202)["id"])
    assert (job["status"], job["done"]) == ("succeeded", job["total"])
    assert job["result"] == ok(api.get(f"/tasks/job/versions/{job['version']}"))
    assert ok(api.get(reply.headers["Location"])) == job
    for path, key in (("examples", "parent"), ("evaluate", "by_label")):
        reply = api.post(
            f"/tasks/job/{path}", json={"examples": TICKETS[8 + len(key) :][:2]}, headers=ASYNC
        )
        assert finished(api, ok(reply, 202)["id"])["result"][key]
    first = ok(api.get("/jobs", params={"limit": 1}))
    second = ok(api.get("/jobs", params={"limit": 1, "cursor": first["next"]}))
    assert [first["items"][0]["kind"], second["items"][0]["kind"]] == ["evaluate", "examples"]


def test_a_failed_job_says_why(api):
    reply = api.post("/calibrate", json=BODY | {"model": "other"}, headers=ASYNC)
    job = finished(api, ok(reply, 202)["id"])
    assert (job["status"], job["error"]["code"]) == ("failed", "unknown_model")
    refused(
        api.post("/calibrate", json=BODY | {"template": "x"}, headers=ASYNC),
        422,
        "invalid_template",
    )


def test_a_retry_with_the_same_key_gets_the_first_result(api):
    key = {"Idempotency-Key": "once"}
    first, second = (ok(api.post("/calibrate", json=BODY, headers=key)) for _ in range(2))
    assert first == second
    refused(
        api.post("/calibrate", json=BODY | {"seed": 1}, headers=key), 422, "idempotency_key_reused"
    )


def test_a_batch_agrees_with_predict_and_resumes(api):
    job = ok(api.post("/batches", json={"task": "t", "inputs": TICKETS[20:30]}), 202)
    assert finished(api, job["id"])["done"] == 10
    rows = results(api, job["id"])
    assert [(row["index"], row["id"]) for row in rows] == [(i, f"r{20 + i}") for i in range(10)]
    for row, expected in zip(rows, probabilities(api, "t", TICKETS[20:30]), strict=True):
        assert row["probabilities"] == pytest.approx(expected, abs=1e-3)
    for after in (2, 3, 9):
        assert results(api, job["id"], after=after) == rows[after + 1 :]


def test_a_bad_line_has_its_own_error(api):
    content = '"plain"\n{oops\n\n{"id": "x\u2028"}\n' + "[" * 5000 + '\n{"text": "fine"}'
    job = finished(api, ok(upload(api, content, "application/x-ndjson"), 202)["id"])
    codes = [row["error"] and row["error"]["code"] for row in results(api, job["id"])]
    assert codes == [None, "unreadable_row", "missing_field", "unreadable_row", None]


def test_csv_in_and_out(api):
    content = '\ufeffExport\r\n\r\nID; Body\r\n=1+1;"two\r\nlines"\r\n007;a;b\r\n'
    job = finished(api, ok(upload(api, content, "text/csv", text_column="body"), 202)["id"])
    reply = api.get(f"/jobs/{job['id']}/results", headers={"Accept": "text/csv"})
    good, ragged = csv.DictReader(io.StringIO(reply.text))
    assert (good["id"], ragged["id"], ragged["label"]) == ("'=1+1", "007", "")
    assert "Line 6" in ragged["error"]
    (expected,) = probabilities(api, "t", ["two\nlines"])
    assert float(good["confidence"]) == pytest.approx(max(expected.values()), abs=1e-3)
    assert "'text'" in refused(upload(api, content, "text/csv"), 422, "missing_column")
    refused(upload(api, "text\n", "text/csv"), 422, "no_rows")
    refused(upload(api, "a", "text/plain"), 415, "unsupported_media_type")


def test_a_batch_keeps_its_version_and_can_be_cancelled(api):
    job = ok(api.post("/batches", json={"task": "t", "inputs": list(range(2000))}), 202)
    calibrate(api, "t", [], labels=["a", "b"])
    done = ok(api.get(f"/jobs/{job['id']}"))["done"]
    job_when(api, job["id"], lambda now: now["done"] > done + 16)
    cancelled = ok(api.delete(f"/jobs/{job['id']}"))
    assert cancelled["status"] == "cancelled"
    assert 0 < len(rows := results(api, job["id"])) <= cancelled["done"] < 2000
    assert not {row["label"] for row in rows} & {"a", "b"}
