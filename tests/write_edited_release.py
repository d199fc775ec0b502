"""Writes a release's second pair of databases, which have been lived in.

`python -m tests.write_edited_release tests/fixtures/release-N`, run with that release's code.
"""

import json
import sys
from pathlib import Path

from testbed.processes import gateway
from tests.support import TICKETS, calibrate, job_when, ok
from tests.write_release import write_databases

ASYNC = {"Prefer": "respond-async"}
ROW = {"task": "edited", "inputs": ["hello", TICKETS[50]["text"]]}
LONG = {"task": "edited", "inputs": ["Where is my parcel? " * 100]}


def fill(url, backend, folder, kind):
    settings = {"backend": "vllm", "backend_url": backend.url, "job_retention_hours": 1_000_000}
    with gateway(database_url=url, **settings) as server:
        api, examples = server.http, "/tasks/edited/examples"
        calibrate(api, "edited", TICKETS[:40], method="wide")
        rows = ok(api.get(examples))["items"]
        shown = next(row for row in rows if row["demonstration"])
        relabelled, reworded, erased = [row for row in rows if not row["demonstration"]][:3]
        other = "billing" if relabelled["label"] != "billing" else "account"
        corrections = [
            {"id": relabelled["id"], "text": relabelled["text"], "label": other},
            {"id": reworded["id"], "text": "A wallaby took it.", "label": reworded["label"]},
        ]
        ok(api.post(examples, json={"examples": [*corrections, TICKETS[40]]}))
        ok(api.delete(f"{examples}/{shown['id']}?force=true"), 204)
        ok(api.post(examples, json={}))
        ok(api.delete(f"{examples}/{erased['id']}"), 204)

        calibrate(api, "drifted", TICKETS[:40], method="wide")
        labelled = ok(api.post("/predict", json={"task": "drifted", "inputs": TICKETS[40:]}))
        wrong = [
            row | {"label": min(answer["probabilities"], key=answer["probabilities"].get)}
            for row, answer in zip(TICKETS[40:], labelled["predictions"], strict=True)
        ]
        assert ok(api.post("/tasks/drifted/evaluate", json={"examples": wrong}))["drift"]["drifted"]

        paths = ["/tasks/edited", "/tasks/edited/versions/3", f"{examples}?version=1", examples]
        calls = [("GET", path, None) for path in paths]
        calls += [("POST", "/predict", ROW | {"coverage": 0.8}), ("POST", "/predict", LONG)]
        calls = [[*call, ok(api.request(*call[:2], json=call[2]))] for call in calls]

        backend.http.post("/fault", json={"mode": "garbage"})
        requests = [
            ("/batches", ROW | {"target_precision": 0.5}),
            ("/calibrate", {"task": "queued", "examples": TICKETS[:20]}),
            ("/tasks/edited/evaluate", {"examples": TICKETS[60:70]}),
            (examples, {"examples": TICKETS[70:71], "activate": False}),
        ]
        jobs = [ok(api.post(path, json=body, headers=ASYNC), 202)["id"] for path, body in requests]
        job_when(api, jobs[1], lambda job: job["paused_by"])
    backend.http.post("/fault", json={})
    record = {"calls": calls, "unfinished_jobs": jobs, "reworded": reworded}
    (folder / f"{kind}.json").write_text(json.dumps(record))


if __name__ == "__main__":
    write_databases(Path(sys.argv[1], "edited"), fill)
