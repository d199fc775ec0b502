"""The rows that one person has labelled, and another should."""

from service.data.draws import drawn_numbers
from service.data.opinions import open_disputes, votes_by_row, wants_second_opinion
from service.data.record import Row, Snapshot
from service.data.teaching import standing_labels
from service.store.pool import PoolWriter


def next_opinions(pool: PoolWriter, snapshot: Snapshot, labeller: str, count: int) -> list[Row]:
    """Hold up to `count` rows for the labeller: disputes, and then second opinions.

    Somebody without a name gets none, since the first label may have been their own.
    """
    if not labeller:
        return []
    standing = standing_labels(snapshot)
    votes = votes_by_row(snapshot, standing)
    second = [
        number
        for number in drawn_numbers(snapshot, pool.pool.row_set)
        if len(votes.get(number, ())) == 1
        and wants_second_opinion(snapshot.rows[number], pool.pool.second_opinions)
    ]
    own = {label.row for label in standing if label.labeller == labeller and not label.by_model}
    not_to_ask = own | pool.holders().keys()
    wanted = (snapshot.rows[x] for x in open_disputes(snapshot, votes, standing) + second)
    rows = [row for row in wanted if not row.erased and row.number not in not_to_ask][:count]
    pool.hold([row.number for row in rows], labeller)
    return rows
