"""The queue, answers, and what is learned from them."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest

from service.errors import BackendUnavailable
from testbed.simulated import Problem
from tests.labelling.conftest import CLEAR
from tests.support import finished, ok, on_sqlite_only, predict, refused, warning_codes


def ids(items):
    return [item["id"] for item in items]


def test_it_learns_unasked_and_scores_only_the_random_stream(api, new_desk):
    desk = new_desk(3000, Problem((0.25,) * 4, 2.0))
    first = desk.label(20)
    assert {(item["purpose"], item["suggestion"]) for item in first} == {("fit", None)}
    later = desk.label(20, rounds=5)
    assert Counter(item["purpose"] for item in later) == {"fit": 70, "measure": 30}
    assert all((item["suggestion"] is None) == (item["purpose"] == "measure") for item in later)
    assert desk.get("")["versions"] == []
    assert desk.task not in {job["task"] for job in ok(api.get("/jobs"))["items"]}

    made, progress = desk.post("/fit"), desk.get("/progress")
    sampled = {name for name, row in desk.examples().items() if row["representative"]}
    assert sampled == {item["id"] for item in later if item["purpose"] == "measure"}
    assert (progress["measured"], progress["by_purpose"]) == (30, {"fit": 90, "measure": 30})
    assert 22 <= made["metrics"]["examples"] <= 30
    assert [point["labels"] for point in progress["curve"]] == [15, 30, 60, 120]
    assert progress["curve"][-1]["interval"][0] < made["metrics"]["calibrated"]["accuracy"]

    def mean_confidence(purpose):
        texts = [item["fields"] for item in desk.queue(20, purpose=purpose, wait=True)]
        return sum(row["confidence"] for row in predict(api, desk.task, texts)["predictions"]) / 20

    assert mean_confidence("fit") < mean_confidence("measure") - 0.15


def test_answers_from_before_a_drift_stay_out_of_the_new_sample(world, new_desk):
    desk, drifted = new_desk(), Problem((0.25,) * 4, 3.0, noise=0.8)
    desk.label(80, purpose="measure")
    desk.post("/fit")
    assert desk.post("/evaluate", examples=world.draw(drifted, 60))["drift"]["drifted"]
    renewed = desk.post("/examples", examples=world.draw(drifted, 60), representative=True)
    assert desk.post("/fit")["metrics"]["examples"] == renewed["metrics"]["examples"] == 60


@on_sqlite_only
def test_each_row_is_read_once_and_a_large_pool_costs_no_more(world, new_desk):
    def rows_read(size):
        desk = new_desk(size)
        desk.label(40)
        desk.queue(1, wait=True)
        world.asked.clear()
        desk.label(10, rounds=2)
        desk.queue(1, wait=True)
        desk.post("/fit")
        assert len(world.asked) == len(set(world.asked))
        return len(world.asked)

    assert rows_read(10_000) <= rows_read(1000) + 5 < 300


@on_sqlite_only
def test_a_fit_learns_from_the_unlabelled_rows_that_were_read(new_desk):
    desk = new_desk(1500, Problem((0.25,) * 4, 2.6), shots=0)
    desk.label(20, rounds=3, purpose="measure")
    desk.queue(1, wait=True)
    assert desk.post("/fit")["config"]["method_options"]["unlabelled_rows"] > 200


@on_sqlite_only
def test_a_hunt_finds_a_rare_label(new_desk):
    desk = new_desk(1000, Problem((0.96, 0.04), 3.5), labels=["label0", "label1"])
    rare = {name for name, label in desk.truth.items() if label == "label1"}
    desk.answer([{"id": name} for name in sorted(rare)[:2]])
    found = set(ids(desk.label(20, rounds=10, positive_label="Label1"))) & rare
    assert len(found) >= 0.7 * len(rare)
    assert "'label1' have been found" in desk.get("/progress")["advice"]["reason"]
    unknown = desk.api.post(desk.path("/queue"), json={"positive_label": "other"})
    refused(unknown, 422, "unknown_label")


def test_no_row_goes_to_two_people_until_its_hold_ends(new_desk, monkeypatch):
    desk = new_desk(100)
    with ThreadPoolExecutor(6) as people:
        asked = people.map(lambda x: desk.queue(20, purpose=x), ["auto", "fit", "measure"] * 2)
    served = [name for items in asked for name in ids(items)]
    assert len(served) == len(set(served)) == 100
    ok(desk.api.delete(desk.path(f"/answers/{served[0]}")), 204)
    assert ids(desk.queue()) == served[:1]
    monkeypatch.setattr("service.store.pool.HOLD", timedelta(0))
    assert len(set(ids(desk.queue(200)))) == 100


def test_answers_can_be_repeated_skipped_and_undone(new_desk):
    desk = new_desk(60)
    first, second, *rest = desk.queue(40)
    assert [desk.answer([first, *rest])["stored"] for _ in range(2)] == [39, 0]
    desk.post("/answers", answers=[{"id": second["id"], "skip": True}])
    desk.post("/fit")
    ok(desk.api.delete(desk.path(f"/answers/{first['id']}")), 204)
    desk.post("/fit")
    assert desk.examples().keys() == set(ids(rest))
    assert {first["id"], second["id"]} & {*ids(desk.queue(60))} == {first["id"]}

    for answers, status, code in (
        ([{"id": first["id"], "label": "label0"}, {"id": "no", "label": "x"}], 404, "unknown_row"),
        ([{"id": first["id"]}], 422, "invalid_request"),
        ([{"id": first["id"], "label": "label0", "skip": True}], 422, "invalid_request"),
    ):
        refused(desk.api.post(desk.path("/answers"), json={"answers": answers}), status, code)
    assert desk.get("/progress")["labelled"] == 38


@pytest.mark.parametrize("declared", [["label0", "label1"], None])
def test_a_label_can_be_new(new_desk, declared):
    desk = new_desk(200, labels=declared)
    desk.answer([row for row in desk.rows[:60] if row["label"] < "label2"])
    assert desk.post("/fit")["labels"] == ["label0", "label1"]
    desk.answer(desk.rows[:60])
    respelt = desk.post("/answers", answers=[{"id": desk.rows[60]["id"], "label": "LABEL3 "}])
    assert warning_codes(respelt) == {"similar_labels"}
    suggested = {item["suggestion"]["label"] for item in desk.queue(99, purpose="fit", wait=True)}
    assert suggested == {*desk.post("/fit")["labels"]} == {f"label{index}" for index in range(4)}


def test_several_labels_a_row(new_desk):
    desk = new_desk(200, multi_label=True)
    sets = {
        "label0": [],
        "label1": ["label1"],
        "label2": ["label0", "label2"],
        "label3": ["label3"],
    }
    desk.truth = {name: sets[label] for name, label in desk.truth.items()}
    last = desk.label(30, rounds=3)[-30:]
    assert all(isinstance(x["suggestion"]["label"], list) for x in last if x["purpose"] == "fit")
    assert desk.post("/fit")["config"]["multi_label"]
    shares = {each["label"]: each["interval"] for each in desk.post("/shares")["shares"]}
    truth = sum("label2" in labels for labels in desk.truth.values()) / 200
    assert shares["label0"][0] <= truth <= shares["label0"][1]
    single = new_desk(5, multi_label=False)
    two = {"answers": [{"id": single.rows[0]["id"], "label": ["a", "b"]}]}
    refused(single.api.post(single.path("/answers"), json=two), 422, "one_label_needed")


def test_a_chosen_row_counts_when_its_turn_comes(new_desk):
    desk = new_desk(200)
    desk.answer([row for row in desk.rows if row["label"] == "label0"])
    assert desk.get("/progress")["measured"] == 0
    items = desk.queue(60, purpose="measure")
    assert desk.get("/progress")["measured"] == 0
    desk.answer(items)
    desk.post("/fit")
    sample = [row["label"] for row in desk.examples().values() if row["representative"]]
    assert 0.15 < sample.count("label0") / len(sample) < 0.35


def test_rows_added_later_get_their_share_of_the_sample(world, new_desk):
    desk = new_desk(200)
    desk.label(40, purpose="measure")
    desk.add(later := world.draw(CLEAR, 200))
    progress = desk.get("/progress")
    assert progress["measured"] < 10
    assert "sample_behind" in warning_codes(progress)
    desk.label(60, purpose="measure")
    desk.post("/fit")
    sample = {name for name, row in desk.examples().items() if row["representative"]}
    assert len(sample) == 100
    assert 35 < len(sample & set(ids(later))) < 65


@on_sqlite_only
def test_agreeing_with_a_version_does_not_raise_its_figures(new_desk):
    desk = new_desk(300, Problem((0.25,) * 4, 3.0, noise=0.3))
    desk.label(150, purpose="measure")
    before = desk.post("/fit")
    agreed = [{"id": x["id"], "label": x["predicted"]} for x in before["suspected_mislabels"]]
    assert desk.post("/answers", answers=agreed)["stored"] > 15
    for _ in range(2):
        after = desk.post("/fit")["metrics"]["calibrated"]["accuracy"]
        assert after < before["metrics"]["calibrated"]["accuracy"] + 0.06
    assert all(desk.examples()[each["id"]]["label"] == each["label"] for each in agreed)


@on_sqlite_only
def test_fitting_until_a_promise_is_met_makes_it_stricter(api, new_desk):
    once = new_desk(600, Problem((0.25,) * 4, 2.4), shots=0)
    often = type(once)(api, once.rows, shots=0)
    for _ in range(4):
        once.label(75, purpose="measure")
        often.label(75, purpose="measure")
        often.post("/fit")
    once.post("/fit")
    often.post("/examples")
    fair, tried = (
        predict(api, x.task, [], target_precision=0.9)["guarantee"] for x in (once, often)
    )
    assert tried["accepted_share"] < fair["accepted_share"]


@on_sqlite_only
def test_advice_follows_the_curve_and_the_sample(new_desk):
    desk, actions = new_desk(1000, Problem((0.25,) * 4, 5.0)), []
    for count, purpose in ((20, "fit"), (60, "fit"), (120, "measure")):
        desk.label(count, purpose=purpose)
        actions.append(desk.get("/progress")["advice"]["action"])
    assert actions == ["go_on", "measure_more", "stop"]


def test_labelling_goes_on_while_the_model_is_down(world, new_desk, monkeypatch):
    async def down(model):
        raise BackendUnavailable("backend_unavailable", "The model server is down.")

    desk = new_desk(100)
    with monkeypatch.context() as outage:
        outage.setattr(world, "describe", down)
        desk.label(20, rounds=2)
        assert warning_codes(desk.post("/queue", wait=True, count=1)) == {"not_learning"}
        assert warning_codes(desk.get("/progress")) == {"curve_not_drawn"}
    desk.label(5)
    assert desk.queue(1, purpose="fit", wait=True)[0]["suggestion"]


def test_fit_and_shares_run_as_jobs(api, new_desk):
    desk = new_desk(100)
    desk.label(40, purpose="measure")
    for kind, field in (("fit", "metrics"), ("shares", "shares")):
        job = ok(api.post(desk.path(f"/{kind}"), headers={"Prefer": "respond-async"}), 202)
        ended = finished(api, job["id"])
        assert (ended["kind"], ended["status"]) == (kind, "succeeded")
        keyed = ok(api.post(desk.path(f"/{kind}"), headers={"Idempotency-Key": desk.task + kind}))
        assert keyed[field] == ended["result"][field]
