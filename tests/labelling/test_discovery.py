"""Finding a pool's categories, with an embedder that sees each row's label through noise."""

from collections import Counter

import pytest

from service.pool import discover
from testbed.simulated import BlurredEmbedder, Problem, World
from tests.labelling.conftest import Desk
from tests.support import (
    calibrate,
    everything_stored,
    finished,
    ok,
    on_sqlite_only,
    refused,
    serving,
)

SIX = Problem((0.35, 0.25, 0.15, 0.1, 0.1, 0.05), 7.0)
AS_A_JOB = {"Prefer": "respond-async"}

pytestmark = on_sqlite_only


@pytest.fixture(scope="module")
def world():
    return World()


@pytest.fixture(scope="module")
def api(world, new_database):
    with serving(world, new_database(), BlurredEmbedder(world._readings)) as client:
        yield client


def names(desk, found):
    return [desk.truth[group["typical"][0]["id"]] for group in found["groups"]]


def test_groups_cover_every_row_and_label_and_do_not_change(api, world):
    desk = Desk(api, world.draw(SIX, 400))
    found = desk.post("/discover", groups=6)
    sizes = [group["rows"] for group in found["groups"]]
    assert sum(sizes) == 400
    assert list(zip(names(desk, found), sizes, strict=True)) == [
        (label, pytest.approx(count, abs=4))
        for label, count in Counter(desk.truth.values()).most_common()
    ]
    assert desk.post("/discover", groups=6) == found
    assert desk.get("/progress")["labelled"] == 0

    desk.answer(found["groups"][0]["typical"])
    guess = {"id": found["groups"][1]["typical"][0]["id"], "label": "label0"}
    desk.post("/answers", answers=[guess | {"labelled_by": "model"}])  # which names no group
    again = desk.post("/discover", groups=6)
    assert [group["typical"][0]["label"] for group in again["groups"][:2]] == ["label0", None]
    assert (desk.get("/progress")["labelled"], desk.get("/progress")["measured"]) == (4, 0)
    assert len(desk.post("/discover")["groups"]) == 30


def test_a_part_of_a_large_pool_stands_for_all_of_it(api, world, monkeypatch):
    monkeypatch.setitem(discover.MOST_ROWS_READ, "all", 300)
    desk = Desk(api, world.draw(SIX, 1001))
    job = finished(api, ok(api.post(desk.path("/discover"), headers=AS_A_JOB), 202)["id"])
    found = job["result"]
    assert (job["done"], found["rows_read"], found["rows"]) == (300, 300, 1001)


@pytest.mark.parametrize("texts", [["one"], ["same"] * 5, ["a", "b", "", "?"]])
def test_a_tiny_pile_has_groups_too(api, texts):
    desk = Desk(api, [{"id": f"t{i}", "text": text, "label": ""} for i, text in enumerate(texts)])
    assert desk.post("/discover")["rows"] == sum(map(bool, texts))


def test_a_hidden_label_is_the_largest_group_among_the_unsure(api, world):
    desk = Desk(api, world.draw(SIX, 300))
    refused(api.post(desk.path("/discover"), json={"among": "unsure"}), 409, "no_active_version")
    known = [row for row in world.draw(SIX, 200) if row["label"] != "label2"]
    calibrate(api, desk.task, known)
    found = desk.post("/discover", among="unsure", groups=3)
    assert names(desk, found)[0] == "label2"
    assert found["rows"] < 100


def test_a_job_keeps_no_text_for_an_erasure_to_miss(api, world):
    rows = world.draw(SIX, 12)
    desk = Desk(api, [row | {"text": f"{row['text']} secret{row['id']}"} for row in rows])
    job = finished(api, ok(api.post(desk.path("/discover"), headers=AS_A_JOB), 202)["id"])
    name = job["result"]["groups"][0]["typical"][0]["id"]
    ok(api.delete(desk.path(f"/pool/{name}")), 204)
    assert f"secret{name}" not in api.get(f"/jobs/{job['id']}").text
    assert f"secret{name}" not in everything_stored(api.database_url)
    ok(api.delete(desk.path("/pool")), 204)
    assert ok(api.get(f"/jobs/{job['id']}"))["result"]["deleted"]
