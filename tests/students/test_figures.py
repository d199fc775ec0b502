"""A student's figures are its own, and come from rows that it has not learned."""

import pytest

from service.store.database import connect
from service.store.tables import versions
from testbed.simulated import Problem, World
from tests.students.conftest import CLEAR, distill, unlabelled
from tests.support import calibrate, evaluate, ok, on_sqlite_only, predict, warning_codes

pytestmark = on_sqlite_only


def mute(world, count):
    """Rows that the model can label and a student cannot."""
    return World.draw(world, CLEAR, count)


def terms(api, task, way):
    return predict(api, task, [], answer_with=way, target_precision=0.7)


def test_a_student_is_not_evaluated_on_what_it_was_taught(api, world):
    calibrate(api, "taught", mute(world, 60))
    distill(api, "taught", pile := mute(world, 150))
    evaluate(api, "taught", pile)
    promise = terms(api, "taught", "student")["guarantee"]
    assert (promise["basis"], promise["status"]) == ("held_out", "unattainable")
    assert terms(api, "taught", "model")["guarantee"]["status"] == "met"


def test_a_student_alone_can_drift_while_the_model_makes_up_for_it(api, world, task):
    assert distill(api, task, world.draw(CLEAR, 100))["student"]["accuracy_alone"] > 0.8
    assert not evaluate(api, task, mute(world, 60))["drift"]["drifted"]
    alone = terms(api, task, "student")
    assert "drifted" in warning_codes(alone)
    assert alone["calibration"]["accuracy"] < 0.5
    for way in ("auto", "model"):
        assert "drifted" not in warning_codes(terms(api, task, way))


def test_after_a_drift_a_new_student_has_no_figures_until_it_is_evaluated(api, world, task):
    harder = Problem(CLEAR.shares, 1.5)
    assert evaluate(api, task, world.draw(harder, 100))["drift"]["drifted"]
    student = distill(api, task, world.draw(harder, 60))["student"]
    assert (student["accuracy_alone"], student["model_accuracy"]) == (None, None)
    assert terms(api, task, "student")["calibration"] is None
    evaluate(api, task, world.draw(harder, 100))
    assert terms(api, task, "student")["calibration"]["examples"] == 100


def test_the_models_outcomes_on_erased_rows_do_not_vouch_for_a_student(api, world):
    rows = world.random.permutation(mute(world, 140)).tolist()  # their numbers show
    calibrate(api, "erased", examples := rows[:80], shots=0)
    for row in examples[:40]:
        ok(api.delete(f"/tasks/erased/examples/{row['id']}"), 204)
    made = distill(api, "erased", rows[80:], agreement=0.01)
    assert made["student"]["share"] > 0.9
    assert made["student"]["model_accuracy"] > 0.85
    assert made["student"]["accuracy_alone"] == pytest.approx(0.25, abs=0.15)
    assert made["metrics"]["calibrated"]["accuracy"] < 0.45


def test_shares_do_not_use_a_version_that_has_no_fair_guess_for_some_random_rows(api, world, task):
    rows = world.draw(Problem(CLEAR.shares, 1.5), 300)
    ok(api.post(f"/tasks/{task}/pool", json={"inputs": unlabelled(rows)}))
    truth = {row["id"]: row["label"] for row in rows}
    items = ok(api.post(f"/tasks/{task}/queue", json={"count": 80, "purpose": "measure"}))["items"]
    answers = [{"id": item["id"], "label": truth[item["id"]]} for item in items]
    ok(api.post(f"/tasks/{task}/answers", json={"answers": answers}))
    ok(api.post(f"/tasks/{task}/fit", json={"ordering": "validation", "shots": 2}))

    def ends():
        found = ok(api.post(f"/tasks/{task}/shares"))["shares"]
        return [end for each in found for end in each["interval"]]

    before = ends()
    assert distill(api, task, agreement=0.5)["student"]["share"]
    assert ends() != pytest.approx(before)
    engine = connect(api.database_url)
    with engine.begin() as connection:  # as in a version from before these were kept
        connection.execute(versions.update().values(unscored=None))
    engine.dispose()
    assert ends() == pytest.approx(before)
