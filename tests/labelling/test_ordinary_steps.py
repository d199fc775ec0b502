"""Steps from the manual, none of which may end in a false promise or a lost label."""

import pytest

from testbed.simulated import EVEN, Problem
from tests.labelling.conftest import CLEAR, Desk
from tests.promises.problems import (
    DRIFTED,
    GOOD,
    MISLABELLED,
    PERFECT,
    accuracy,
    guarantee,
    wrongly_labelled,
)
from tests.support import (
    add,
    calibrate,
    evaluate,
    ok,
    on_sqlite_only,
    predict,
    refused,
    stored,
    warning_codes,
)

pytestmark = [on_sqlite_only, pytest.mark.usefixtures("new_desk")]


def mistakes(api, task, rows):
    given = predict(api, task, rows)["predictions"]
    return [row for row, each in zip(rows, given, strict=True) if each["label"] != row["label"]]


def test_teaching_a_tests_mistakes_does_not_improve_that_test(api, world):
    calibrate(api, "again", world.draw(MISLABELLED, 200))
    first = evaluate(api, "again", tested := world.draw(MISLABELLED, 400))
    add(api, "again", wrong := mistakes(api, "again", tested))
    for rows in (tested, [row for row in tested if row not in wrong]):
        again = evaluate(api, "again", rows)
        assert again["metrics"]["examples"] == 400
        assert accuracy(again) == pytest.approx(accuracy(first), abs=0.03)
        assert guarantee(api, "again")["status"] != "met"


@pytest.mark.parametrize("afresh", [False, True])
def test_more_labels_for_an_old_pool_do_not_end_a_drift(api, world, new_desk, afresh):
    desk = new_desk(500, GOOD)
    desk.label(120, purpose="measure")
    desk.post("/fit")
    assert evaluate(api, desk.task, world.draw(DRIFTED, 200))["drift"]["drifted"]
    if afresh:
        calibrate(api, desk.task, world.draw(DRIFTED, 120))
    desk.label(200, purpose="measure")
    assert accuracy(desk.post("/fit")) < 0.75
    assert guarantee(api, desk.task, 0.9)["status"] != "met"


def test_a_few_fresh_rows_refute_a_recall_promise(api, world):
    calibrate(api, "recall", world.draw(Problem((0.7, 0.3), 4.5), 300))
    goal = {"positive_label": "label1", "target_recall": 0.9}
    assert predict(api, "recall", [], **goal)["recall_guarantee"]["status"] == "met"
    missed = [row | {"label": "label1"} for row in world.draw(Problem((1, 0), 4.5), 13)]
    evaluate(api, "recall", missed + world.draw(Problem((0, 1), 4.5), 2))
    for _ in range(2):
        answer = predict(api, "recall", missed, **goal)
        assert answer["recall_guarantee"]["status"] == "refuted"
        assert all(row["flagged"] for row in answer["predictions"])
        assert "refuted" in warning_codes(answer)
        add(api, "recall", world.draw(Problem((1, 0), 4.5), 1))


def test_one_more_row_does_not_bring_back_what_a_test_took_away(api, world):
    calibrate(api, "back", world.draw(PERFECT, 100))
    rows = world.draw(PERFECT, 100)
    evaluate(api, "back", wrongly_labelled(rows[:5]) + rows[5:])
    assert guarantee(api, "back")["status"] == "unattainable"
    add(api, "back", world.draw(PERFECT, 1))
    assert guarantee(api, "back")["status"] == "unattainable"


@pytest.mark.parametrize("source", ["pool", "representative"])
def test_messier_rows_take_over_from_tidy_examples(api, world, new_desk, source):
    messy = Problem(EVEN, 4.5, noise=0.3)
    desk = new_desk(400, messy)
    calibrate(api, desk.task, world.draw(GOOD, 400))
    if source == "pool":
        desk.label(100, purpose="measure")
        made = desk.post("/fit")
    else:
        made = add(api, desk.task, world.draw(messy, 100), representative=True)
    assert (made["metrics"]["examples"], accuracy(made) < 0.85) == (100, True)
    assert guarantee(api, desk.task, 0.9)["status"] != "met"
    assert "older_rows_only_teach" in warning_codes(made)
    assert "worse_than_parent" not in warning_codes(made)


def test_a_small_newer_population_takes_over_when_it_refutes_the_old(api, world):
    calibrate(api, "small", world.draw(GOOD, 400))
    made = add(api, "small", world.draw(DRIFTED, 40), representative=True)
    assert made["metrics"]["examples"] == 40


