"""What the defaults do where a promise would not hold, or a version would do harm."""

import pytest

from testbed.simulated import EVEN, Problem
from tests.promises.problems import DRIFTED, GOOD, MISLABELLED, PERFECT, guarantee, wrongly_labelled
from tests.support import (
    add,
    calibrate,
    evaluate,
    finished,
    ok,
    on_sqlite_only,
    predict,
    refused,
    results,
    stored,
    warning,
    warning_codes,
)

pytestmark = on_sqlite_only

OFF_TOPIC = Problem((0, 0, 0, 0, 0, 0, 0, 0, 1), 6)


def accepted(rows):
    return sum(row["accepted"] for row in rows)


def test_a_request_that_is_unlike_the_examples_gets_no_promise(api, world):
    calibrate(api, "unlike", world.draw(GOOD, 150))
    usual, strays = world.draw(GOOD, 60), world.draw(OFF_TOPIC, 60)
    goals = {"target_precision": 0.9, "positive_label": "label0", "target_recall": 0.8}
    assert predict(api, "unlike", usual, **goals)["guarantee"]["status"] == "met"

    answer = predict(api, "unlike", usual + strays, **goals)
    assert {answer[name]["status"] for name in ("guarantee", "recall_guarantee")} == {
        "unlike_examples"
    }
    assert {(row["accepted"], row["flagged"]) for row in answer["predictions"]} == {(False, True)}
    assert "these very rows" in answer["guarantee"]["advice"]

    few = predict(api, "unlike", usual[:20] + strays[:1] * 100, target_precision=0.9)
    assert accepted(few["predictions"]) > 10


@pytest.mark.parametrize("source", ["inputs", "pool"])
def test_a_sorted_batch_is_judged_once_as_a_whole(api, world, source):
    task = f"sorted-{source}"
    calibrate(api, task, world.draw(GOOD, 150))
    rows = [row["text"] for row in world.draw(GOOD, 120) + world.draw(OFF_TOPIC, 120)]
    body = {"task": task, "target_precision": 0.9, "inputs": rows}
    if source == "pool":
        ok(api.post(f"/tasks/{task}/pool", json={"inputs": body.pop("inputs")}))
        body["pool"] = True
    job = finished(api, ok(api.post("/batches", json=body), 202)["id"])
    assert job["result"]["guarantee"]["status"] == "unlike_examples"
    assert (len(found := results(api, job["id"])), accepted(found)) == (240, 0)


def test_every_prediction_says_whether_it_is_unfamiliar(api, world):
    calibrate(api, "strays", world.draw(GOOD, 100))
    rows = predict(api, "strays", world.draw(GOOD, 20) + world.draw(OFF_TOPIC, 20))["predictions"]
    marked = [row["unfamiliar"] for row in rows]
    assert (sum(marked[:20]) <= 3, sum(marked[20:]) >= 17) == (True, True)


def test_the_other_label_needs_no_example_and_is_not_accepted_on_a_stray(api, world):
    made = calibrate(api, "other", world.draw(PERFECT, 150), other_label="none")
    assert "none" in made["labels"]
    assert "unseen_labels" not in warning_codes(made)
    add(api, "other", rename_labels={"none": "other"})
    usual, strays = (
        predict(api, "other", world.draw(problem, 40), target_precision=0.9)["predictions"]
        for problem in (PERFECT, OFF_TOPIC)
    )
    assert {(row["label"], row["accepted"]) for row in strays} == {("other", False)}
    assert accepted(usual) >= 35
    body = {"other_label": "other", "multi_label": True}
    refused(api.post("/tasks/other/examples", json=body), 422, "not_for_multi_label")


def test_an_unattainable_target_names_the_best_that_is_met(api, world):
    calibrate(api, "best", world.draw(MISLABELLED, 300))
    found = guarantee(api, "best", 0.99)
    best = found["best_target"]
    assert (found["status"], f"{best:.0%}" in found["advice"]) == ("unattainable", True)
    assert guarantee(api, "best", best)["status"] == "met"
    higher = range(round(100 * best) + 1, 99)
    assert "met" not in {guarantee(api, "best", percent / 100)["status"] for percent in higher}


def test_a_handful_of_rows_gives_no_promise_and_no_headline(api, world):
    calibrate(api, "handful", world.draw(Problem((0.5, 0.5), 12), 12), shots=0)
    assert guarantee(api, "handful", 0.7)["status"] == "too_few_examples"
    assert "too few examples to judge" in api.get("/tasks/handful/versions/1/report").text


