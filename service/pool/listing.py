"""Looking through a pool, and deleting it."""

import asyncio
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

from linc.schemas.pool import PoolPage, PoolRow, RowStatus
from service.context import Context
from service.data.record import Label, Row
from service.pool.view import PoolView, read_view
from service.reading.rows import as_sent
from service.store.pool import Pool


def searchable(text: str) -> str:
    return text.casefold().replace("\0", " ")


async def get_pool(context: Context, task: str) -> Pool:
    return await asyncio.to_thread(context.pools.get, task)


async def list_rows(
    context: Context,
    task: str,
    search: str,
    status: RowStatus | None,
    cursor: int,
    limit: int,
    *,
    only_fields: bool,
) -> PoolPage:
    """The rows that have every word of `search`, in any column that the caller may see."""
    view = await asyncio.to_thread(read_view, context, task)
    words, answered = searchable(search).split(), status in {"labelled", "skipped"}

    def matching() -> Iterator[Row]:
        after = cursor
        while True:
            with context.pools.reading(view.pool) as pool:
                page = pool.page(after, limit + 1, words, answered=answered)
            rows = [x for x in page if status in {None, _status(view.answers.get(x.number))}]
            if only_fields:
                rows = [replace(row, cells=None) for row in rows if _fields_have(row, words)]
            yield from rows
            if len(page) <= limit:
                return
            after = page[-1].number

    rows = await asyncio.to_thread(lambda: list(islice(matching(), limit + 1)))
    following = str(rows[limit - 1].number) if len(rows) > limit else None
    items = [_described(view, row) for row in rows[:limit]]
    unusable = await asyncio.to_thread(_count_textless, context, view.pool)
    return PoolPage(items=items, next=following, total=view.pool.size, unusable=unusable)


def _count_textless(context: Context, pool: Pool) -> int:
    with context.pools.reading(pool) as rows:
        return rows.count_textless()


def _fields_have(row: Row, words: list[str]) -> bool:
    text = searchable("\n".join([row.id, *row.fields.values()]))
    return all(word in text for word in words)


def _status(answer: Label | None) -> RowStatus:
    if answer is None:
        return "unlabelled"
    return "skipped" if answer.action == "skip" else "labelled"


def _described(view: PoolView, row: Row) -> PoolRow:
    answer = view.answers.get(row.number)
    described = PoolRow(
        id=row.id,
        fields=row.fields,
        columns=row.columns,
        label=None,
        labelled_by=None,
        labeller=(answer and answer.labeller) or None,
        skipped=_status(answer) == "skipped",
    )
    if answer and answer.action == "label":
        described.label = as_sent(view.names(answer), view.scheme.multi_label)
        described.labelled_by = "model" if answer.by_model else "person"
    return described


async def delete_pool(context: Context, task: str) -> None:
    await asyncio.to_thread(context.pools.delete, task)
    context.cache.forget(task)
