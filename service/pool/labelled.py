"""A pool as a table in the user's own columns, with a label beside each row."""

import asyncio
from collections.abc import AsyncIterator, Iterable
from typing import Any

from service.context import Context
from service.data.record import Row
from service.files.blocks import Answer, Block
from service.files.predictions import PredictionColumns
from service.files.writing import free_name
from service.pool.view import read_view
from service.reading.rows import as_sent
from service.store.pool import Pool

ROWS_AT_ONCE = 500

Lines = list[list[Any]]


async def labelled_table(
    context: Context, pool: Pool, results: AsyncIterator[Block] | None, decisions: Iterable[str]
) -> AsyncIterator[Lines]:
    """The header, then the rows. `results` are a batch's, which has the columns `decisions`."""
    view = await asyncio.to_thread(read_view, context, pool.task.name)
    of_a_batch = ["confidence", *decisions, "error"] if results else []
    ours = PredictionColumns(["label", "labelled_by", *of_a_batch])
    taken = [*pool.columns, *(title.strip().casefold() for title in pool.columns)]
    yield [[*pool.columns, *(free_name(title, taken, "linc_{}") for title in ours.titles)]]

    def lines(rows: list[Row], answers: list[Answer]) -> Lines:
        pairs = zip(rows, ours.cells(Block.of(answers)), strict=True)
        return [[*map(row.columns.get, pool.columns), *cells] for row, cells in pairs]

    def with_results(block: Block) -> Lines:
        with context.pools.reading(pool) as stored:
            by_id = {row.id: row for row in stored.having("id", block["id"])}
        kept = [each for each in block.rows() if each["id"] in by_id]
        return lines(
            [by_id[each["id"]] for each in kept],
            [each if each["labels"] is None else each | {"label": each["labels"]} for each in kept],
        )

    def answer_to(row: Row) -> Answer:
        label = view.label_of(row)
        if label is None:
            return {}
        given = as_sent(view.names(label), view.scheme.multi_label)
        return {"label": given, "labelled_by": "model" if label.by_model else "person"}

    def with_answers(rows: list[Row]) -> Lines:
        return lines(rows, list(map(answer_to, rows)))

    def page(after: int) -> list[Row]:
        with context.pools.reading(pool) as stored:
            return stored.page(after, ROWS_AT_ONCE)

    if results:
        async for found in results:
            yield await asyncio.to_thread(with_results, found)
        return
    after = 0
    while rows := await asyncio.to_thread(page, after):
        yield await asyncio.to_thread(with_answers, rows)
        after = rows[-1].number
