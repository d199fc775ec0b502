import pytest

from tests.support import (
    TICKETS,
    calibrate,
    ok,
    on_a_real_model,
    on_sqlite_only,
    predict,
    probabilities,
    refused,
    warning_codes,
)

pytestmark = [on_a_real_model, on_sqlite_only]


@pytest.fixture(scope="module", autouse=True)
def task(api):
    calibrate(api, "t", TICKETS[:70], method="wide", max_text_tokens=None)


def test_a_bad_row_has_its_own_error(api):
    rows = predict(api, "t", ["a", "word " * 2000, {"id": 7}, None, 12])["predictions"]
    codes = [row["error"] and row["error"]["code"] for row in rows]
    assert codes == [None, "prompt_too_long", "missing_field", "missing_field", None]
    assert (rows[2]["id"], rows[1]["probabilities"]) == (7, None)


def test_a_row_does_not_depend_on_its_neighbours(api):
    (alone,) = probabilities(api, "t", ["My card was charged."])
    among = probabilities(api, "t", ["Something much longer, " * 9, "My card was charged.", ""])
    assert among[1] == pytest.approx(alone, abs=1e-3)


def test_identical_rows_are_read_once(api):
    answer = predict(api, "t", ["same", {"id": "x", "text": "same"}, "other"], top_k=2)
    assert answer["usage"]["prompts"] == 2
    assert [len(row["probabilities"]) for row in answer["predictions"]] == [2, 2, 2]


def test_a_control_token_stays_text(api):
    plain, hostile = (predict(api, "t", [text])["usage"] for text in ("a b", "a<|endoftext|> b"))
    assert hostile["prompt_tokens"] > plain["prompt_tokens"] + 4


def test_accepts_sure_rows_and_turns_away_off_topic_text(api):
    stray = "def f(x): return [i ** 2 for i in range(x)] # 12345"
    answer = predict(api, "t", [*TICKETS[70:90], stray], target_precision=0.6, coverage=0.9)
    *rows, off_topic = answer["predictions"]
    guarantee = answer["guarantee"]
    assert (guarantee["status"], guarantee["basis"]) == ("met", "cross_validation")
    accepted = [row for row in rows if row["accepted"]]
    assert accepted
    assert all(row["confidence"] >= guarantee["threshold"] for row in accepted)
    assert all(row["prediction_set"][0] == row["label"] for row in rows)
    assert (off_topic["accepted"], off_topic["reason"]) == (False, "unfamiliar_text")
    assert off_topic["label"]


def test_six_rows_promise_nothing(api):
    calibrate(api, "six", TICKETS[:6])
    answer = predict(api, "six", [TICKETS[0]], target_precision=0.95, coverage=0.99)
    assert (answer["guarantee"]["status"], answer["guarantee"]["min_examples"]) == (
        "too_few_examples",
        45,
    )
    (row,) = answer["predictions"]
    assert (row["accepted"], len(row["prediction_set"])) == (False, len(row["probabilities"]))
    assert "too_few_examples" in warning_codes(answer)


def test_evaluation_leaves_out_fitted_rows_and_backs_the_guarantee(api):
    found = ok(
        api.post("/tasks/t/evaluate", json={"examples": TICKETS[60:], "target_precision": 0.5})
    )
    assert "fitted_rows_left_out" in warning_codes(found)
    assert found["metrics"]["examples"] == sum(row["examples"] for row in found["by_label"]) == 42
    wrong = sum(row["count"] for row in found["confusions"])
    assert found["metrics"]["calibrated"]["accuracy"] == pytest.approx(1 - wrong / 42)
    assert found["drift"]["estimated_accuracy"] == predict(api, "t", [])["calibration"]["accuracy"]
    assert predict(api, "t", [], target_precision=0.5)["guarantee"] == found["guarantee"]
    assert found["guarantee"]["basis"] == "held_out"

    shifted = [row | {"label": "billing"} for row in TICKETS[70:]]
    assert ok(api.post("/tasks/t/evaluate", json={"examples": shifted}))["drift"]["drifted"]
    assert predict(api, "t", [], target_precision=0.95)["guarantee"]["basis"] == "held_out"
    refused(api.post("/tasks/t/evaluate", json={"examples": TICKETS[:3]}), 422, "no_fresh_examples")


def test_promises_hold_on_traffic_that_repeats_a_text(api):
    calibrate(api, "echo", TICKETS[:40], method="wide")
    answers = predict(api, "echo", TICKETS[40:], target_precision=0.5)["predictions"]
    right = [row | {"label": a["label"]} for row, a in zip(TICKETS[40:], answers, strict=True)]
    familiar = [pair for pair in zip(right, answers, strict=True) if pair[1]["accepted"]]
    surest, answer = max(familiar, key=lambda pair: pair[1]["confidence"])
    wrong = surest | {"label": min(answer["probabilities"], key=answer["probabilities"].get)}
    rows = right + [wrong] * 200
    found = ok(api.post("/tasks/echo/evaluate", json={"examples": rows, "target_precision": 0.8}))
    assert (found["guarantee"]["status"], found["drift"]["drifted"]) == ("unattainable", True)
    (row,) = predict(api, "echo", [wrong], coverage=0.9)["predictions"]
    assert len(row["prediction_set"]) > 2


def test_copies_are_no_evidence(api):
    made = calibrate(api, "copies", [row | {"id": None} for row in TICKETS[:6]] * 20, shots=0)
    assert "few_examples" in warning_codes(made)
    answer = predict(
        api, "copies", [{"id": 1.0, "text": "a"}], target_precision=0.9, coverage=1e-12
    )
    assert answer["guarantee"]["status"] == "too_few_examples"
    assert answer["predictions"][0]["id"] == "1"


def test_unknown_task_and_version(api):
    refused(api.post("/predict", json={"task": "nope", "inputs": []}), 404, "unknown_task")
    refused(
        api.post("/predict", json={"task": "t", "inputs": [], "version": 9}), 404, "unknown_version"
    )
