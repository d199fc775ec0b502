"""Another model's labels as features."""

import numpy as np
import pytest

from service.data.naming import Naming
from service.reading.features import choose_coding
from testbed.simulated import EVEN, Problem
from tests.browser.visitor import as_csv
from tests.labelling.conftest import LABELS, Desk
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
    warning_codes,
)

FIELDS = ["llm", "sure"]
SETTINGS = {"feature_fields": FIELDS, "method": "wide", "shots": 0}


def guessed(world, count):
    """The text says nothing. The other model is right where it is sure, and else half the time."""
    rows = world.draw(Problem(EVEN, 0.0), count)
    for row in rows:
        row["sure"] = float(world.random.choice([0.6, 0.99]))
        is_right = row["sure"] > 0.9 or world.random.random() < 0.4
        row["llm"] = (row["label"] if is_right else str(world.random.choice(LABELS))).upper()
    return rows


@on_sqlite_only
def test_only_the_labels_that_the_other_model_is_sure_of_are_accepted(api, world, new_desk):
    made = calibrate(api, "t", guessed(world, 150), **SETTINGS)
    (own,) = made["field_accuracies"]
    assert (own["field"], own["rows"]) == ("llm", 150)
    assert 0.7 < own["accuracy"] < 0.85
    assert not any("LABEL" in prompt for prompt in world.asked)

    rows = guessed(world, 200)
    answers = predict(api, "t", rows, target_precision=0.9)["predictions"]
    accepted = [row for row, answer in zip(rows, answers, strict=True) if answer["accepted"]]
    assert sum(row["sure"] > 0.9 for row in accepted) > max(0.7 * len(accepted), 80)
    bare = predict(api, "t", [row["text"] for row in rows], target_precision=0.9)
    assert not any(answer["accepted"] for answer in bare["predictions"])
    assert "feature_fields_missing" in warning_codes(bare)
    assert evaluate(api, "t", rows)["metrics"]["calibrated"]["accuracy"] > 0.7

    file = as_csv([["text", *FIELDS], *([x["text"], x["llm"], x["sure"]] for x in rows[:10])])
    job = ok(api.post("/batches?task=t", content=file, headers={"Content-Type": "text/csv"}), 202)
    finished(api, job["id"])
    in_batch = [line["confidence"] for line in results(api, job["id"])]
    assert in_batch == pytest.approx([answer["confidence"] for answer in answers[:10]])

    parameters = ok(api.get("/tasks/t/versions/1/parameters"))
    column = parameters["features"].index({"kind": "field", "name": "llm=label2 & sure=high"})
    assert np.argmax(np.array(parameters["A"])[:, column]) == 2
    assert len(parameters["features"]) == len(parameters["A"][0])
    refused(api.post("/tasks/t/distill", json={"inputs": rows}), 422, "invalid_feature_fields")


@on_sqlite_only
def test_a_field_can_be_filled_in_but_not_changed(api, world, new_desk):
    rows = guessed(world, 40)
    without = [{name: row[name] for name in ("id", "text", "label")} for row in rows]
    assert "unused_feature_fields" in warning_codes(calibrate(api, "t", without, **SETTINGS))
    (before,) = add(api, "t", rows)["field_accuracies"]
    (after,) = add(api, "t", [row | {"llm": row["label"]} for row in rows])["field_accuracies"]
    assert after["accuracy"] == before["accuracy"] < 1
    assert stored(api, "t")[rows[0]["id"]]["llm"] == rows[0]["llm"]


@on_sqlite_only
def test_a_pool_and_an_audit_keep_the_fields_and_do_not_show_them(api, world, new_desk):
    desk = Desk(api, guessed(world, 60), labels=LABELS, **SETTINGS)
    items = desk.label(30, purpose="measure") + desk.label(5, purpose="fit")
    assert all(item["fields"].keys() == {"text"} for item in items)
    assert desk.post("/fit")["field_accuracies"][0]["rows"] == 30
    assert desk.post("/shares")["measured"] == 30
    ok(api.delete(desk.path("/pool")), 204)

    ok(api.put(desk.path("/audit"), json={"share": 1}))
    predict(api, desk.task, guessed(world, 5))
    desk.post("/answers", answers=[{"id": x["id"], "label": "label0"} for x in desk.queue()])
    desk.post("/fit")
    assert [row.keys() >= set(FIELDS) for row in desk.examples().values()] == [True] * 40


@on_sqlite_only
@pytest.mark.parametrize(
    "settings",
    [{"feature_fields": [name]} for name in ("text", "label")] + [SETTINGS | {"method": "linc"}],
)
def test_settings_that_cannot_work_are_refused_at_once(api, world, settings):
    rows = guessed(world, 8)
    for route, body in (
        ("/calibrate", {"task": "t", "examples": rows}),
        ("/tasks/t/pool", {"inputs": rows}),
    ):
        refused(api.post(route, json=body | settings), 422, "invalid_feature_fields")


def test_values_are_read_as_labels_numbers_or_categories():
    rows = [{"llm": "Old", "sure": "50%", "shop": "north", "name": "only once"}]
    rows += [{"llm": "b", "sure": sure, "shop": "north"} for sure in ("0,7", 0.8, 0.9)]
    naming = Naming().renamed({"old": "a"}, ["old", "b"])
    coding = choose_coding(["llm", "sure", "shop", "name"], rows, ["a", "b"], naming)
    odd = {"llm": "no idea", "sure": "inf", "shop": ["north"]}
    first, unknown = coding.encode([rows[0], odd])
    assert {
        name for name, value in zip(coding.column_names(), first, strict=True) if value > 0.5
    } == {
        "llm=a",
        "shop=north",
        "sure=low",
        "llm=a & sure=low",
    }
    assert not unknown.any()
