"""Shares of a pool, against a known truth."""

from collections import Counter

import numpy as np
import pytest

from calibrators.metrics import accuracy_interval
from calibrators.promises.shares import Observed, share_of
from testbed.simulated import Problem
from tests.support import on_sqlite_only, warning_codes


def trials(share, missed, false, labels, runs=400):
    """How often the interval holds the truth, and its width over that of counting."""
    random, held, widths = np.random.default_rng(0), [], []
    for _ in range(runs):
        truth, luck = random.random(2000) < share, random.random(2000)
        guessed, sampled = np.where(truth, luck > missed, luck < false), np.arange(2000) < labels
        found = share_of(Observed(guessed, sampled, truth, ~truth), 10**6, 0.95)
        held.append(found.low <= share <= found.high)
        counted = accuracy_interval(truth[sampled].mean(), labels)
        widths.append([found.high - found.low, counted[1] - counted[0]])
    return np.mean(held), np.divide(*np.mean(widths, axis=0))


@pytest.mark.parametrize("labels", [100, 300])
@pytest.mark.parametrize("case", [(0.23, 0.02, 0.3), (0.03, 0.1, 0.03), (0.03, 1.0, 0.0)])
def test_intervals_hold_for_biased_guesses_and_rare_labels(case, labels):
    assert trials(*case, labels)[0] >= 0.93


@pytest.mark.parametrize("labels", [100, 300])
def test_good_guesses_narrow_the_interval(labels):
    held, ratio = trials(0.5, 0.1, 0.1, labels)
    assert held >= 0.93
    assert ratio <= 0.75


def holds(desk, found):
    counts = Counter(desk.truth.values())
    return all(
        each["interval"][0] <= counts[each["label"]] / found["rows"] <= each["interval"][1]
        for each in found["shares"]
    )


def test_no_interval_without_random_labels_and_none_needed_with_all(new_desk):
    desk = new_desk(150)
    for _ in range(2):
        found = desk.post("/shares")
        assert (found["measured"], warning_codes(found)) == (0, {"no_random_labels"})
        assert [each["interval"] for each in found["shares"]] == [None] * 4
        assert sum(each["share"] for each in found["shares"]) == pytest.approx(1)
        desk.label(30, purpose="fit")
    desk.label(150)
    for each in desk.post("/shares")["shares"]:
        truth = [*desk.truth.values()].count(each["label"]) / 150
        assert [each["share"], *each["interval"]] == pytest.approx([truth] * 3)


def test_a_large_pool_is_counted_from_a_part_of_it(world, new_desk):
    desk = new_desk(6000, Problem((0.6, 0.3, 0.07, 0.03), 3.0))
    desk.label(150, purpose="measure")
    desk.queue(1, wait=True)
    world.asked.clear()
    found = desk.post("/shares", confidence_level=0.999)
    assert (found["rows"], found["measured"]) == (6000, 150)
    assert len(world.asked) <= 2000
    assert holds(desk, found)
    wide, narrow = (each["shares"][0]["interval"] for each in (found, desk.post("/shares")))
    assert wide[0] < narrow[0] < narrow[1] < wide[1] < wide[0] + 0.3


@on_sqlite_only
def test_skipping_one_labels_rows_does_not_hide_it(new_desk):
    desk = new_desk(1000)
    items = desk.queue(200, purpose="measure")
    awkward = [item for item in items if desk.truth[item["id"]] == "label0"]
    desk.answer([item for item in items if item not in awkward])
    desk.post("/answers", answers=[{"id": item["id"], "skip": True} for item in awkward])
    found = desk.post("/shares")
    assert holds(desk, found)
    for answer in (found, desk.post("/fit"), desk.get("/progress")):
        assert "skipped_random_rows" in warning_codes(answer)
