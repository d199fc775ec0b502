"""Several people on one pool."""

from benchmarks.simulated import Problem
from tests.support import ok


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
