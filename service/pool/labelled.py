"""A pool as a table in the user's own columns, with a label beside each row. It blocks."""

import heapq
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice

from linc.columns import ResultColumns
from service.context import Context
from service.data.record import Row
from service.files.blocks import Answer, Block
from service.files.output import Output, Part, rows_at_once
from service.files.stored_cells import restored_cell
from service.pool.view import PoolView
from service.reading.rows import as_sent
from service.store.pool import PoolRows

ROWS_A_QUERY = 500
NO_TEXT: Answer = {"error": {"detail": "The row has no text that can be read."}}

Answered = Iterator[tuple[Row, Answer]]


def labelled_pool(
    context: Context, view: PoolView, columns: ResultColumns, results: Iterable[Block] | None
) -> Output:
    """With a batch's `results`, or else with the pool's answers."""
    pool = view.pool
    answered: Answered
    if results is None:
        answered = ((row, _answer_to(view, row)) for row in _paged(context, view, PoolRows.page))
    else:
        answered = _with_results(context, view, results)
    textless = ((row, NO_TEXT) for row in _paged(context, view, PoolRows.textless_page))
    rows = heapq.merge(answered, textless, key=lambda pair: pair[0].number)

    def parts() -> Iterator[Part]:
        while some := list(islice(rows, rows_at_once(len(pool.columns)))):
            own = [
                [restored_cell(row.columns, row.cell_types, column) for row, _ in some]
                for column in pool.columns
            ]
            yield [*own, *columns.values(Block.of([answer for _, answer in some]).__getitem__)]

    titles = [pool.titles.get(column, column) for column in pool.columns]
    return Output([*titles, *columns.titles_after(titles)], parts(), columns.kinds)


def _paged(
    context: Context, view: PoolView, read_page: Callable[[PoolRows, int, int], list[Row]]
) -> Iterator[Row]:
    return chain.from_iterable(context.pools.pages(view.pool, read_page, ROWS_A_QUERY))


def _answer_to(view: PoolView, row: Row) -> Answer:
    label = view.label_of(row)
    if label is None:
        return {"labelled_by": None}
    given = as_sent(view.names(label), view.scheme.multi_label)
    return {"label": given, "labelled_by": "model" if label.by_model else "person"}


def _with_results(context: Context, view: PoolView, results: Iterable[Block]) -> Answered:
    """Rows that have been erased since the batch are left out."""
    for block in results:
        with context.pools.reading(view.pool) as stored:
            by_id = {row.id: row for row in stored.having("id", block["id"])}
        for answer in block.rows():
            if answer["labels"] is not None:
                answer["label"] = answer["labels"]
            if answer["id"] in by_id:
                yield by_id[answer["id"]], answer
