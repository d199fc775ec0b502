"""The queue's learner, at the moments when answers cross its work."""

import threading

import httpx

from service.fitting import draft
from tests.support import ok, on_sqlite_only


@on_sqlite_only
def test_answers_that_arrive_as_a_round_begins_are_learned_from(new_desk, monkeypatch):
    desk = new_desk(120, labels=None)
    first = [row for row in desk.rows[:40] if row["label"] < "label2"]
    late = [{"id": row["id"], "label": row["label"]} for row in desk.rows[:40]]
    real, have_arrived = draft.active_as_parent, threading.Event()

    def after_more_answers(context, task):
        """The round has read how far the record goes, and has not yet read the pool."""
        monkeypatch.setattr(draft, "active_as_parent", real)
        url = desk.api.base_url.join(desk.path("/answers"))
        ok(httpx.post(url, json={"answers": late}, timeout=60))
        have_arrived.set()
        return real(context, task)

    monkeypatch.setattr(draft, "active_as_parent", after_more_answers)
    desk.answer(first)
    assert have_arrived.wait(60)  # the queue waits only for answers that came before it was asked
    items = desk.queue(60, purpose="fit", wait=True)
    assert {item["suggestion"]["label"] for item in items} == {f"label{n}" for n in range(4)}
