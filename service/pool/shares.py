"""Each label's share of a pool, and of each group of its rows."""

import asyncio
import math
from collections.abc import Iterator, Sequence
from itertools import compress

import numpy as np

from calibrators.promises.shares import rows_to_narrow
from linc.schemas.common import Notice
from linc.schemas.shares import CountedRows, GroupShares, Shares, SharesRequest
from service.context import Context
from service.data.record import Row
from service.data.sample import SampledRow
from service.errors import InvalidInput
from service.pool.grouping import Grouping, grouping_of
from service.pool.guessing import guesses_for
from service.pool.tally import Part, ReadRows, Tally
from service.pool.view import PoolView, read_view
from service.reading.reader import ReportProgress

# The classifier reads a random part of a large pool. The intervals allow for that.
FEWEST_ROWS_READ, MOST_ROWS_READ, ROWS_READ_PER_LABEL = 2_000, 10_000, 8
FEWEST_ROWS_READ_OF_A_GROUP = 20
WANTED_MARGIN = 0.1

NO_RANDOM_LABELS = Notice(
    code="no_random_labels",
    detail="No random row has been labelled, so these are only the classifier's guesses. They can "
    "be far off, and there is no telling how far.",
    remedy="Label about 100 rows of purpose `measure`.",
)


async def shares_of(
    context: Context,
    task: str,
    request: SharesRequest,
    progress: ReportProgress | None = None,
    job_id: str | None = None,
) -> Shares:
    view = await asyncio.to_thread(read_view, context, task)
    grouping = None
    if request.by is not None:
        grouping = await asyncio.to_thread(
            grouping_of, context, view.pool, request.by, request.period
        )
    of_pool = await asyncio.to_thread(_rows_to_read, context, view, view.sample())
    rows = of_pool + await asyncio.to_thread(
        _more_of_small_groups, context, view, grouping, of_pool
    )
    read = ReadRows(rows, *await guesses_for(context, view, rows, progress))
    shares = await asyncio.to_thread(_count, view, request, read, len(of_pool), grouping)
    if job_id:
        result = shares.model_dump(mode="json")
        await asyncio.to_thread(context.jobs.end, job_id, "succeeded", result=result)
    return shares


def _rows_to_read(context: Context, view: PoolView, sample: Sequence[SampledRow]) -> list[Row]:
    """A random part of the pool that takes in the sample, erased rows too."""
    size = len(sample)
    count = max(FEWEST_ROWS_READ, min(ROWS_READ_PER_LABEL * size, MOST_ROWS_READ), 2 * size)
    with context.pools.reading(view.pool) as pool:
        rows = pool.by_rank(-1, count)
    if not rows:
        raise InvalidInput("no_rows", "The pool has no rows.")
    return rows + [each.row for each in sample if each.row.erased]


def _more_of_small_groups(
    context: Context, view: PoolView, grouping: Grouping | None, of_pool: Sequence[Row]
) -> list[Row]:
    """The next rows by rank, so that what is read of each group is still a random part of it."""
    if grouping is None:
        return []
    firsts = (ranks[:FEWEST_ROWS_READ_OF_A_GROUP].tolist() for ranks in grouping.ranks.values())
    wanted = set().union(*firsts) - {row.rank for row in of_pool}
    with context.pools.reading(view.pool) as pool:
        return pool.having("rank", sorted(wanted))


def _count(
    view: PoolView, request: SharesRequest, read: ReadRows, of_pool: int, grouping: Grouping | None
) -> Shares:
    """The first `of_pool` rows that were read are a random part of the whole pool."""
    level = request.confidence_level
    by_people = [label for label in view.labelled if label.is_persons_label]
    whole = Part(view.pool.size, np.arange(of_pool), by_people)
    by_label = Tally(view, read, {}, whole, level)
    parents = view.scheme.settings.parents
    by_parent = Tally(view, read, parents, whole, level) if parents else None

    def counted(part: Part) -> CountedRows:
        return CountedRows(
            rows=part.size,
            measured=by_label.measured(part),
            shares=by_label.shares(part),
            parent_shares=by_parent.shares(part) if by_parent else None,
        )

    shares = Shares(**dict(counted(whole)), **dict(request), warnings=view.warnings())
    if not shares.measured:
        shares.warnings.append(NO_RANDOM_LABELS)
    if grouping:
        shares.warnings += grouping.warnings
        shares.groups = []
        for value, part in _parts_of(view, read.rows, whole, grouping):
            if len(part.places):  # or else its rows have been erased meanwhile
                shares.groups.append(_group_shares(value, counted(part), level))
    return shares


def _parts_of(
    view: PoolView, read: Sequence[Row], whole: Part, grouping: Grouping
) -> Iterator[tuple[str | None, Part]]:
    read_ranks = np.array([row.rank for row in read])
    labelled_ranks = np.array([view.snapshot.rows[label.row].rank for label in whole.by_people])
    erased = np.flatnonzero([row.erased for row in read])
    for value, ranks in grouping.ranks.items():
        own = np.flatnonzero(np.isin(read_ranks, ranks))
        # An erased row's group is not known, so each group bears its share of them, rounded up.
        borne = erased[: math.ceil(len(erased) * len(ranks) / whole.size)]
        by_people = list(compress(whole.by_people, np.isin(labelled_ranks, ranks)))
        yield value, Part(len(ranks), np.concatenate([own, borne]), by_people)


def _group_shares(value: str | None, counted: CountedRows, level: float) -> GroupShares:
    intervals = [each.interval or (0.0, 1.0) for each in counted.shares]
    margin = max(high - low for low, high in intervals) / 2
    more = rows_to_narrow(margin, WANTED_MARGIN, counted.measured, counted.rows, level)
    return GroupShares(value=value, more_measured=more, **dict(counted))
