"""What a task keeps, and how it leaves."""

import json
from pathlib import Path

import pytest
from sqlalchemy import text

from service.store.database import connect
from tests.promises.problems import DRIFTED, GOOD, guarantee, wrongly_labelled
from tests.support import (
    add,
    calibrate,
    evaluate,
    everything_stored,
    finished,
    ok,
    predict,
    refused,
    stored,
)


def stored_bytes(url):
    """Of our own tables: the job engine's and the catalogue's would hide any growth."""
    engine = connect(url)
    query = "SELECT sum(pgsize) FROM dbstat"
    if engine.dialect.name == "postgresql":
        query = "SELECT sum(pg_total_relation_size(relid)) FROM pg_stat_user_tables"
    with engine.connect() as connection:
        size = connection.scalar(text(query))
    engine.dispose()
    return size


def test_a_correction_reads_and_stores_little(api, world):
    empty = stored_bytes(api.database_url)
    calibrate(api, "large", world.draw(GOOD, 2000), method="batch")
    first = stored_bytes(api.database_url) - empty
    for row in world.draw(GOOD, 10):
        assert add(api, "large", [row])["usage"]["prompts"] == 1 + 4 * 3  # and its labels' tokens
    assert stored_bytes(api.database_url) - empty < 2 * first
    ok(api.delete("/tasks/large"), 204)


def test_deleting_a_version_frees_what_only_it_had(api, world):
    rows = world.draw(GOOD, 20)
    body = {"task": "free", "examples": [*rows, {"text": "Bilby 31", "label": "label0"}]}
    job = ok(api.post("/calibrate", json=body, headers={"Prefer": "respond-async"}), 202)["id"]
    finished(api, job)
    calibrate(api, "free", rows)
    before = predict(api, "free", rows, target_precision=0.5)
    refused(api.delete("/tasks/free/versions/2"), 409, "version_active")
    ok(api.delete("/tasks/free/versions/1"), 204)
    refused(api.delete("/tasks/free/versions/1"), 404, "unknown_version")
    refused(
        api.post("/predict", json={"task": "free", "inputs": [], "version": 1}),
        404,
        "unknown_version",
    )
    assert "Bilby" not in everything_stored(api.database_url)
    assert ok(api.get(f"/jobs/{job}"))["result"]["deleted"]
    assert predict(api, "free", rows, target_precision=0.5) == before
    assert add(api, "free")["usage"]["prompts"] == 0


@pytest.fixture
def exported(api, world, request):
    task = f"moved-{abs(hash(request.node.name))}"
    first = calibrate(api, task, rows := world.draw(GOOD, 80))
    kept = [row for row in rows if not stored(api, task)[row["id"]]["demonstration"]]
    add(api, task, wrongly_labelled(kept[:1]))
    ok(api.delete(f"/tasks/{task}/examples/{kept[1]['id']}"), 204)
    evaluate(api, task, world.draw(DRIFTED, 60), version=first["version"])
    return task, api.get(f"/tasks/{task}/export").content


def test_an_imported_task_answers_alike_and_goes_on_alike(api, world, exported):
    (task, content), rows = exported, world.draw(GOOD, 30)
    assert ok(api.post("/tasks/copy/import", content=content))["active_version"] == 2
    refused(api.post("/tasks/copy/import", content=content), 409, "task_exists")
    options = {"target_precision": 0.5, "coverage": 0.9, "neighbours": 2}
    for version in (1, 2):
        original = predict(api, task, rows, version=version, **options)
        assert predict(api, "copy", rows, version=version, **options) == original | {"task": "copy"}
    assert stored(api, "copy") == stored(api, task)
    there, here = (add(api, each, rows[:1]) for each in (task, "copy"))
    assert (here["metrics"], here["usage"]) == (there["metrics"], there["usage"])

    ok(api.delete("/tasks/copy"), 204)
    again = ok(api.post("/tasks/copy/import", content=content.replace(b"\n", b"\r\n")))
    assert [(each["version"], each["parent"]) for each in again["versions"]] == [(4, None), (5, 4)]
    assert guarantee(api, "copy", 0.5) == guarantee(api, task, 0.5, version=2)


def test_a_damaged_export_is_refused_whole(api, exported):
    content = exported[1]
    assert all(json.loads(line) for line in content.splitlines())
    for damaged, named in [
        (content[: len(content) // 2], "cut short"),
        (content.replace(b"label1", b"label2", 1), "damaged"),
        (content.replace(b":3}", b":4}", 1), "later release"),
        (Path(__file__).read_bytes(), "not from"),
    ]:
        assert named in refused(
            api.post("/tasks/bad/import", content=damaged), 422, "invalid_export"
        )
    refused(api.get("/tasks/bad"), 404, "unknown_task")
    refused(api.get("/tasks/bad/export"), 404, "unknown_task")
