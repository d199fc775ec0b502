"""Shares by a column or a period."""

from collections import Counter

import numpy as np
import pytest
from scipy.stats import beta

from calibrators.promises.shares import Observed, share_of
from service.errors import InvalidInput
from service.pool import shares
from service.pool.periods import day_part, periods_of
from testbed.simulated import Problem
from tests.labelling.conftest import Desk
from tests.support import csv_rows, finished, ok, on_sqlite_only, refused, warning

GOOD, POOR = (0.05, 0.05), (0.6, 0.4)  # the shares of rows that are missed, and wrongly guessed


def observed(random, share, errors, rows, measured):
    truth, luck = random.random(rows) < share, random.random(rows)
    guessed = np.where(truth, luck > errors[0], luck < errors[1])
    return Observed(guessed, np.arange(rows) < measured, truth, ~truth)


@pytest.mark.parametrize("measured", [4, 15, 60])
@pytest.mark.parametrize("share", [0.01, 0.1, 0.5])
@pytest.mark.parametrize("errors", [GOOD, POOR])
def test_a_groups_interval_holds_whatever_the_classifier_does_elsewhere(errors, share, measured):
    random, held, widths, seen = np.random.default_rng(0), [], [], []
    elsewhere = share_of(observed(random, 0.3, GOOD, 3000, 600), 3000, 0.95)
    for _ in range(1000):
        group = observed(random, share, errors, 300, measured)
        found = share_of(group, 300, 0.95, elsewhere)
        held.append(found.low - 1e-9 <= group.has_it.mean() <= found.high + 1e-9)
        widths.append(found.high - found.low)
        seen.append(group.has_it[:measured].sum())
    seen = np.array(seen)
    exact = np.nan_to_num(beta.ppf(0.975, seen + 1, measured - seen), nan=1)
    exact -= np.nan_to_num(beta.ppf(0.025, seen, measured - seen + 1))
    assert np.mean(held) >= 0.93
    is_helped = errors == GOOD and share == 0.5 and measured >= 15
    assert np.mean(widths) <= (0.75 if is_helped else 1) * exact.mean()


def dated(world, by_month):
    """Rows whose labels' shares differ from month to month."""
    return [
        row | {"sent": f"{month}-15 09:30", "shop": "=north" if index % 2 else 7}
        for month, (problem, count) in by_month.items()
        for index, row in enumerate(world.draw(problem, count))
    ]


def test_one_set_of_labels_counts_every_month(api, world, new_desk, monkeypatch):
    monkeypatch.setattr(shares, "FEWEST_ROWS_READ", 100)
    monkeypatch.setattr(shares, "ROWS_READ_PER_LABEL", 3)
    rows = dated(
        world,
        {
            "2024-02": (Problem((0.7, 0.1, 0.1, 0.1), 3.0), 500),
            "2024-01": (Problem((0.1, 0.1, 0.1, 0.7), 3.0), 500),
            "2024-04": (Problem((0.25,) * 4, 3.0), 1),
        },
    )
    rows[0]["sent"], rows[1]["sent"] = "", "last week"
    desk = Desk(api, rows, parents={"label0": "low", "label1": "low"})
    desk.label(160, purpose="measure")

    found = desk.post("/shares", by="sent", period="month", confidence_level=0.999)
    groups = found["groups"]
    assert [(each["value"], each["rows"]) for each in groups] == [
        *(("2024-01", 500), ("2024-02", 498), ("2024-04", 1), (None, 2))
    ]
    assert sum(each["measured"] for each in groups) == found["measured"] == 160
    assert "'last week'" in warning(found, "not_dates")
    for group in groups[:3]:
        counts = Counter(row["label"] for row in rows if row["sent"].startswith(group["value"]))
        counts["low"] = counts["label0"] + counts["label1"]
        for counted in (group["shares"], group["parent_shares"]):
            assert sum(each["share"] for each in counted) == pytest.approx(1)
            for each in counted:
                low, high = each["interval"]
                assert low <= counts[each["label"]] / group["rows"] <= high
    january, february = ({x["label"]: x["interval"] for x in each["shares"]} for each in groups[:2])
    assert january["label0"][1] < february["label0"][0]
    assert 0 < groups[0]["more_measured"] < 420

    headers = {"Prefer": "respond-async"}
    job = ok(api.post(desk.path("/shares"), json={"by": "Shop"}, headers=headers), 202)
    first = finished(api, job["id"])["result"]["groups"][0]
    table = csv_rows(api.get(desk.path("/shares/file"), params={"job": job["id"]}).content)
    assert [row["Shop"] for row in table] == ["7"] * 7 + ["'=north"] * 7
    assert float(table[0]["share"]) == first["shares"][0]["share"]

    ok(api.delete(desk.path(f"/pool/{rows[3]['id']}")), 204)  # its cell may have named a group
    refused(api.get(f"/jobs/{job['id']}"), 404, "unknown_job")


@on_sqlite_only
def test_what_cannot_be_grouped_is_refused_before_any_reading(api, world, new_desk):
    desk = Desk(api, [row | {"kind": "a"} for row in world.draw(Problem((0.5, 0.5), 3.0), 450)])
    for body, code, cause in [
        ({"by": "Date"}, "unknown_column", "'kind'"),
        ({"by": "id"}, "too_many_groups", "`period`"),
        ({"by": "kind", "period": "year"}, "not_dates", "'a'"),
        ({"period": "year"}, "invalid_request", "`by`"),
    ]:
        assert cause in refused(api.post(desk.path("/shares"), json=body), 422, code)
    assert not world.asked


@pytest.mark.parametrize(
    ("period", "expected"),
    [
        ("day", {"2024-03-04T23:30:00-08:00": "2024-03-04", "13/01/2024": "2024-01-13"}),
        ("month", {"03/04/2024": "2024-04", "25.12.2024 10:00": "2024-12", "2024": None}),
        ("month", {"03/04/2024": "2024-03", "12/25/24 9:05 PM": "2024-12", "2024-07": "2024-07"}),
        ("week", {"2021-01-03": "2020-W53", "Jan 4, 2021, 10:00": "2021-W01", "Monday": None}),
        ("quarter", {"31 March 2024": "2024-Q1", "20240401": "2024-Q2", "45000": None}),
        ("month", {"Wed Oct 10 20:19:24 +0000 2018": "2018-10", "201203": None, "24-03-31": None}),
        ("day", {"2024-03-04 10:00:00.123 UTC": "2024-03-04", "9" * 30 + "h": None}),
        ("year", {"03/04/2024": "2024", "1996": "1996", "May": None}),
    ],
)
def test_dates_as_people_write_them(period, expected):
    found = periods_of([day_part(text) for text in expected], period)
    assert list(found.values()) == list(expected.values())


@pytest.mark.parametrize("days", [["03/04/2024"], ["13/04/2024", "04/13/2024", "01/02/2024"]])
def test_dates_that_could_be_read_two_ways_are_refused(days):
    with pytest.raises(InvalidInput, match="day or its month first"):
        periods_of(days, "month")
