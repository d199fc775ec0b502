"""Scoped keys: what each role opens, and every way round that."""

import re
import time
from contextlib import contextmanager

import httpx
import pytest
from sqlalchemy import Engine, event

from service.api import rights
from service.api.keyring import FRESH_SECONDS
from service.backends.factory import create_backend
from service.settings import Settings
from service.store.database import connect
from service.store.keys import KeyStore
from tests.support import (
    TICKETS,
    calibrate,
    everything_stored,
    finished,
    ok,
    predict,
    refused,
    serving,
)

ROLES = ("predict", "label", "manage")
ASYNC = {"Prefer": "respond-async"}

# Written apart from the service's own table, so that widening a right takes a change to both.
FOR_EVERY_ROLE = {
    "GET /health",
    "GET /ready",
    "GET /tasks",
    "GET /tasks/{task}",
    "GET /tasks/{task}/versions/{n}/labels",
    "GET /jobs",
    "GET /jobs/{id}",
    "DELETE /jobs/{id}",
    "GET /jobs/{id}/results",
    "GET /jobs/{id}/file",
    "DELETE /jobs/{id}/file",
    "GET /me",
}
FOR_PREDICT = {
    "POST /predict",
    "POST /batches",
    "POST /files/preview",
    "POST /v1/systemone",
    "POST /v1/decisions",
    "GET /v1/models",
}
FOR_LABEL = {
    "GET /tasks/{task}/pool",
    "POST /tasks/{task}/queue",
    "POST /tasks/{task}/answers",
    "DELETE /tasks/{task}/answers/{id}",
    "GET /tasks/{task}/progress",
    "GET /tasks/{task}/audit",
}
FOR_NO_ROLE = {"GET /keys", "POST /keys", "DELETE /keys/{id}", "GET /metrics"}


@pytest.fixture(scope="module")
def api(instant_process, new_database):
    backend = create_backend(Settings(backend="vllm", backend_url=instant_process.url))
    with serving(backend, new_database(), api_keys="root") as client:
        client.headers["Authorization"] = "Bearer root"
        for task in ("ours", "also", "theirs"):
            calibrate(client, task, shots=4)
        yield client


@pytest.fixture
def holder(api):
    """Makes a key, and a client that sends it."""
    clients = []

    def make(role, *tasks):
        body = {"name": f"a {role} key", "role": role, "tasks": tasks or ["ours"]}
        made = ok(api.post("/keys", json=body))
        headers = {"Authorization": f"Bearer {made['key']}"}
        clients.append(client := httpx.Client(base_url=api.base_url, headers=headers, timeout=60))
        client.made = made
        return client

    yield make
    for client in clients:
        client.close()


def routes(api):
    paths = ok(api.get("/openapi.json"))["paths"]
    return {f"{verb.upper()} {path}": spec for path in paths for verb, spec in paths[path].items()}


def call(client, route, spec, task):
    """With the documented example as its body."""
    method, path = route.split()
    content = spec.get("requestBody", {}).get("content", {}).get("application/json")
    body = content and (content.get("example") or content["schema"].get("examples", [{}])[0])
    body = body and {name: task if value == "reviews" else value for name, value in body.items()}
    return client.request(method, re.sub(r"{\w+}", "1", path.replace("{task}", task)), json=body)


def batch(client, task="ours", **headers):
    body = {"task": task, "inputs": ["hello"]}
    return ok(client.post("/batches", json=body, headers=headers), 202)["id"]


@pytest.mark.parametrize("role", ROLES)
def test_every_route_with_every_role(api, holder, role):
    every, client = routes(api), holder(role, "walked")
    expected = {
        "predict": FOR_EVERY_ROLE | FOR_PREDICT,
        "label": FOR_EVERY_ROLE | FOR_LABEL,
        "manage": every.keys() - FOR_NO_ROLE,
    }[role]
    calibrate(api, "walked")
    statuses = {
        route: call(client, route, spec, "walked").status_code for route, spec in every.items()
    }
    assert {route for route, status in statuses.items() if status not in {401, 403}} == expected
    assert max(statuses.values()) < 500
    assert rights.ROUTES.keys() <= every.keys()


