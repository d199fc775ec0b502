"""Writes a release's third pair of databases: pools, students, audits, keys and kept files.

`python -m tests.write_pooled_release tests/fixtures/release-N`, run with that release's code.
"""

import gzip
import json
import sys
from pathlib import Path

from testbed.processes import gateway
from tests.support import TICKETS, calibrate, finished, job_when, ok
from tests.write_edited_release import ASYNC
from tests.write_release import write_databases

MASTER = {"Authorization": "Bearer master"}
TEXTS = [row["text"] for row in TICKETS]
ROWS = {"inputs": [TEXTS[0] + " Thanks.", TEXTS[100] + " Help!", "hello"], "target_precision": 0.3}


def settings_for(backend):
    remote = {"backend": "vllm", "backend_url": backend.url, "api_keys": "master"}
    return remote | {"embedding_url": backend.url, "embedding_model": "instant"}


def nested_and_audited(api):
    """Returns the calls that show a task with parents, two labellers, groups and an audit."""
    task, truth = "/tasks/nested", {row["text"]: row["label"] for row in TICKETS}

    def label(labeller, count):
        asked = {"count": count, "purpose": "measure", "labeller": labeller}
        items = ok(api.post(f"{task}/queue", json=asked))["items"]
        answers = [{"id": item["id"], "label": truth[item["fields"]["text"]]} for item in items]
        ok(api.post(f"{task}/answers", json={"answers": answers, "labeller": labeller}))

    rows = [{"text": text, "sent": f"2026-0{1 + n % 2}-01"} for n, text in enumerate(TEXTS)]
    settings = {"parents": {"billing": "money", "account": "money"}, "second_opinions": 0.5}
    ok(api.post(f"{task}/pool", json={"inputs": rows, **settings}))
    groups = finished(api, ok(api.post(f"{task}/discover", headers=ASYNC), 202)["id"])["id"]
    label("first", 50)
    label("second", 10)
    ok(api.post(f"{task}/fit", json={"method": "wide"}))
    ok(api.put(f"{task}/target", json={"target_precision": 0.6}))
    ok(api.put(f"{task}/audit", json={"share": 1, "target_precision": 0.3}))
    ok(api.post("/predict", json={"task": "nested", "inputs": TEXTS[:20]}))
    label("first", 8)
    ok(api.put(f"{task}/audit", json={"share": 0, "target_precision": 0.3}))
    return [
        *(("GET", f"{task}/{rest}", None) for rest in ("audit", "agreement", "versions/1")),
        ("GET", f"/jobs/{groups}", None),
        ("POST", "/predict", ROWS | {"task": "nested"}),
        ("POST", f"{task}/shares", {"by": "sent", "period": "month"}),
    ]


def fill(url, backend, folder, kind):
    with gateway(database_url=url, job_retention_hours=10**6, **settings_for(backend)) as server:
        api, task = server.http, "/tasks/pooled"
        api.headers.update(MASTER)
        rows = [{"id": row["id"], "text": row["text"], "shop": "north"} for row in TICKETS]
        ok(api.post(f"{task}/pool", json={"inputs": rows}))
        items = ok(api.post(f"{task}/queue", json={"count": 50, "purpose": "measure"}))["items"]
        truth = {row["id"]: row["label"] for row in TICKETS}
        answers = [{"id": item["id"], "label": truth[item["id"]]} for item in items[1:]]
        answers.append({"id": items[0]["id"], "skip": True})
        ok(api.post(f"{task}/answers", json={"answers": answers}))
        ok(api.post(f"{task}/fit", json={"method": "wide"}))
        assert ok(api.post(f"{task}/distill", json={"agreement": 0.6}))["student"]["share"]
        fresh = [row | {"text": row["text"] + " Please."} for row in TICKETS[:40]]
        ok(api.post(f"{task}/evaluate", json={"examples": fresh}))
        several = [
            row | {"label": [row["label"], *["short"] * (len(row["text"]) < 45)]} for row in TICKETS
        ]
        calibrate(api, "several", several[:40])
        ok(api.post("/tasks/several/distill", json={"inputs": TEXTS[40:]}))
        key = ok(api.post("/keys", json={"name": "app", "role": "predict", "tasks": ["pooled"]}))
        sheet = {"content": "ref,text\n7,hello\n8,\n", "headers": {"Content-Type": "text/csv"}}
        batch = ok(api.post("/batches?task=pooled&keep_file=true", **sheet), 202)["id"]
        finished(api, batch)

        paths = ["/tasks", "/keys", f"{task}/versions/2", f"{task}/pool?status=labelled"]
        calls = nested_and_audited(api) + [("GET", path, None) for path in paths]
        calls += [
            ("POST", "/predict", ROWS | {"task": name, "answer_with": way})
            for name in ("pooled", "several")
            for way in ("auto", "student", "model")
        ]
        calls += [("POST", f"{task}/shares", {})]
        calls = [[*call, ok(api.request(*call[:2], json=call[2]))] for call in calls]
        (folder / "task.linc.gz").write_bytes(
            gzip.compress(api.get(f"{task}/export").content, mtime=0)
        )
        file = api.get(f"/jobs/{batch}/file").text

        backend.http.post("/fault", json={"mode": "garbage"})
        body = {"inputs": [f"{text} Again." for text in TEXTS[:40]], "activate": False}
        job = ok(api.post("/tasks/several/distill", json=body, headers=ASYNC), 202)["id"]
        job_when(api, job, lambda job: job["paused_by"])
    backend.http.post("/fault", json={})
    record = {"calls": calls, "key": key["key"], "batch": batch, "file": file, "unfinished": job}
    (folder / f"{kind}.json").write_text(json.dumps(record))


if __name__ == "__main__":
    write_databases(Path(sys.argv[1], "pooled"), fill)
