"""Which of a pool's rows came by chance.

Every row has a random rank, and the queue draws rows in that order. A row that was chosen and
answered earlier is drawn when its turn comes: leaving such rows out would leave the easy ones.
"""

from collections.abc import Iterator
from datetime import timedelta

from service.data.record import Draw, Row, Snapshot

# How long a row stays with whoever was served it.
HOLD = timedelta(minutes=15)
# A front end fetches a few rows ahead, and gives them back unseen when the person stops.
MOST_ROWS_FETCHED_AHEAD = 10


def reach_of(snapshot: Snapshot, pool: int) -> int:
    """The rank up to which every row has been drawn."""
    draws = _draws_from(snapshot, pool)
    return draws[-1].reach if draws else -1


def drawn_numbers(snapshot: Snapshot, pool: int) -> list[int]:
    return [number for draw in _draws_from(snapshot, pool) for number in draw.rows]


def drawn_so_far(snapshot: Snapshot, pool: int) -> list[Row]:
    """The rows that are a random sample of the pool as it is now."""
    excused, reach = excused_rows(snapshot, pool), reach_of(snapshot, pool)
    rows = (snapshot.rows[number] for number in drawn_numbers(snapshot, pool))
    return [row for row in rows if row.rank <= reach and row.number not in excused]


def pool_states(snapshot: Snapshot, pool: int) -> Iterator[tuple[int, list[Row]]]:
    """A random sample of the pool as it was between uploads, and when drawing from it began."""
    draws, excused = _draws_from(snapshot, pool), excused_rows(snapshot, pool)
    drawn: list[Row] = []
    began = 0
    for index, draw in enumerate(draws):
        if not draw.rows:  # an upload
            began = 0
            continue
        began = began or draw.number
        drawn += [snapshot.rows[number] for number in draw.rows if number not in excused]
        if index == len(draws) - 1 or not draws[index + 1].rows:
            yield began, [row for row in drawn if row.rank <= draw.reach]


def excused_rows(snapshot: Snapshot, pool: int) -> set[int]:
    """The drawn rows that nobody has had their turn at. They do not count yet."""
    draws = _draws_from(snapshot, pool)
    answered_at: dict[int, int] = {}
    given_back = set()
    for label in snapshot.labels:
        if label.action == "give_back":
            given_back.add(label.row)
        elif label.action != "retract" and not label.by_model:
            answered_at.setdefault(label.row, label.number)

    # One batch for each labeller. With more, taking rows one by one would let any be passed over.
    open_batches: dict[str, Draw] = {}
    for draw in draws:
        is_held = snapshot.scope.answers_at - draw.created_at < HOLD
        is_begun = any(answered_at.get(number, 0) > draw.number for number in draw.rows)
        if is_held and not is_begun and not answered_at.keys() >= set(draw.rows):
            open_batches[draw.labeller] = draw
    in_open_batches = {number for draw in open_batches.values() for number in draw.rows}

    # Only at the very end of the order, where leaving rows out just ends the sample sooner.
    fetched_ahead: list[int] = []
    last_first = ((draw, number) for draw in reversed(draws) for number in reversed(draw.rows))
    for draw, number in last_first:
        if number in in_open_batches or answered_at.get(number, draw.number) < draw.number:
            continue
        if number in answered_at or number not in given_back:
            break
        fetched_ahead.append(number)
    return in_open_batches | set(fetched_ahead[:MOST_ROWS_FETCHED_AHEAD])


def _draws_from(snapshot: Snapshot, pool: int) -> list[Draw]:
    return [draw for draw in snapshot.draws if draw.row_set == pool]
