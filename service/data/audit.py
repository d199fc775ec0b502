"""An audit's rows: which live rows are kept, and which of those count in the running test.

They are a row set like a pool's. The queue draws them by rank, and `sample.py` scores them.
"""

import math
from dataclasses import dataclass
from datetime import datetime, timedelta

from service.data.draws import HOLD, MOST_ROWS_FETCHED_AHEAD, drawn_numbers
from service.data.record import Label, Row, Snapshot
from service.data.sample import persons_labels, scored_labels

ID_PREFIX = "audit-"
# Beyond this, the rows of highest rank are deleted.
MOST_WAITING_ROWS = 10_000
# A row's chance of being drawn, against that of a new row, falls by a factor of e in this time.
AGEING = timedelta(days=7)
RANK_OFFSET, RANK_SCALE = 2**15, 2**40
# The queue serves a row that was put off first, so this many never overtake it by chance.
MOST_ROWS_OVERTAKING = 2 * MOST_ROWS_FETCHED_AHEAD


@dataclass(frozen=True, slots=True)
class GivenAnswer:
    """What a version said of a live row."""

    version: int
    created_at: datetime
    probabilities: dict[str, float]  # by category, for the likeliest few
    chosen: list[str]  # categories
    confidence: float
    familiar: bool


@dataclass(frozen=True, slots=True)
class LiveRow:
    """A row on its way into the audit."""

    row: Row
    input_id: str | None  # the caller's own, by which it can be erased
    answer: GivenAnswer


def rank_at(time: datetime, exponential: float) -> int:
    """A rank for a row that came at `time`, from a random number of the exponential distribution.

    The rows of lowest rank are then a weighted random sample. Rows that come together, as in a
    batch, have the same chance. Older rows have less, so that a backlog cannot hide a new fall.
    """
    priority = math.log(max(exponential, 1e-300)) - time.timestamp() / AGEING.total_seconds()
    return int((priority + RANK_OFFSET) * RANK_SCALE)


def tested_rows(snapshot: Snapshot, audit: int) -> dict[int, Label | None]:
    """The rows that the running test counts, as they were drawn, each with its scored label.

    A served row without a person's label counts as wrong. But the test is looked at after every
    label, so it must wait for the rows that somebody is about to answer: a row counts once it is
    answered, or has been passed over.
    """
    labels = scored_labels(snapshot, persons_labels(snapshot))
    answered = labels.keys() | {label.row for label in snapshot.labels if label.action == "skip"}
    counted = answered | passed_over(snapshot, audit, answered)
    return {row: labels.get(row) for row in drawn_numbers(snapshot, audit) if row in counted}


def passed_over(snapshot: Snapshot, audit: int, answered: set[int]) -> set[int]:
    """The rows before an answered one of their own batch, and those that many have overtaken."""
    draws = [draw for draw in snapshot.draws if draw.row_set == audit]
    answered_draws = [draw for draw in draws for number in draw.rows if number in answered]
    overtaking = answered_draws[-MOST_ROWS_OVERTAKING:]
    found: set[int] = set()
    for draw in draws:
        is_overtaken = (
            len(overtaking) == MOST_ROWS_OVERTAKING
            and overtaking[0].created_at - draw.created_at > HOLD
        )
        places = [place for place, number in enumerate(draw.rows) if number in answered]
        end = len(draw.rows) if is_overtaken else max(places, default=0)
        found.update(draw.rows[:end])
    return found - answered
