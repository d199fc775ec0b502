"""The scored rows stand for the random sample that was sent, whatever is done to it later."""

import pytest

from testbed.simulated import Problem
from tests.promises.problems import (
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
    stored,
    warning,
    warning_codes,
)

pytestmark = on_sqlite_only


def test_rare_rows_that_the_prompt_shows_still_count(api, world):
    """The rare labels cannot be told from the common one, so the truth is at most 85%."""
    rows = world.draw(Problem((1, 0, 0, 0), 0), 100)
    rows[:15] = [row | {"label": f"label{1 + i % 3}"} for i, row in enumerate(rows[:15])]
    made = calibrate(api, "skewed", rows, shots=8)
    assert accuracy(made) <= 0.85 + 1e-9
    assert made["metrics"]["majority_accuracy"] == pytest.approx(0.85)


@pytest.mark.parametrize("edit", ["erase", "erase a demonstration too", "space", "case", "label"])
def test_removing_the_disputed_rows_buys_no_promise(api, world, edit):
    task, rows = edit.replace(" ", "-"), {row["id"]: row for row in world.draw(MISLABELLED, 200)}
    first = calibrate(api, task, list(rows.values()))
    assert guarantee(api, task)["status"] == "unattainable"
    agreed = [
        rows[each["id"]] | {"label": each["predicted"]} for each in first["suspected_mislabels"]
    ]
    assert len(agreed) > 15
    if edit.startswith("erase"):
        shown = [name for name, row in stored(api, task).items() if row["demonstration"]]
        for name in [*(row["id"] for row in agreed), *shown[: edit != "erase"]]:
            ok(api.delete(f"/tasks/{task}/examples/{name}?force=true"), 204)
        agreed = []
    change = {"space": lambda text: text + " ", "case": str.upper}.get(edit, str)
    for sent in ([row | {"text": change(row["text"])} for row in agreed], []):
        made = add(api, task, sent)
        assert made["metrics"]["examples"] == first["metrics"]["examples"]
        assert accuracy(made) == pytest.approx(accuracy(first), abs=0.02)
        assert guarantee(api, task)["status"] == "unattainable"


def test_a_label_that_was_corrected_away_is_still_missed(api, world):
    rows = world.draw(Problem((0.5, 0.5), 12), 40)
    odd = [row | {"label": "label2"} for row in rows[:2]]
    calibrate(api, "away", odd + rows[2:], shots=0)
    made = add(api, "away", rows[:2])
    assert accuracy(made) == pytest.approx(38 / 40)
    assert "'label2'" in warning(made, "scored_on_dropped_label")


def test_it_says_how_many_more_rows_to_send(api, world):
    rows = world.draw(PERFECT, 70)
    calibrate(api, "short", rows[:54])
    found = guarantee(api, "short")
    assert (found["status"], found["min_examples"]) == ("too_few_examples", 45)
    assert 1 <= found["more_examples"] <= 4  # of 46 scored rows, a tenth count as unfamiliar
    calibrate(api, "short", rows[: 54 + found["more_examples"]])
    assert guarantee(api, "short")["status"] == "met"
    tested = evaluate(api, "short", world.draw(PERFECT, 40))["guarantee"]
    assert (tested["status"], tested["more_examples"] >= 5) == ("too_few_examples", True)


def test_a_label_that_only_one_row_has_is_not_on_offer_for_that_row(api, world):
    """The model can name every label, but a new row's label would not be among them."""
    rows = world.draw(Problem((1 / 12,) * 12, 12), 200)
    lone = list({row["label"]: row for row in rows if row["label"] > "label1"}.values())
    rows = [row for row in rows if row["label"] <= "label1"][:20] + lone
    made = calibrate(api, "lone", rows, shots=0, method="none")
    assert accuracy(made) == pytest.approx(20 / 30)
    assert "10 of the 12" in warning(made, "many_rare_labels")
    declared = calibrate(api, "lone", rows, shots=0, method="none", labels=made["labels"])
    assert accuracy(declared) == 1


def test_a_row_that_chooses_an_order_is_left_out_unless_it_has_been_scored(api, world):
    options = {"ordering": "validation", "shots": 3}
    made = [calibrate(api, "order", world.draw(GOOD, 120), **options), add(api, "order")]
    made += [add(api, "order", seed=seed, **options) for seed in (1, 2)]
    counts = [each["metrics"]["examples"] for each in made]
    assert counts[0] == counts[1] < counts[2] <= counts[3] < 120
    assert add(api, "order", shots=0)["metrics"]["examples"] == 120


def test_a_new_version_is_compared_with_its_parent_and_warns_if_it_is_worse(api, world):
    calibrate(api, "worse", world.draw(GOOD, 60))
    same = add(api, "worse")
    assert [same["comparison"][key] for key in ("examples", "fixed", "broken")] == [52, 0, 0]
    assert "worse_than_parent" not in warning_codes(same)
    made = add(api, "worse", wrongly_labelled(world.draw(GOOD, 400)), activate=True)
    assert "version 2" in warning(made, "worse_than_parent")
    found = ok(api.get("/tasks/worse/compare?from=2&to=3"))
    changes = found.pop("changes")
    assert found == made["comparison"]
    assert found["interval"][0] < found["accuracy_change"] < found["interval"][1] < 0
    assert len(changes) == found["fixed"] + found["broken"]
    assert changes[0]["before"] == changes[0]["label"] != changes[0]["after"]
    assert changes[0]["text"] == stored(api, "worse")[changes[0]["id"]]["text"]
