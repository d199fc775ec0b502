"""Watching a promise on live rows."""

import uuid
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

from service.data import audit as audit_rows
from service.data.record import Draw, Label, Record, Row, Scope, Snapshot
from service.store.audit import AuditStore
from testbed.simulated import EVEN, Problem
from tests.labelling.conftest import Desk
from tests.support import (
    add,
    calibrate,
    counter_total,
    everything_stored,
    finished,
    ok,
    on_sqlite_only,
    predict,
    refused,
    warning_codes,
)

EASY = Problem(EVEN, 5.0)


class Watched(Desk):
    """A task with a promise and no pool."""

    def __init__(self, api, world):
        self.api, self.world, self.task, self.truth = api, world, uuid.uuid4().hex, {}
        self.examples_sent = world.draw(EASY, 100)
        calibrate(api, self.task, self.examples_sent, method="wide", shots=0)

    def watch(self, share=1, **options):
        return ok(self.api.put(self.path("/audit"), json={"share": share, **options}))

    def serve(self, count, swapped=False):
        """With `swapped`, people have come to mean the first two labels the other way round."""
        rows = self.world.draw(EASY, count)
        swaps = {"label0": "label1", "label1": "label0"} if swapped else {}
        self.truth |= {row["text"]: swaps.get(row["label"], row["label"]) for row in rows}
        predict(self.api, self.task, [{"id": row["id"], "text": row["text"]} for row in rows])
        return rows

    def answer(self, items, **options):
        answers = [{"id": x["id"], "label": self.truth[x["fields"]["text"]]} for x in items]
        return self.post("/answers", answers=answers, **options)

    def promise(self, target=0.95, **options):
        answer = predict(self.api, self.task, [], target_precision=target, **options)
        return answer["guarantee"]["status"]

    def audit(self, *names):
        found = self.get("/audit")
        return tuple(found[name] for name in names)


@pytest.fixture
def task(api, world, new_desk, monkeypatch):
    monkeypatch.setattr("service.serving.auditing._random", np.random.default_rng(0))
    return Watched(api, world)


def test_a_fall_withdraws_the_promise_until_a_fit_on_the_rows_since(task, api):
    task.watch()
    task.serve(150)
    task.label(150)
    assert task.audit("status", "waiting", "labelled") == ("holding", 0, 150)
    assert task.promise() == "met"

    task.serve(30, swapped=True)
    task.label(30)
    found = task.get("/audit")
    assert found["status"] == task.promise() == task.promise(0.96) == "refuted"
    assert found["series"][0]["precision"] > 0.95 > found["series"][-1]["interval"][1]
    assert f'linc_audit_refuted{{task="{task.task}"}} 1.0' in api.get("/metrics").text
    assert task.get("/versions/1")["verdict"]["tone"] == "bad"

    export = api.get(task.path("/export")).content
    ok(api.post("/tasks/moved/import", content=export))
    assert ok(api.get("/tasks/moved/audit")) == found

    add(api, task.task, rename_labels={"label3": "renamed"})
    assert task.promise() == "refuted"
    add(api, task.task, rename_labels={"renamed": "label3"})
    calibrate(api, task.task, task.examples_sent, method="wide", shots=0)
    assert task.promise() == "refuted"
    ok(api.delete(task.path("/audit")), 204)
    assert task.promise() == "refuted"

    assert 20 <= task.post("/fit")["metrics"]["examples"] <= 35, "the good rows only teach"
    assert task.promise() not in {"met", "refuted"}
    assert f'linc_audit_refuted{{task="{task.task}"}} 0.0' in api.get("/metrics").text


@on_sqlite_only
def test_rows_that_are_being_labelled_are_not_wrong_but_those_passed_over_are(task):
    task.watch()
    task.serve(60)
    first, second = task.queue(20, labeller="first"), task.queue(20, labeller="second")
    assert {(item["purpose"], item["suggestion"]) for item in first} == {("measure", None)}
    task.answer(second[:1], labeller="second")
    task.answer(first[:1], labeller="first")
    assert task.audit("labelled", "wrong") == (2, 0)

    by_model = [{"id": x["id"], "label": "label0", "labelled_by": "model"} for x in first[1:5]]
    task.post("/answers", answers=[*by_model, {"id": second[1]["id"], "skip": True}])
    task.answer(first[-1:], labeller="first")
    found = task.get("/audit")
    assert (found["status"], found["labelled"]) == ("refuted", 3)
    assert found["wrong"] >= found["accepted"] - 3 >= 10
    assert "skipped_random_rows" in warning_codes(found)

    task.answer(first + second)
    assert task.audit("wrong") == (0,)
    assert task.promise() == "met"


