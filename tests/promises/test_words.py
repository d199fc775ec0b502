"""What the service says of a promise, a warning and a new version."""

from testbed.simulated import EVEN, Problem
from tests.support import add, calibrate, ok, on_sqlite_only, predict, refused

CLEAR = Problem(EVEN, 8)


@on_sqlite_only
def test_a_promise_is_stated_with_its_own_figures(api, world):
    calibrate(api, "said", world.draw(CLEAR, 160), method="wide")
    met = predict(api, "said", [], target_precision=0.9)["guarantee"]
    assert met["statement"] == (
        f"About {met['accepted_share']:.0%} of rows like the examples are accepted, "
        "and at least 90% of those are right."
    )
    unmet = predict(api, "said", [], target_precision=0.995, positive_label="label2")["guarantee"]
    assert unmet["statement"] == (
        "No row is accepted: there are too few examples to show a precision of 99.5% for 'label2'."
    )
    recall = predict(api, "said", [], target_recall=0.8, positive_label="label1")
    assert "at least 80% of the rows of 'label1'" in recall["recall_guarantee"]["statement"]


@on_sqlite_only
def test_rows_and_remedies_have_fields_of_their_own(api, world):
    rows = world.draw(CLEAR, 12)
    twin = {"text": rows[0]["text"], "label": "label9"}
    made = calibrate(api, "twins", [*rows, twin], method="none")
    (clash,) = (each for each in made["warnings"] if each["code"] == "contradictory_labels")
    assert clash["rows"] == [rows[0]["id"], "examples[12]"]
    assert clash["remedy"] == "Correct the wrong ones."
    unknown = [twin | {"label": "a"}, rows[1], twin | {"label": "b"}]
    refusal = api.post("/tasks/twins/evaluate", json={"examples": unknown})
    assert refusal.json()["rows"] == ["examples[0]", "examples[2]"]


def test_a_task_says_when_its_pool_was_last_answered(api):
    def answered_at():
        return ok(api.get("/tasks/pile"))["answered_at"]

    ok(api.post("/tasks/pile/pool", json={"inputs": [{"id": "a", "text": "row"}, "other"]}))
    assert answered_at() is None
    ok(api.post("/tasks/pile/answers", json={"answers": [{"id": "a", "label": "label0"}]}))
    first = answered_at()
    ok(api.delete("/tasks/pile/answers/a"), 204)
    assert answered_at() > first


@on_sqlite_only
def test_each_version_says_what_changed(api, world):
    rows = [row | {"label": "abc"[at % 3]} for at, row in enumerate(world.draw(CLEAR, 12))]
    words = [{"name": name, "verbalizer": f"label{at}"} for at, name in enumerate("abc")]
    calibrate(api, "grown", rows[:9], method="none", shots=0, labels=words)
    add(api, "grown", [*rows[9:], rows[0] | {"label": "b"}])
    add(api, "grown", rename_labels={"a": "d", "c": "b"})
    add(api, "grown", seed=1)
    add(api, "grown")
    same_name = api.post("/tasks/grown/examples", json={"rename_labels": {"b": "b"}})
    refused(same_name, 422, "nothing_to_change")
    assert [each["changes"] for each in ok(api.get("/tasks/grown"))["versions"]] == [
        ["Made from 9 examples."],
        ["3 examples added.", "1 example corrected."],
        ["'a' renamed to 'd'.", "'c' merged into 'b'."],
        ["Settings changed: seed."],
        ["Made again from the same examples."],
    ]
