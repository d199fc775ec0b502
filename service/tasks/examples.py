"""Listing and erasing a task's labelled rows."""

import asyncio

from linc.schemas.common import Page
from linc.schemas.tasks import StoredExample
from service.context import Context
from service.reading.rows import as_sent, hash_of
from service.store.erasure import erase
from service.store.members import Members, Role
from service.versions.cache import active_version
from service.versions.history import member_rows


async def list_examples(
    context: Context, task: str, number: int | None, cursor: int, limit: int
) -> Page[StoredExample]:
    state = await context.cache.state(task)
    number = number or active_version(task, state)
    return await asyncio.to_thread(_page, context, task, number, cursor, limit)


def _page(context: Context, task: str, number: int, cursor: int, limit: int) -> Page[StoredExample]:
    record = context.versions.get(task, number, "members", "summary")
    members, multi_label = Members(**record["members"]), record["summary"].get("multi_label", False)
    events = context.rows.events(
        task, members.having(Role.CURRENT | Role.SAMPLED), with_fields=False
    )
    sampled = {events[event]["id"] for event in members.having(Role.SAMPLED)}
    later = [
        (place, event)
        for place, event in enumerate(members.having(Role.CURRENT))
        if place > cursor and events[event]["hash"]
    ]
    items = [
        StoredExample(
            id=row.id,
            label=as_sent(row.labels, multi_label),
            demonstration=row.event in members.shown,
            representative=row.id in sampled,
            **row.fields,
        )
        for row in member_rows(context.rows, task, members, (event for _, event in later[:limit]))
        if not row.erased
    ]
    return Page(items=items, next=str(later[limit - 1][0]) if len(later) > limit else None)


async def erase_example(
    context: Context,
    task: str,
    example_id: str,
    version: int | None,
    *,
    force: bool,
    of_pool: bool = False,
) -> None:
    await context.cache.state(task)
    await asyncio.to_thread(
        erase, context.engine, task, example_id, version, hash_of, force=force, of_pool=of_pool
    )
    context.cache.forget(task)
