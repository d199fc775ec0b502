"""Making a student, and who answers which row."""

import csv
import io
import json

import pytest

from testbed.simulated import Problem, World
from tests.students.conftest import CLEAR, distill, share_by_student, unlabelled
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
)

pytestmark = on_sqlite_only


def accuracy(predictions, rows):
    return sum(a["label"] == b["label"] for a, b in zip(predictions, rows, strict=True)) / len(rows)


def test_the_model_sees_only_the_rows_that_the_student_passes_on(api, world, task):
    rows = world.random.permutation(world.draw(CLEAR, 1400)).tolist()  # their numbers show
    made, fresh = distill(api, task, rows[:400]), rows[400:]
    assert (made["version"], made["parent"], made["student"]["rows"]) == (2, 1, 400)
    before = predict(api, task, fresh, version=1)["predictions"]
    assert share_by_student(before) == 0
    assert predict(api, task, fresh, answer_with="model")["predictions"] == before

    world.asked.clear()
    after = predict(api, task, fresh)["predictions"]
    assert share_by_student(after) == pytest.approx(made["student"]["share"], abs=0.05)
    assert share_by_student(after) > 0.7
    assert len(world.asked) == sum(row["answered_by"] == "model" for row in after)
    assert accuracy(after, before) == pytest.approx(made["student"]["agreement"], abs=0.02)
    assert accuracy(after, fresh) > accuracy(before, fresh) - 0.015
    for new, old in zip(after, before, strict=True):
        if new["answered_by"] == "model":
            assert new["probabilities"] == pytest.approx(old["probabilities"])
    counted = f'linc_predictions_total{{answered_by="student",task="{task}"}} '
    assert f"{counted}{round(1000 * share_by_student(after))}.0" in api.get("/metrics").text


def test_a_student_alone_needs_no_model_and_has_figures_of_its_own(api, world, task):
    refused(
        api.post("/predict", json={"task": task, "inputs": ["a"], "answer_with": "student"}),
        409,
        "no_student",
    )
    student, fresh = distill(api, task, world.draw(CLEAR, 60))["student"], world.draw(CLEAR, 300)
    assert student["accuracy_alone"] < student["model_accuracy"]
    world.down = True
    alone = predict(api, task, fresh, answer_with="student")
    assert share_by_student(alone["predictions"]) == 1
    assert alone["calibration"]["accuracy"] == pytest.approx(student["accuracy_alone"])
    body = {"task": task, "inputs": ["a"], "answer_with": "student", "neighbours": 1}
    assert "neighbours" in refused(api.post("/predict", json=body), 422, "invalid_request")

    world.down = False
    evaluate(api, task, fresh)
    shares = {}
    for way in ("student", "auto", "model"):
        answer = predict(api, task, fresh, answer_with=way, target_precision=0.95)
        assert answer["guarantee"]["basis"] == "held_out"
        shares[way] = sum(row["accepted"] for row in answer["predictions"]) / len(fresh)
        assert shares[way] == pytest.approx(answer["guarantee"]["accepted_share"], abs=0.01)
    assert shares["student"] != shares["model"]


def test_a_higher_agreement_passes_on_more(api, world, task):
    rows = world.draw(CLEAR, 400)
    lax, strict = (distill(api, task, rows, agreement=each)["student"] for each in (0.9, 0.99))
    assert lax["share"] > strict["share"] > 0
    assert strict["agreement"] > 0.99


def test_unlike_text_goes_to_the_model_even_where_one_label_is_the_rule(api, world):
    skewed = Problem((0.97, 0.03), 4.0)
    calibrate(api, "skewed", world.draw(skewed, 150))
    assert distill(api, "skewed", world.draw(skewed, 300))["student"]["share"] > 0.8
    strays = ["Wie spät ist es?", "猫が好きです", "Rain is likely in the north.", "?", ""]
    assert share_by_student(predict(api, "skewed", strays)["predictions"]) == 0
    alone = predict(api, "skewed", strays, answer_with="student", target_precision=0.9)
    assert {row["reason"] for row in alone["predictions"]} == {"unfamiliar_text"}


