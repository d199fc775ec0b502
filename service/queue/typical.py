"""The first rows to label: varied, and each like many others. They need no language model."""

import asyncio

from calibrators.choosing import typical_rows
from service.context import Context
from service.data.record import LAST_RANK, Row
from service.reading.openings import vectors_of, within
from service.store.pool import Pool

# More are worth less than doubtful rows, even with 77 labels.
TYPICAL_ROWS = 20
# What an embedder on one core gets through in about ten seconds.
MOST_ROWS_COMPARED, MOST_CHARACTERS_COMPARED = 1_500, 120_000


async def typical_numbers(context: Context, pool: Pool, seed: int) -> list[int]:
    """The numbers of the pool's typical rows. They are worked out once, and kept."""
    found = await asyncio.to_thread(context.learners.get, pool.task.name, "typical")
    if found is not None:
        return list(found)
    rows = await asyncio.to_thread(untouched_rows, context, pool, LAST_RANK, MOST_ROWS_COMPARED)
    rows = within(rows, MOST_CHARACTERS_COMPARED)
    numbers = [row.number for row in rows]
    if len(rows) > TYPICAL_ROWS:
        vectors = await vectors_of(rows, context.embedders.default)
        numbers = [
            numbers[i] for i in await asyncio.to_thread(typical_rows, vectors, TYPICAL_ROWS, seed)
        ]
    await asyncio.to_thread(context.learners.save, pool.task, {"typical": numbers})
    return numbers


def untouched_rows(context: Context, pool: Pool, below: int, limit: int) -> list[Row]:
    with context.pools.reading(pool) as rows:
        return rows.from_the_end(below, limit, untouched=True)
