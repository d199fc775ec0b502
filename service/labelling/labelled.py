"""A pool as a table in the user's own columns, with a label beside each row."""

import asyncio
from collections.abc import AsyncIterator, Iterable
from typing import Any

from service.context import Context
from service.files.blocks import Answer, Block
from service.files.predictions import PredictionColumns
from service.files.writing import free_name
from service.labelling.batch import peoples_labels
from service.labelling.listing import as_given
from service.labelling.sample import read_answers
from service.labelling.scheme import scheme_of
from service.store.pool import Pool, StoredRow

ROWS_AT_ONCE = 500

Lines = list[list[Any]]


async def labelled_table(
    context: Context, pool: Pool, results: AsyncIterator[Block] | None, decisions: Iterable[str]
) -> AsyncIterator[Lines]:
    """The header, then the rows. `results` are a batch's, which has the columns `decisions`."""
    task = pool.task
    answers = await asyncio.to_thread(read_answers, context, task)
    multi_label = (await scheme_of(context, pool)).multi_label(answers.marks)
    of_a_batch = ["confidence", *decisions, "error"] if results else []
    ours = PredictionColumns(["label", "labelled_by", *of_a_batch])
    taken = [*pool.columns, *(title.strip().casefold() for title in pool.columns)]
    yield [[*pool.columns, *(free_name(title, taken, "linc_{}") for title in ours.titles)]]

    def lines(rows: list[StoredRow], answers: list[Answer]) -> Lines:
        pairs = zip(rows, ours.cells(Block.of(answers)), strict=True)
        return [[*map(row.columns.get, pool.columns), *cells] for row, cells in pairs]

    def with_results(block: Block) -> Lines:
        by_id = {row.id: row for row in context.pools.having(task, "id", block["id"])}
        kept = [each for each in block.rows() if each["id"] in by_id]
        return lines(
            [by_id[each["id"]] for each in kept],
            [each if each["labels"] is None else each | {"label": each["labels"]} for each in kept],
        )

    def with_answers(rows: list[StoredRow]) -> Lines:
        given = {
            name: {"label": as_given(labels, multi_label), "labelled_by": "person"}
            for name, labels in peoples_labels(context, task, rows).items()
        }
        return lines(rows, [given.get(row.id, {}) for row in rows])

    if results:
        async for found in results:
            yield await asyncio.to_thread(with_results, found)
        return
    after = 0
    while rows := await asyncio.to_thread(context.pools.page, task, after, ROWS_AT_ONCE):
        yield await asyncio.to_thread(with_answers, rows)
        after = rows[-1].number
