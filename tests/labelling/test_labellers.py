"""Several people on one pool."""

from testbed.simulated import EVEN, Problem
from tests.support import ok, on_sqlite_only, warning_codes


def say(desk, labeller, name, label=None):
    answer = {"id": name, "label": label} if label else {"id": name, "skip": True}
    return desk.post("/answers", answers=[answer], labeller=labeller)


def undo(desk, labeller, name):
    ok(desk.api.delete(desk.path(f"/answers/{name}"), params={"labeller": labeller}), 204)


def answer_to(desk, name):
    (row,) = (row for row in desk.get("/pool")["items"] if row["id"] == name)
    return row["label"], row["labeller"]


def test_nobody_removes_anothers_answer(new_desk):
    desk = new_desk(20)
    (item,) = desk.queue(1, labeller="first")
    say(desk, "second", item["id"], "label1")
    say(desk, "first", item["id"])
    undo(desk, "first", item["id"])
    assert answer_to(desk, item["id"]) == ("label1", "second")

    say(desk, "first", item["id"], "label2")
    assert answer_to(desk, item["id"]) == ("label2", "first")
    undo(desk, "first", item["id"])
    assert answer_to(desk, item["id"]) == ("label1", "second")


def test_a_skipped_random_row_goes_to_somebody_else(new_desk):
    desk = new_desk(20)
    (item,) = desk.queue(1, purpose="measure", labeller="first")
    say(desk, "first", item["id"])
    assert item not in desk.queue(5, purpose="measure", labeller="first")
    assert desk.queue(1, purpose="measure", labeller="second") == [item]


def test_one_persons_hunt_is_not_everybodys_advice(new_desk):
    desk = new_desk(300, Problem((0.9, 0.1), 3.5), labels=["label0", "label1"])
    desk.label(40, rounds=2, positive_label="label1", labeller="hunter")
    assert "'label1'" in desk.get("/progress", labeller="hunter")["advice"]["reason"]
    assert "'label1'" not in desk.get("/progress", labeller="other")["advice"]["reason"]


@on_sqlite_only
def test_a_share_of_random_rows_goes_blind_to_a_second_person(new_desk):
    desk = new_desk(100, second_opinions=0.3)
    first = desk.queue(100, purpose="measure", labeller="first")
    desk.post(
        "/answers", answers=[{"id": x["id"], "label": "label0"} for x in first], labeller="first"
    )
    assert desk.queue(labeller="first") == desk.queue() == []
    second = desk.queue(100, labeller="second")
    assert 18 <= len(second) <= 42
    assert all(item in first for item in second), "they look like any random row"
    assert desk.queue(labeller="third") == [], "they are held"

    skipped, given_back = second[0]["id"], second[1]["id"]
    say(desk, "second", skipped)
    query = {"labeller": "second", "keep_answer": True}
    ok(desk.api.delete(desk.path(f"/answers/{given_back}"), params=query), 204)
    assert [item["id"] for item in desk.queue(labeller="second")] == [given_back]
    assert [item["id"] for item in desk.queue(labeller="third")] == [skipped]


@on_sqlite_only
def test_the_majority_teaches_and_the_first_label_is_scored(new_desk):
    desk = new_desk(40, Problem(EVEN, 8.0), second_opinions=1, method="wide", shots=0)
    names = [item["id"] for item in desk.queue(40, purpose="measure", labeller="first")]
    slips = {name: "label0" if desk.truth[name] != "label0" else "label1" for name in names[:4]}
    for labeller, labels in (("first", desk.truth | slips), ("second", desk.truth)):
        answers = [{"id": name, "label": labels[name]} for name in names]
        desk.post("/answers", answers=answers, labeller=labeller)
    found = desk.get("/agreement")
    assert (found["rows"], found["agreement"]) == (40, 0.9)
    assert found["by_labeller"]["second"] == {"rows": 40, "agreement": 0.9}
    assert {each["id"]: each["labels"] for each in found["disputes"]} == {
        name: {"first": slip, "second": desk.truth[name]} for name, slip in slips.items()
    }
    assert desk.queue(labeller="second") == []
    assert {item["id"] for item in desk.queue(labeller="third")} == slips.keys()

    say(desk, "third", names[0], slips[names[0]])
    say(desk, "third", names[1], desk.truth[names[1]])
    say(desk, "fourth", names[1], "label3" if desk.truth[names[1]] != "label3" else "label2")
    assert desk.post("/fit")["metrics"]["calibrated"]["accuracy"] <= 0.9
    taught = desk.examples()
    assert taught[names[0]]["label"] == slips[names[0]]
    assert [taught[name]["label"] for name in names[1:4]] == [desk.truth[x] for x in names[1:4]]

    corrections = [{**taught[name], "label": "label2"} for name in (names[0], names[2])]
    desk.post(
        "/examples", examples=[{x: row[x] for x in ("id", "text", "label")} for row in corrections]
    )
    assert desk.examples()[names[0]]["label"] == "label2"
    assert [each["id"] for each in desk.get("/agreement")["disputes"]] == [names[3]]

    promises = desk.get("/versions/1/findings")["promises"]
    warned = [
        x["target_precision"] for x in promises if "target_above_agreement" in warning_codes(x)
    ]
    assert min(warned) == 0.9
