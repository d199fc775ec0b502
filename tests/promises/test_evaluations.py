"""Fresh rows: pooled, never forgotten, and the same on every surface."""

from testbed.simulated import EVEN, Problem
from tests.promises.problems import DRIFTED, GOOD, PERFECT, accuracy, guarantee, wrongly_labelled
from tests.support import (
    add,
    calibrate,
    evaluate,
    finished,
    ok,
    on_sqlite_only,
    predict,
    results,
    warning_codes,
)


def drifted(api, world, task):
    calibrate(api, task, world.draw(GOOD, 200))
    assert guarantee(api, task)["status"] == "met"
    found = evaluate(api, task, world.draw(DRIFTED, 300))
    assert (found["drift"]["drifted"], guarantee(api, task)["status"]) == (True, "refuted")
    return accuracy(found)


def is_drifted(api, task):
    answer = predict(api, task, [], target_precision=0.95)
    warned = "drifted" in warning_codes(answer)
    assert warned == (answer["guarantee"]["status"] != "met")
    return warned


def test_a_drift_outlasts_a_small_test_a_refit_and_the_deletion_of_its_version(api, world):
    fresh = drifted(api, world, "stands")
    made = add(api, "stands")
    assert is_drifted(api, "stands")
    assert (accuracy(made), made["verdict"]["tone"]) == (fresh, "bad")
    assert predict(api, "stands", [])["calibration"]["accuracy"] == fresh
    listed = ok(api.get("/tasks/stands"))["versions"]
    assert [(each["drifted"], each["accuracy"]) for each in listed] == [(True, fresh)] * 2
    for version in (1, 2):
        evaluate(api, "stands", world.draw(GOOD, 30), version=version)
        assert guarantee(api, "stands", version=version)["status"] != "met"
    ok(api.delete("/tasks/stands/versions/1"), 204)
    add(api, "stands", world.draw(GOOD, 30), representative=True)
    assert is_drifted(api, "stands")


@on_sqlite_only
def test_rolling_back_does_not_undo_a_drift(api, world):
    calibrate(api, "back", world.draw(GOOD, 200))
    add(api, "back")
    evaluate(api, "back", world.draw(DRIFTED, 300))
    ok(api.put("/tasks/back/active", json={"version": 1}))
    assert is_drifted(api, "back")


@on_sqlite_only
def test_enough_fresh_rows_overrule_a_drift(api, world):
    drifted(api, world, "tested")
    again = world.draw(GOOD, 120)
    for _ in range(2):
        evaluate(api, "tested", again)
        assert is_drifted(api, "tested")
    evaluate(api, "tested", world.draw(GOOD, 120))
    assert not is_drifted(api, "tested")


@on_sqlite_only
def test_enough_new_examples_become_the_sample(api, world):
    drifted(api, world, "resampled")
    add(api, "resampled", world.draw(DRIFTED, 150), representative=True)
    made = add(api, "resampled", world.draw(DRIFTED, 150), representative=True)
    assert (made["metrics"]["examples"], made["metrics"]["estimated_by"]) == (
        300,
        "cross_validation",
    )
    assert accuracy(made) < 0.7
    assert "drifted" not in warning_codes(made)
    assert guarantee(api, "resampled")["status"] == "unattainable"


@on_sqlite_only
def test_every_surface_shows_what_predict_will_do(api, world):
    calibrate(api, "agree", world.draw(GOOD, 200))
    found, serving = evaluate(api, "agree", world.draw(GOOD, 35)), guarantee(api, "agree")
    assert (found["guarantee"]["status"], serving["status"]) == ("too_few_examples", "met")
    report = api.get("/tasks/agree/versions/1/report").text
    assert f"About {serving['accepted_share']:.0%} of rows" in serving["statement"]
    assert f"{serving['statement']}</p>" in report
    assert found["serving_guarantee"] == serving


@on_sqlite_only
def test_doing_better_than_estimated_withdraws_nothing(api, world):
    calibrate(api, "better", world.draw(Problem(EVEN, 2.3), 600))
    before = guarantee(api, "better")
    found = evaluate(api, "better", world.draw(PERFECT, 44))
    assert (found["drift"]["drifted"], found["drift"]["accuracy_change"] > 0) == (False, True)
    assert (guarantee(api, "better"), before["status"]) == (before, "met")


@on_sqlite_only
def test_one_lucky_test_among_many_does_not_serve(api, world):
    calibrate(api, "lucky", world.draw(Problem(EVEN, 12, noise=0.1), 100))
    for mistakes in (4, 3, 4, 0):
        rows = world.draw(PERFECT, 60)
        found = evaluate(api, "lucky", wrongly_labelled(rows[:mistakes]) + rows[mistakes:])
    assert (found["guarantee"]["status"], guarantee(api, "lucky")["status"]) == (
        "met",
        "unattainable",
    )


def test_fresh_rows_add_up_but_the_same_rows_count_once(api, world):
    calibrate(api, "pooled", world.draw(PERFECT, 40))
    rows = world.draw(PERFECT, 70)
    for sent, status in ((rows[:35], "too_few_examples"),) * 2 + ((rows[35:], "met"),):
        evaluate(api, "pooled", sent)
        assert guarantee(api, "pooled")["status"] == status


def test_a_batch_keeps_the_terms_that_it_was_submitted_under(api, world):
    calibrate(api, "batch", world.draw(GOOD, 200))
    promised, rows = guarantee(api, "batch"), world.draw(GOOD, 20)
    expected = [
        row["accepted"] for row in predict(api, "batch", rows, target_precision=0.95)["predictions"]
    ]
    body = {"task": "batch", "inputs": rows * 30, "target_precision": 0.95}
    world.pause(only=rows[0]["text"])
    job = ok(api.post("/batches", json=body), 202)["id"]
    assert world.waiting.wait(30)
    evaluate(api, "batch", world.draw(DRIFTED, 300))
    world.open.set()
    done = finished(api, job)
    assert [row["accepted"] for row in results(api, job)] == expected * 30
    assert (done["result"]["guarantee"], any(expected)) == (promised, True)