def test_a_label_is_not_accepted_on_the_strength_of_the_others(api, world):
    rare = world.draw(Problem((0, 0, 1), 12), 160)
    rare[::3] = [row | {"label": "label0"} for row in rare[::3]]
    calibrate(api, "poor", world.draw(Problem((0.5, 0.5), 12), 900) + rare, shots=0, method="wide")
    rows = world.draw(Problem((0, 0, 1), 12), 20) + world.draw(Problem((0.5, 0.5), 12), 20)
    answer = predict(api, "poor", rows, target_precision=0.9)
    assert answer["guarantee"]["unreliable_labels"] == ["label2"]
    assert "unreliable_label" in {row["reason"] for row in answer["predictions"]}
    assert not accepted(row for row in answer["predictions"] if row["label"] == "label2")
    assert accepted(answer["predictions"]) >= 15


def test_a_clearly_worse_version_is_held_back_until_somebody_asks_for_it(api, world):
    calibrate(api, "held", world.draw(GOOD, 80))
    harmful = wrongly_labelled(world.draw(GOOD, 300))
    made = add(api, "held", harmful)
    assert (made["active"], predict(api, "held", [])["version"]) == (False, 1)
    assert "version 1" in warning(made, "held_back")
    ok(api.put("/tasks/held/active", json={"version": 2}))
    assert "held_back" not in warning_codes(ok(api.get("/tasks/held/versions/2")))
    ok(api.put("/tasks/held/active", json={"version": 1}))
    assert add(api, "held", harmful, activate=True)["active"]


def test_a_calibration_is_compared_with_the_live_version_on_its_own_sample(api, world):
    hard = Problem(EVEN, 2.6)
    calibrate(api, "afresh", world.draw(hard, 300))
    made = calibrate(api, "afresh", world.draw(hard, 150), method="none")
    assert (made["active"], made["comparison"]["examples"] > 100) == (False, True)
    assert calibrate(api, "afresh", wrongly_labelled(world.draw(hard, 150)))["active"]


@pytest.mark.parametrize("why", ["erasure", "rename", "refuted"])
def test_some_versions_are_never_held_back(api, world, why):
    calibrate(api, why, rows := world.draw(GOOD, 80), shots=0)
    options = {"rename_labels": {"label0": "label0"}} if why == "rename" else {}
    if why == "erasure":
        ok(api.delete(f"/tasks/{why}/examples/{rows[0]['id']}"), 204)
    if why == "refuted":
        evaluate(api, why, world.draw(DRIFTED, 100))
    assert add(api, why, wrongly_labelled(world.draw(GOOD, 300)), **options)["active"]


def test_a_report_holds_no_text_unless_asked(api, world):
    rows = [row | {"text": f"{row['text']} quokka"} for row in world.draw(MISLABELLED, 80)]
    calibrate(api, "private", rows)
    assert "quokka" not in api.get("/tasks/private/versions/1/report").text
    assert "quokka" in api.get("/tasks/private/versions/1/report?with_text=true").text


def test_a_field_that_is_not_read_is_stored_for_a_later_template(api, world):
    rows = [row | {"subject": f"about {row['id']}"} for row in world.draw(GOOD, 20)]
    assert "'subject'" in warning(calibrate(api, "unread", rows, shots=2), "dropped_columns")
    assert stored(api, "unread")[rows[0]["id"]]["subject"] == rows[0]["subject"]
    made = add(api, "unread", template="Text: {text}\nSubject: {subject}\nLabel: {label}")
    assert "Subject: about r" in made["prompt"]
    assert predict(api, "unread", rows[:1], neighbours=1)["predictions"][0]["neighbours"]


def test_a_tasks_target_changes_only_when_a_person_changes_it(api, world):
    calibrate(api, "aim", world.draw(MISLABELLED, 60))
    assert ok(api.get("/tasks/aim"))["target_precision"] == 0.95
    ok(api.put("/tasks/aim/target", json={"target_precision": 0.88}))
    add(api, "aim")
    copy = ok(api.post("/tasks/aim2/import", content=api.get("/tasks/aim/export").content))
    assert ok(api.get("/tasks/aim"))["target_precision"] == copy["target_precision"] == 0.88
    promises = ok(api.get("/tasks/aim/versions/2/findings"))["promises"]
    assert 0.88 in [each["target_precision"] for each in promises]
    refused(api.put("/tasks/none/target", json={"target_precision": 0.9}), 404, "unknown_task")