@pytest.mark.parametrize("how", ["skip", "never answer", "a model answers", "undo"])
def test_random_rows_that_are_passed_over_count_as_wrong(api, new_desk, how):
    desk = new_desk(400, MISLABELLED)
    desk.label(100, purpose="measure")
    desk.post("/fit")
    items = desk.queue(200, purpose="measure")
    rows = [item["fields"] | {"id": item["id"], "label": desk.truth[item["id"]]} for item in items]
    wrong = mistakes(api, desk.task, rows)
    desk.answer(rows if how == "undo" else [row for row in rows if row not in wrong])
    for row, given in zip(wrong, predict(api, desk.task, wrong)["predictions"], strict=True):
        if how == "skip":
            desk.post("/answers", answers=[{"id": row["id"], "skip": True}])
        elif how == "a model answers":
            answer = {"id": row["id"], "label": given["label"], "labelled_by": "model"}
            desk.post("/answers", answers=[answer])
        elif how == "undo":
            ok(api.delete(desk.path(f"/answers/{row['id']}")), 204)
    made = desk.post("/fit")
    assert accuracy(made) < 0.88
    assert guarantee(api, desk.task, 0.9)["status"] != "met"
    assert ("skipped_random_rows" in warning_codes(made)) == (how != "undo")


def test_a_row_that_was_put_off_is_served_first_and_then_counts_on_its_label(api, new_desk):
    desk = new_desk(300, PERFECT)
    items = desk.queue(100, purpose="measure")
    desk.answer(items[10:])
    for item in items[:10]:
        ok(api.delete(desk.path(f"/answers/{item['id']}")), 204)
    assert accuracy(desk.post("/fit")) == pytest.approx(0.9, abs=0.02)
    assert desk.label(10) == items[:10]
    assert accuracy(desk.post("/fit")) == 1


def test_a_change_that_is_promoted_later_outlasts_the_next_fit(api, new_desk):
    desk = new_desk(200)
    first, *_ = desk.label(80, purpose="measure")
    desk.post("/fit")
    other = "label1" if desk.truth[first["id"]] == "label0" else "label0"
    change = {"examples": [first["fields"] | {"id": first["id"], "label": other}]}
    made = desk.post("/examples", **change, rename_labels={"label3": "label2"}, activate=False)
    ok(api.put(desk.path("/active"), json={"version": made["version"]}))
    assert "label3" not in desk.post("/fit")["labels"]
    assert desk.examples()[first["id"]]["label"] == other

    ok(api.put(desk.path("/active"), json={"version": 1}))
    assert "label3" in desk.post("/fit")["labels"]


def test_adding_random_rows_until_a_promise_is_met_makes_it_stricter(api, world):
    rows = world.draw(Problem(EVEN, 2.4), 400)
    for task, size in (("once", 400), ("often", 100)):
        calibrate(api, task, world.draw(CLEAR, 40), shots=0)
        for start in range(0, 400, size):
            add(api, task, rows[start : start + size], representative=True)
    fair, tried = (guarantee(api, task, 0.9) for task in ("once", "often"))
    assert tried["accepted_share"] < fair["accepted_share"]
    add(api, "once", rename_labels={"label0": "label10"})
    assert guarantee(api, "once", 0.9)["status"] == fair["status"] == "met"


def test_an_erased_row_is_not_fresh(api, world):
    calibrate(api, "erased", rows := world.draw(GOOD, 60), shots=0)
    for row in rows[:5]:
        ok(api.delete(f"/tasks/erased/examples/{row['id']}"), 204)
    refused(
        api.post("/tasks/erased/evaluate", json={"examples": rows[:5]}), 422, "no_fresh_examples"
    )


def test_a_models_labels_teach_and_are_never_scored(api, world):
    by_model = [row | {"labelled_by": "model"} for row in world.draw(GOOD, 100)]
    made = calibrate(api, "taught", by_model + world.draw(GOOD, 40), shots=0)
    assert made["metrics"]["examples"] == 40
    assert stored(api, "taught")[by_model[0]["id"]]["labelled_by"] == "model"
    assert calibrate(api, "taught", by_model)["metrics"] is None
    tested = [row | {"labelled_by": "model"} for row in world.draw(GOOD, 40)]
    refused(api.post("/tasks/taught/evaluate", json={"examples": tested}), 422, "no_fresh_examples")


def test_an_answer_with_two_labels_does_not_turn_the_task_multi_label(api, new_desk):
    desk = new_desk(50)
    two = {"answers": [{"id": desk.rows[0]["id"], "label": ["label0", "label1"]}]}
    refused(api.post(desk.path("/answers"), json=two), 422, "one_label_needed")


def test_a_rollback_returns_to_the_version_that_served(api, world):
    calibrate(api, "served", world.draw(GOOD, 20))
    add(api, "served", activate=False)
    add(api, "served")
    assert ok(api.get("/tasks/served"))["previous_version"] == 1


def test_either_id_of_a_repeated_text_can_be_erased(api, world):
    rows = world.draw(GOOD, 30)
    desk = Desk(api, [*rows, rows[0] | {"id": "copy"}])
    ok(api.delete(desk.path("/pool/copy")), 204)
    assert desk.get("/pool")["total"] == 29