def test_where_a_student_cannot_help_it_says_so_and_nothing_is_lost(api, world):
    first = calibrate(api, "mute", World.draw(world, CLEAR, 80))  # the texts say nothing
    made, fresh = distill(api, "mute", World.draw(world, CLEAR, 200)), World.draw(world, CLEAR, 50)
    assert "embedder" in warning(made, "student_cannot_help")
    assert (made["student"]["share"], made["metrics"]) == (0, first["metrics"])
    now, then = (predict(api, "mute", fresh, version=each)["predictions"] for each in (2, 1))
    assert now == then
    assert not predict(api, "mute", [], target_precision=0.8)["warnings"]
    alone = predict(api, "mute", fresh, target_precision=0.8, answer_with="student")
    assert not any(row["accepted"] for row in alone["predictions"])


def test_the_model_is_asked_where_the_student_would_cost_the_promise(api, world):
    def half_telling(count):
        rows = world.draw(CLEAR, count // 2) + World.draw(world, CLEAR, count // 2)
        return [row | {"text": f"{row['text']} and so on"} for row in rows]

    calibrate(api, "costly", half_telling(200))
    distill(api, "costly", half_telling(200), agreement=0.4)
    fresh = half_telling(40)
    assert share_by_student(predict(api, "costly", fresh)["predictions"]) > 0.5
    auto, model = (
        predict(api, "costly", fresh, target_precision=0.95, answer_with=way)
        for way in ("auto", "model")
    )
    assert (auto["predictions"], auto["guarantee"]) == (model["predictions"], model["guarantee"])
    assert "The model answers every row" in warning(auto, "promise_needs_model")


def test_neighbours_change_no_answer(api, world, task):
    distill(api, task, world.draw(CLEAR, 200))
    fresh = world.draw(CLEAR, 40)
    plain, shown = (predict(api, task, fresh, neighbours=n)["predictions"] for n in (0, 2))
    assert 0 < share_by_student(shown) < 1
    assert [row | {"neighbours": None} for row in shown] == plain
    before = predict(api, task, fresh, neighbours=2, version=1)["predictions"]
    assert [[near["id"] for near in row["neighbours"]] for row in shown] == [
        [near["id"] for near in row["neighbours"]] for row in before
    ]


def test_a_job_makes_it_and_a_batch_uses_it(api, world, task):
    body, headers = {"inputs": unlabelled(world.draw(CLEAR, 200))}, {"Prefer": "respond-async"}
    job = ok(api.post(f"/tasks/{task}/distill", json=body, headers=headers), 202)
    job = finished(api, job["id"])
    assert (job["kind"], job["result"]["student"]["rows"], job["done"]) == ("distill", 200, 200)

    inputs = [*unlabelled(world.draw(CLEAR, 60)), {"no": "text"}, "row 3"]
    for way in ("auto", "student"):
        options = {"task": task, "inputs": inputs, "answer_with": way, "target_precision": 0.8}
        batch = finished(api, ok(api.post("/batches", json=options), 202)["id"])
        direct = ok(api.post("/predict", json=options))["predictions"]
        for name in ("id", "label", "answered_by", "accepted", "error"):
            assert [row[name] for row in results(api, batch["id"])] == [row[name] for row in direct]
    for after in (-1, 40, 61):
        blocks = results(api, batch["id"], format="blocks", after=after)
        labels = [label for block in blocks for label in block["fields"]["label"]]
        assert labels == [row["label"] for row in direct[after + 1 :]]
    sheet = csv.DictReader(io.StringIO(api.get(f"/jobs/{batch['id']}/results?format=csv").text))
    assert [row["answered_by"] for row in sheet] == [*["student"] * 60, "", "student"]


def test_a_chunk_holds_a_bounded_number_of_probabilities(api, world, task, monkeypatch):
    monkeypatch.setattr("service.jobs.submit.MOST_CHUNK_PROBABILITIES", 4 * 30)
    distill(api, task, rows := world.draw(CLEAR, 70))
    options = {"task": task, "inputs": unlabelled(rows), "answer_with": "student"}
    batch = finished(api, ok(api.post("/batches", json=options), 202)["id"])
    blocks = api.get(f"/jobs/{batch['id']}/results?format=blocks").text.splitlines()
    assert [json.loads(block)["count"] for block in blocks] == [30, 30, 10]


def test_rows_that_will_not_do_are_refused_by_cause(api, world, task):
    def refusal(body, code, **headers):
        return refused(api.post(f"/tasks/{task}/distill", json=body, headers=headers), 422, code)

    assert "no pool" in refusal({}, "no_rows")
    assert "there are 1" in refusal({"inputs": ["same", "Same "] * 50}, "too_few_rows")
    rows = [*unlabelled(world.draw(CLEAR, 50)), {"body": "b"}]
    assert "inputs[50]" in refusal({"inputs": rows}, "missing_field", Prefer="respond-async")
    assert "agreement" in refusal({"agreement": 95}, "invalid_request")
    refused(api.post("/tasks/nobody/distill", json={}), 404, "unknown_task")
    assert len(ok(api.get(f"/tasks/{task}"))["versions"]) == 1


def test_several_labels_a_row(api, world):
    def drawn(count):
        lists = {"label0": [], "label1": ["label1"], "label2": ["label2"]}
        both = ["label1", "label2"]
        return [row | {"label": lists.get(row["label"], both)} for row in world.draw(CLEAR, count)]

    calibrate(api, "several", drawn(120), multi_label=True)
    made, fresh = distill(api, "several", drawn(400)), drawn(1000)
    found = predict(api, "several", fresh)["predictions"]
    right = [sorted(a["labels"]) == b["label"] for a, b in zip(found, fresh, strict=True)]
    assert share_by_student(found) > 0.3
    assert sum(right) / 1000 > made["student"]["model_accuracy"] - 0.06
    assert sum(row["confidence"] for row in found) / 1000 == pytest.approx(
        sum(right) / 1000, abs=0.06
    )


def test_a_task_with_no_examples_gets_a_student_and_no_promise(api, world):
    calibrate(api, "bare", [], labels=[f"label{index}" for index in range(4)])
    made = distill(api, "bare", world.draw(CLEAR, 200))
    assert (made["metrics"], made["student"]["accuracy_alone"]) == (None, None)
    answer = predict(api, "bare", world.draw(CLEAR, 50), target_precision=0.9)
    assert share_by_student(answer["predictions"]) > 0.3
    assert not any(row["accepted"] for row in answer["predictions"])


def test_shares_are_counted_with_the_student(api, world, task):
    rows = world.draw(CLEAR, 1500)
    ok(api.post(f"/tasks/{task}/pool", json={"inputs": unlabelled(rows)}))
    truth = {row["id"]: row["label"] for row in rows}
    items = ok(api.post(f"/tasks/{task}/queue", json={"count": 80, "purpose": "measure"}))["items"]
    answers = [{"id": item["id"], "label": truth[item["id"]]} for item in items]
    ok(api.post(f"/tasks/{task}/answers", json={"answers": answers}))
    ok(api.post(f"/tasks/{task}/fit", json={}))
    distill(api, task, world.draw(CLEAR, 400))
    ok(api.post(f"/tasks/{task}/queue", json={"count": 1, "wait": True}))  # its learner reads too

    world.asked.clear()
    found = ok(api.post(f"/tasks/{task}/shares"))
    assert 0 < len(world.asked) < 400
    for each in found["shares"]:
        low, high = each["interval"]
        assert low <= [*truth.values()].count(each["label"]) / len(truth) <= high < low + 0.17