@pytest.mark.parametrize("role", ROLES)
def test_no_route_tells_anothers_task_from_none(api, holder, role):
    client, before, tried = holder(role), ok(api.get("/tasks/theirs")), 0
    for route, spec in routes(api).items():
        if "{task}" in route or "'reviews'" in str(spec.get("requestBody")):
            real, unreal = (call(client, route, spec, task) for task in ("theirs", "absent"))
            assert real.status_code in ({404} if "{task}" in route else {403, 404}), route
            assert real.text.replace("theirs", "absent") == unreal.text, route
            tried += 1
    assert tried >= 18
    assert ok(api.get("/tasks/theirs")) == before
    refused(api.get("/tasks/absent"), 404, "unknown_task")


def test_a_route_that_nobody_named_is_closed(api, holder, monkeypatch):
    monkeypatch.delitem(rights.ROUTES, "GET /tasks/{task}")
    assert "LINC_API_KEYS" in refused(holder("manage").get("/tasks/ours"), 403, "forbidden")
    ok(api.get("/tasks/ours"))


@pytest.mark.parametrize(
    ("query", "content", "kind"),
    [
        ("task=theirs", "text\nhello", "text/csv"),
        ("task=ours&task=theirs", "text\nhello", "text/csv"),
        ("task=theirs", '{"inputs": ["a"]}', "application/json"),
        ("task=ours", '{"task": "theirs", "inputs": ["a"]}', "application/json"),
        ("", '{"task": "ours", "t\\u0061sk": "theirs", "inputs": ["a"]}', "application/json"),
    ],
)
def test_a_batch_names_anothers_task_in_vain(holder, query, content, kind):
    reply = holder("predict").post(
        f"/batches?{query}", content=content, headers={"Content-Type": kind}
    )
    refused(reply, 404, "unknown_task")


def test_a_predict_key_reads_no_example(api, holder):
    client, body = holder("predict"), {"task": "ours", "inputs": ["hello"]}
    for option in ({"neighbours": 1}, {"neighbours": "1"}, {"neighbours": True}, {"pool": True}):
        for path in ("/predict", "/batches"):
            refused(client.post(path, json=body | option), 403, "forbidden")
    refused(client.post("/batches?pool=true", json=body), 403, "forbidden")
    assert predict(holder("manage"), **body, neighbours=1)["predictions"][0]["neighbours"]

    job = batch(client)
    seen = [
        predict(client, **body, neighbours=0, target_precision=0.9, coverage=0.9),
        finished(client, job),
        client.get(f"/jobs/{job}/results").text,
        *(call(client, route, spec, "ours").text for route, spec in routes(api).items()),
    ]
    assert TICKETS[0]["label"] in ok(client.get("/tasks/ours/versions/1/labels"))["items"]
    assert not [row for row in TICKETS[:16] if row["text"][:25] in str(seen)]


def test_lists_hold_only_the_keys_tasks(holder):
    client = holder("label", "ours", "also", "not-yet")
    first = ok(client.get("/tasks?limit=1"))
    second = ok(client.get(f"/tasks?limit=1&cursor={first['next']}"))
    assert [task["task"] for task in first["items"] + second["items"]] == ["also", "ours"]
    assert second["next"] is None


def test_jobs_are_their_submitters_and_their_tasks_managers(api, holder):
    one, other, manager = holder("predict"), holder("predict"), holder("manage")
    fit = {"task": "ours", "examples": TICKETS[:8], "activate": False}
    own, foreign = batch(one), batch(api, "theirs")
    hidden = [batch(other), ok(manager.post("/calibrate", json=fit, headers=ASYNC), 202)["id"]]

    def listed(client):
        return {job["id"] for job in ok(client.get("/jobs"))["items"]}

    assert listed(one) == {own}
    assert {own, *hidden, foreign} - listed(manager) == {foreign}
    for client, job in [*((one, job) for job in (*hidden, foreign)), (manager, foreign)]:
        for method, rest in (
            ("GET", ""),
            ("GET", "/results"),
            ("DELETE", ""),
            ("GET", "/file"),
            ("DELETE", "/file"),
        ):
            real, unreal = (client.request(method, f"/jobs/{id}{rest}") for id in (job, "absent"))
            assert refused(real, 404, "unknown_job").replace(job, "absent") in unreal.text
    assert {finished(api, job)["status"] for job in (own, *hidden, foreign)} == {"succeeded"}
    assert manager.get(f"/jobs/{own}/results").text == one.get(f"/jobs/{own}/results").text