def test_a_row_that_was_left_behind_counts_once_many_have_overtaken_it():
    start = datetime(2026, 1, 1, tzinfo=UTC)
    rows = {number: Row("a", {}, "", number=number, row_set=1) for number in range(2, 23)}
    draws = [Draw(30, 1, (2,), -1, "", start), Draw(31, 1, tuple(range(3, 23)), -1, "", start)]
    labels = [Label(40 + number, number, 1, categories=("a",)) for number in range(3, 23)]

    def counts(labels, minutes):
        later = replace(draws[1], created_at=start + timedelta(minutes=minutes))
        record = Record({1: "audit"}, rows, labels, [draws[0], later])
        snapshot = Snapshot.of(record, Scope().with_pool(1, 99, start))
        return 2 in audit_rows.tested_rows(snapshot, 1)

    assert (counts(labels, 16), counts(labels, 14), counts(labels[1:], 16)) == (True, False, False)


@on_sqlite_only
def test_no_second_label_mends_an_outcome(task, api):
    task.watch()
    task.serve(30, swapped=True)
    items = task.label(30)
    before = task.audit("status", "wrong")
    assert before[0] == "refuted"
    for item in items:
        ok(api.delete(task.path(f"/answers/{item['id']}")), 204)
    answers = predict(api, task.task, [item["fields"] for item in items])["predictions"]
    agreeing = [{"id": x["id"], "label": y["label"]} for x, y in zip(items, answers, strict=True)]
    task.post("/answers", answers=agreeing)
    for item in items[:15]:
        ok(api.delete(task.path(f"/examples/{item['id']}")), 204)
    assert task.audit("status", "wrong") == before


def test_text_is_stored_only_while_the_audit_is_on_and_can_be_erased(task, api):
    def is_stored(row):
        task.get("/audit")
        return f"'{row['text']}'" in everything_stored(api.database_url)

    assert not is_stored(task.serve(1)[0])
    assert task.audit("share", "target_precision", "waiting") == (0, None, 0)
    refused(api.post(task.path("/queue")), 404, "no_pool")
    task.watch()
    erased, waiting = task.serve(2)
    ok(api.delete(task.path(f"/examples/{erased['id']}")), 204)
    assert (is_stored(erased), is_stored(waiting)) == (False, True)
    assert f"'{erased['id']}'" not in everything_stored(api.database_url)
    task.watch(0)
    assert (is_stored(task.serve(1)[0]), is_stored(waiting)) == (False, True)
    ok(api.delete(task.path("/audit")), 204)
    assert not is_stored(waiting)
    refused(api.put("/tasks/none/audit", json={"share": 1}), 404, "unknown_task")


@on_sqlite_only
def test_batches_and_repeats_are_audited_and_the_pool_is_kept_apart(task, api, world):
    pool = world.draw(EASY, 30)
    task.add(pool)
    task.watch()
    for rows in ({"pool": True}, {"inputs": [pool[0]["text"]] * 3 + [None]}):
        finished(api, ok(api.post("/batches", json={"task": task.task, **rows}), 202)["id"])
    assert task.audit("waiting") == (3,)
    assert len(task.get("/pool")["items"]) == 30

    items = task.queue(5, purpose="measure")
    assert [item["id"].startswith("audit-") for item in items] == [True] * 3 + [False] * 2
    answers = [{"id": item["id"], "label": "label0"} for item in items]
    unknown = {"answers": [*answers, {"id": "unknown", "skip": True}]}
    refused(api.post(task.path("/answers"), json=unknown), 404, "unknown_row")
    assert task.audit("labelled") == (0,)
    task.post("/answers", answers=answers)
    assert (task.audit("labelled"), task.get("/progress")["labelled"]) == ((3,), 2)


def test_the_cap_keeps_early_and_late_rows_alike(task, monkeypatch):
    monkeypatch.setattr("service.store.audit.MOST_WAITING_ROWS", 100)
    task.watch(0.5)
    early = {row["text"] for row in task.serve(400)}
    assert task.audit("waiting") == (100,)
    task.serve(400)
    texts = [item["fields"]["text"] for item in task.queue(1000)]
    assert len(texts) == 100
    assert 25 <= len(early.intersection(texts)) <= 75


def test_a_backlog_does_not_hide_new_rows():
    random, now = np.random.default_rng(0), datetime.now(UTC)
    old = [audit_rows.rank_at(now - timedelta(days=30), x) for x in random.exponential(size=1000)]
    new = [audit_rows.rank_at(now, x) for x in random.exponential(size=1000)]
    assert len(set(sorted(old + new)[:100]).intersection(new)) > 90


@on_sqlite_only
def test_a_failure_to_store_a_row_fails_no_request(task, api, monkeypatch):
    def fail(*_):
        raise OSError

    task.watch()
    before = counter_total(api, "linc_audit_rows_lost")
    with monkeypatch.context() as patch:
        patch.setattr(AuditStore, "keep", fail)
        task.serve(3)
        assert task.audit("waiting") == (0,)
    assert counter_total(api, "linc_audit_rows_lost") == before + 3
    task.serve(2)
    ok(api.put(task.path("/active"), json={"version": 1}))
    assert task.audit("waiting") == (2,)
