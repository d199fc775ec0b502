import numpy as np
import pytest

from testbed.simulated import Problem
from tests.support import (
    calibrate,
    evaluate,
    finished,
    ok,
    on_sqlite_only,
    predict,
    refused,
    results,
    warning,
    warning_codes,
)

pytestmark = on_sqlite_only


RARE = Problem((0.92, 0.08), 1.8)
FIND = {"positive_label": "label1", "target_recall": 0.9}


@pytest.fixture(scope="module")
def made(api, module_world):
    module_world.random = np.random.default_rng(1)
    return calibrate(api, "rare", module_world.draw(RARE, 800))


def test_a_high_accuracy_comes_with_what_it_hides(api, made):
    metrics = made["metrics"]
    common, rare = metrics["by_label"]
    assert metrics["majority_accuracy"] == pytest.approx(
        common["examples"] / metrics["examples"], abs=0.01
    )
    assert f"of {rare['examples']} rows of 'label1'" in warning(made, "rare_label_missed")
    assert made["verdict"]["tone"] != "good"
    answer = predict(api, "rare", [], target_precision=0.9, coverage=0.9)
    assert {"precision_by_majority", "coverage_by_majority"} <= warning_codes(answer)
    (recall,) = api.get("/tasks/rare/versions/1/findings").json()["recalls"]
    assert recall["label"] == "label1"


def test_flagged_rows_hold_the_rare_ones(api, world, made):
    rows = world.draw(RARE, 4000)
    answer = predict(api, "rare", [*rows, {"id": "empty"}], **FIND)
    *scored, unscored = answer["predictions"]
    flagged, rare = np.array(
        [[a["flagged"], row["label"] == "label1"] for a, row in zip(scored, rows, strict=True)]
    ).T
    promise = answer["recall_guarantee"]
    assert (promise["status"], promise["min_examples"]) == ("met", 22)
    assert flagged[rare].mean() >= 0.9
    assert flagged.mean() == pytest.approx(promise["flagged_share"], abs=0.05)
    assert flagged.mean() < 0.6
    assert (unscored["error"]["code"], unscored["flagged"]) == ("missing_field", True)

    job = ok(api.post("/batches", json={"task": "rare", "inputs": rows[:40], **FIND}), 202)["id"]
    assert finished(api, job)["result"]["recall_guarantee"] == promise
    assert [row["flagged"] for row in results(api, job)] == flagged[:40].tolist()


def test_with_too_few_rare_rows_everything_is_flagged(api, world):
    rows = world.draw(Problem((1, 0), 3), 60) + world.draw(Problem((0, 1), 3), 12)
    calibrate(api, "few", rows, shots=0)
    answer = predict(api, "few", rows, **FIND)
    assert all(row["flagged"] for row in answer["predictions"])
    promise = answer["recall_guarantee"]
    assert [promise[key] for key in ("status", "more_examples", "flagged_share")] == [
        "too_few_examples",
        10,
        1,
    ]
    found = evaluate(api, "few", world.draw(Problem((0.5, 0.5), 3), 80), **FIND)
    assert (found["recall_guarantee"]["status"], found["recall_guarantee"]["basis"]) == (
        "met",
        "held_out",
    )
    assert predict(api, "few", [], **FIND)["recall_guarantee"] == found["serving_recall_guarantee"]


def test_a_precision_promise_for_one_label_accepts_only_its_rows(api, world, made):
    rows = world.draw(RARE, 4000)
    answers = predict(api, "rare", rows, positive_label="label1", target_precision=0.5)[
        "predictions"
    ]
    accepted = [row["label"] for row, a in zip(rows, answers, strict=True) if a["accepted"]]
    assert accepted.count("label1") / len(accepted) >= 0.5
    assert {a["label"] for a in answers if a["accepted"]} == {"label1"}
    assert {a["label"] for a in answers if a["reason"] == "other_label"} == {"label0"}


@pytest.mark.parametrize(
    ("options", "code"),
    [
        ({"target_recall": 0.9}, "positive_label_needed"),
        ({"positive_label": "label1"}, "target_needed"),
        (FIND | {"positive_label": "nope"}, "unknown_label"),
    ],
)
def test_half_a_request_is_refused(api, made, options, code):
    for path in ("/predict", "/batches"):
        refused(api.post(path, json={"task": "rare", "inputs": ["a"], **options}), 422, code)
