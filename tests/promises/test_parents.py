"""A row whose label is unsure can still go to its parent, under a promise of its own."""

import numpy as np
import pytest

from benchmarks.embedded import in_process
from testbed.simulated import EVEN, Problem, World
from tests.support import (
    add,
    calibrate,
    csv_rows,
    evaluate,
    finished,
    ok,
    on_sqlite_only,
    predict,
    refused,
    warning,
)

PARENTS = {"label0": "low", "label1": "low", "label2": "high", "label3": "high"}
SIBLING = {"label0": "label1", "label1": "label0", "label2": "label3", "label3": "label2"}
COUSIN = {"label0": "label2", "label1": "label3", "label2": "label0", "label3": "label1"}


def confusable(world, count, separation=3.5):
    """Three rows in ten have their sibling's label, so no label can be promised."""
    rows = world.draw(Problem(EVEN, separation), count)
    for row in rows:
        if world.random.random() < 0.3:
            row["label"] = SIBLING[row["label"]]
    return rows


def test_the_parents_promise_holds_over_many_tasks():
    world, precisions, shares = World(), [], []
    traffic = confusable(world, 1500, 2.4)
    truth = np.array([PARENTS[row["label"]] for row in traffic])
    with in_process(world) as service:
        for _ in range(20):
            service.calibrate(confusable(world, 200, 2.4), parents=PARENTS, method="wide")
            answers = service.predict(traffic, target_precision=0.95, top_k=1)
            service.delete_task()
            routed = np.array([each["parent_accepted"] for each in answers])
            right = np.array([each["parent"] for each in answers]) == truth
            assert right.mean() < 0.93  # so accepting every row would break it
            shares.append(routed.mean())
            precisions += [right[routed].mean()] if routed.any() else []
    assert sum(precision < 0.95 for precision in precisions) <= 4
    assert np.mean(shares) > 0.25


def test_a_parent_is_the_sum_of_its_labels_and_fresh_rows_can_refute_it(api, world):
    calibrate(api, "nested", confusable(world, 300), parents=PARENTS)
    rows = confusable(world, 200)
    plain = predict(api, "nested", rows[:5])
    assert plain["parent_guarantee"] is None
    for each in plain["predictions"]:
        own = [p for label, p in each["probabilities"].items() if PARENTS[label] == each["parent"]]
        assert each["parent_confidence"] == pytest.approx(sum(own))
        assert each["parent_accepted"] is None

    found = predict(api, "nested", rows, target_precision=0.95)
    assert (found["guarantee"]["status"], found["parent_guarantee"]["status"]) == (
        *("unattainable", "met"),
    )
    routed = [each["parent_accepted"] for each in found["predictions"]]
    assert np.mean(routed) > 0.7
    assert not any(each["accepted"] for each in found["predictions"])

    body = {"task": "nested", "inputs": rows, "target_precision": 0.95}
    job = finished(api, ok(api.post("/batches", json=body), 202)["id"])
    assert job["result"]["parent_guarantee"] == found["parent_guarantee"]
    table = csv_rows(api.get(f"/jobs/{job['id']}/results", params={"format": "csv"}).content)
    assert [row["parent_accepted"] == "true" for row in table] == routed

    vague = [{"text": f"unheard of {number}"} for number in range(100)]
    unlike = predict(api, "nested", vague, target_precision=0.95)
    assert unlike["parent_guarantee"]["status"] == "unlike_examples"

    moved = [row | {"label": COUSIN[row["label"]]} for row in rows[:20]]
    assert evaluate(api, "nested", moved)["serving_parent_guarantee"]["status"] == "refuted"
    after = predict(api, "nested", rows[20:], target_precision=0.95)
    assert not any(each["parent_accepted"] for each in after["predictions"])


@on_sqlite_only
def test_an_audit_refutes_a_parents_promise_where_no_label_is_promised(api, world, monkeypatch):
    monkeypatch.setattr("service.serving.auditing.LIKELIEST_KEPT", 1)  # fewer than a parent has
    calibrate(api, "watched", confusable(world, 300), parents=PARENTS)
    ok(api.put("/tasks/watched/audit", json={"share": 1, "target_precision": 0.95}))
    rows = confusable(world, 40)
    served = predict(api, "watched", rows, target_precision=0.95)["predictions"]
    items = ok(api.post("/tasks/watched/queue", json={"count": 40}))["items"]
    wrong = {row["text"]: COUSIN[row["label"]] for row in rows}
    answers = [{"id": item["id"], "label": wrong[item["fields"]["text"]]} for item in items]
    ok(api.post("/tasks/watched/answers", json={"answers": answers}))

    audit = ok(api.get("/tasks/watched/audit"))
    assert audit["status"] == "refuted"
    assert audit["accepted"] == sum(each["parent_accepted"] for each in served)
    after = predict(api, "watched", rows[:1], target_precision=0.95)
    assert after["parent_guarantee"]["status"] == "refuted"
    assert warning(after, "refuted")


@on_sqlite_only
def test_parents_follow_renames_and_can_be_taken_away(api, world):
    made = calibrate(api, "moving", confusable(world, 60), parents={"label0": "low", "lable1": "x"})
    assert "'lable1'" in warning(made, "parent_of_no_label")
    rows = world.draw(Problem(EVEN, 9.0), 40)
    seen = {each["parent"] for each in predict(api, "moving", rows)["predictions"]}
    assert seen == {"low", "label1", "label2", "label3"}

    add(api, "moving", parents={"label0": "label2", "label1": "low"})
    joined = add(api, "moving", rename_labels={"label1": "label3", "label2": "two"}, activate=False)
    assert joined["config"]["parents"] == {"two": "label2", "label0": "label2"}

    add(api, "moving", parents=PARENTS)
    merged = add(api, "moving", rename_labels={"label0": "label3", "label1": "one"})
    assert merged["config"]["parents"] == {"one": "low", "label2": "high", "label3": "high"}
    several = api.post("/tasks/moving/examples", json={"multi_label": True})
    refused(several, 422, "not_for_multi_label")
    add(api, "moving", parents={})
    assert predict(api, "moving", rows[:1])["predictions"][0]["parent"] is None
