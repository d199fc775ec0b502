"""Rows that have any number of labels."""

import random

import numpy as np
import pytest
from sklearn.metrics import f1_score

from tests.support import (
    TICKETS,
    add,
    calibrate,
    evaluate,
    ok,
    on_a_real_model,
    on_sqlite_only,
    predict,
    refused,
    stored,
)

pytestmark = [on_a_real_model, on_sqlite_only]


LABELS = ["account", "billing", "delivery", "product"]


def messages(tickets, count):
    generator = random.Random(0)
    parts = [generator.sample(tickets, generator.choice([1, 2])) for _ in range(count)]
    return [
        {
            "text": " ".join(row["text"] for row in each),
            "label": sorted({row["label"] for row in each}),
        }
        for each in parts
    ]


@pytest.fixture(scope="module", autouse=True)
def made(api):
    nothing = [{"text": text, "label": []} for text in ("Hello.", "Thanks!", "Good morning")]
    return calibrate(api, "several", messages(TICKETS[:80], 120) + nothing, multi_label=True)


def test_a_row_with_no_label_needs_multi_label(api):
    rows = [*TICKETS[:8], {"text": "Not looked at yet.", "label": []}]
    for route, body in (
        ("/calibrate", {"task": "gap", "examples": rows}),
        ("/calibrate", {"task": "gap", "examples": rows[:8], "demonstrations": rows}),
        ("/tasks/gap/pool", {"inputs": ["Hello."], "demonstrations": rows}),
    ):
        detail = refused(api.post(route, json=body), 422, "one_label_needed")
        assert "[8] has no label" in detail


def test_each_label_has_its_own_probability_from_one_pass(api, made):
    fresh = messages(TICKETS[80:], 40)
    answer = predict(api, "several", fresh)
    assert answer["usage"]["prompts"] == len({row["text"] for row in fresh})
    for row in answer["predictions"]:
        chances = row["probabilities"]
        assert set(row["labels"]) == {label for label in LABELS if chances[label] >= 0.5}
        assert row["label"] == max(chances, key=chances.get)
    assert max(sum(row["probabilities"].values()) for row in answer["predictions"]) > 1.2

    truth, given = (
        np.array([[label in row[key] for label in LABELS] for row in rows])
        for rows, key in ((fresh, "label"), (answer["predictions"], "labels"))
    )
    metrics = evaluate(api, "several", fresh)["metrics"]
    assert metrics["micro_f1"] == pytest.approx(f1_score(truth, given, average="micro"))
    assert metrics["calibrated"]["accuracy"] == pytest.approx((truth == given).all(axis=1).mean())
    assert (made["config"]["multi_label"], metrics["micro_f1"] > 0.55) == (True, True)
    assert '"multi_label": true' in api.get("/tasks/several/versions/1/report").text


def test_rows_keep_their_lists_through_a_correction(api):
    name, row = next(
        each for each in stored(api, "several").items() if not each[1]["demonstration"]
    )
    made = add(api, "several", [{"id": name, "text": row["text"], "label": LABELS[::-1]}])
    assert (stored(api, "several")[name]["label"], made["usage"]["prompts"]) == (LABELS, 0)
    assert ok(api.get("/tasks/several"))["versions"][-1]["multi_label"]


def test_what_makes_no_sense_is_refused_by_name(api):
    rows = messages(TICKETS, 9)
    for path, body, code, named in [
        ("/predict", {"inputs": [], "coverage": 0.9}, "not_for_multi_label", "coverage"),
        ("/calibrate", {"examples": rows, "method": "linc"}, "not_for_multi_label", "linc"),
        (
            "/calibrate",
            {"examples": rows, "ordering": "validation"},
            "not_for_multi_label",
            "ordering",
        ),
        ("/calibrate", {"examples": rows, "multi_label": False}, "one_label_needed", "examples["),
    ]:
        assert named in refused(api.post(path, json={"task": "several", **body}), 422, code)
