"""Splits a pool by the values in one of its columns, or by the period of the dates there."""

import re
from array import array
from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from linc.inference.arrays import Integers
from linc.schemas.common import Notice
from linc.schemas.shares import Period
from service.context import Context
from service.data.record import Row
from service.errors import InvalidInput
from service.files.cells import as_text, is_blank
from service.files.stored_cells import restored_cell
from service.files.table import plain_title
from service.pool.periods import day_part, periods_of
from service.prompts.labels import listed
from service.store.pool import Pool, PoolRows

MOST_GROUPS = 400
MOST_DAYS = 40_000
ROWS_AT_ONCE = 5_000
NUMBER = re.compile(r"-?\d+(\.\d+)?")

Ranks = dict[str | None, Integers]  # by a value, those of the rows that have it


@dataclass(frozen=True)
class Grouping:
    ranks: Ranks  # in the order of the values, and each group's in rising order
    warnings: list[Notice]


def column_named(pool: Pool, name: str) -> str:
    """As in a file's header, case and spacing do not count unless two columns differ by them."""
    if name in pool.columns:
        return name
    for column in pool.columns:
        if plain_title(column) == plain_title(name):
            return column
    raise InvalidInput(
        "unknown_column", f"`by` is {name!r}, and the pool has {listed(pool.columns)}."
    )


def grouping_of(context: Context, pool: Pool, name: str, period: Period | None) -> Grouping:
    """It goes through every row, and blocks."""
    column = column_named(pool, name)
    ranks = _ranks_by_value(context, pool, column, period)
    warnings: list[Notice] = []
    if period:
        ranks, warnings = _by_period(ranks, column, period)
    return Grouping({value: np.sort(ranks[value]) for value in sorted(ranks, key=_order)}, warnings)


def _ranks_by_value(context: Context, pool: Pool, column: str, period: Period | None) -> Ranks:
    found: dict[str | None, array[int]] = defaultdict(lambda: array("q"))
    for page in context.pools.pages(pool, PoolRows.page, ROWS_AT_ONCE):
        for row in page:
            value = _value_of(row, column)
            found[day_part(value) if value and period else value].append(row.rank)
        if len(found) > (MOST_DAYS if period else MOST_GROUPS):
            raise _too_many_groups(column, period)
    return {value: np.array(ranks) for value, ranks in found.items()}


def _value_of(row: Row, column: str) -> str | None:
    cell = restored_cell(row.columns, row.cell_types, column)
    return None if is_blank(cell) else as_text(cell).strip()


def _by_period(by_day: Ranks, column: str, period: Period) -> tuple[Ranks, list[Notice]]:
    period_of = periods_of([day for day in by_day if day is not None], period)
    undated = [day for day, name in period_of.items() if name is None]
    undated_rows = sum(len(by_day[day]) for day in undated)
    warnings = []
    if undated:
        fault = f"In {undated_rows} rows, {column!r} names no {period}, as in {undated[0]!r}."
        if 2 * undated_rows > sum(len(by_day[day]) for day in period_of):
            raise InvalidInput("not_dates", f"{fault} Dates are best written as 2024-03-31.")
        detail = f"{fault} They are counted with the rows that have no date."
        warnings.append(Notice(code="not_dates", detail=detail))

    parts = defaultdict(list)
    for day, ranks in by_day.items():
        parts[None if day is None else period_of[day]].append(ranks)
    if len(parts) > MOST_GROUPS:
        raise _too_many_groups(column, period)
    return {name: np.concatenate(ranks) for name, ranks in parts.items()}, warnings


def _too_many_groups(column: str, period: Period | None) -> InvalidInput:
    remedy = "Ask for a longer `period`." if period else "If it holds dates, give a `period`."
    return InvalidInput(
        "too_many_groups", f"{column!r} would make more than {MOST_GROUPS} groups. {remedy}"
    )


def _order(value: str | None) -> tuple[int, float, str]:
    """Numbers by their size, then texts, and last the rows with no value."""
    if value is None:
        return 2, 0, ""
    if NUMBER.fullmatch(value):
        return 0, float(value), value
    return 1, 0, value.casefold()
