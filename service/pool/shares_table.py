"""Shares as a table, with a row for each label in each group."""

from collections.abc import Iterator
from typing import Any

from linc.schemas.shares import CountedRows, Shares
from service.files.output import Output

TITLES = ("label", "share", "low", "high", "rows", "measured")


def shares_table(shares: Shares) -> Output:
    """With groups it has only theirs, so that no pivot table counts a row twice."""
    titles = ["kind", *TITLES] if shares.parent_shares else [*TITLES]
    if shares.groups is None:
        return Output.of_rows(titles, _rows(shares))
    rows = ([group.value, *row] for group in shares.groups for row in _rows(group))
    return Output.of_rows([shares.period or shares.by or "", *titles], rows)


def _rows(counted: CountedRows) -> Iterator[list[Any]]:
    for kind, shares in (("label", counted.shares), ("parent", counted.parent_shares or [])):
        for each in shares:
            low, high = each.interval or (None, None)
            row = [each.label, each.share, low, high, counted.rows, counted.measured]
            yield [kind, *row] if counted.parent_shares else row