def test_idempotency_keys_are_not_shared(api, holder):
    same = {"Idempotency-Key": "k" * 255}
    senders = [api, holder("predict"), holder("predict")]
    jobs = [batch(client, **same) for client in senders]
    assert len({*jobs, batch(holder("manage", "theirs"), "theirs", **same)}) == 4
    assert [batch(client, **same) for client in senders] == jobs


def test_a_key_is_shown_once_and_stops_when_revoked(api, holder):
    client = holder("predict", "ours", "ours")
    shown = dict(client.made)
    secret, listed, cursor = shown.pop("key"), [], "0"
    while cursor:
        page = ok(api.get("/keys", params={"limit": 3, "cursor": cursor}))
        listed, cursor = listed + page["items"], page["next"]
    assert listed.count(shown) == 1
    assert shown["tasks"] == ["ours"]
    predict(client, "ours", ["hello"])
    assert secret[-32:] not in everything_stored(api.database_url)

    ok(api.delete(f"/keys/{shown['id']}"), 204)
    refused(client.get("/tasks"), 401, "unauthorized")
    refused(api.delete(f"/keys/{shown['id']}"), 404, "unknown_key")


@pytest.mark.parametrize("change", [{"role": "admin"}, {"tasks": []}, {"tasks": ["*"]}])
def test_a_key_needs_a_role_and_a_task(api, change):
    body = {"name": "n", "role": "predict", "tasks": ["ours"]} | change
    assert next(iter(change)) in refused(api.post("/keys", json=body), 422, "invalid_request")


@contextmanager
def queries_of_keys():
    seen = []

    def note(connection, cursor, statement, *_):
        if re.search(r'FROM "?keys', statement):
            seen.append(statement)

    event.listen(Engine, "before_cursor_execute", note)
    try:
        yield seen
    finally:
        event.remove(Engine, "before_cursor_execute", note)


def test_a_replica_notices_anothers_revocation_without_a_query_each_time(api, holder, monkeypatch):
    client = holder("predict")
    with monkeypatch.context() as patched, queries_of_keys() as seen:
        patched.setattr("service.api.keyring.FRESH_SECONDS", 600)
        for _ in range(10):
            predict(client, "ours", ["hello"])
    assert len(seen) == 1

    elsewhere = connect(api.database_url)
    KeyStore(elsewhere).delete(client.made["id"])
    elsewhere.dispose()
    time.sleep(FRESH_SECONDS)
    refused(client.get("/tasks"), 401, "unauthorized")


def test_an_empty_idempotency_key_is_none(api):
    assert len({batch(api, **{"Idempotency-Key": ""}) for _ in range(2)}) == 2


def test_a_label_key_signs_its_answers_and_undoes_only_its_own(api, holder):
    ok(api.post("/tasks/shared/pool", json={"inputs": [{"id": "a", "text": "hello"}]}))
    first, second = holder("label", "shared"), holder("label", "shared")
    ok(first.post("/tasks/shared/answers", json={"answers": [{"id": "a", "label": "billing"}]}))
    refused(second.delete("/tasks/shared/answers/a"), 403, "forbidden")
    (row,) = ok(api.get("/tasks/shared/pool"))["items"]
    assert (row["label"], row["labeller"]) == ("billing", "a label key")
    ok(first.delete("/tasks/shared/answers/a"), 204)
    ok(api.delete("/tasks/shared"), 204)


def test_a_label_key_neither_reads_nor_searches_the_other_columns(api, holder):
    ok(api.post("/tasks/wide/pool", json={"inputs": [{"text": "hello", "email": "a@b.test"}]}))
    labeller = holder("label", "wide")
    assert "a@b.test" not in labeller.get("/tasks/wide/pool").text
    for client, count in ((labeller, 0), (api, 1)):
        assert len(ok(client.get("/tasks/wide/pool?q=b.test"))["items"]) == count
    ok(api.delete("/tasks/wide"), 204)
