"""Which rows a person should label next: some that teach the most, and some that measure."""

import asyncio
from itertools import chain, islice

from linc.schemas.common import Notice
from linc.schemas.pool import Queue, QueueItem, QueueRequest
from service.context import Context
from service.data.record import Row
from service.evidence.rules import place_of
from service.pool.view import LabelScheme, PoolView, label_scheme, read_view, view_of
from service.queue.audit_rows import next_audit_rows
from service.queue.learner import ANSWERS_A_ROUND, catch_up, keep_learning
from service.queue.opinions import next_opinions
from service.queue.shortlist import stored_shortlist
from service.queue.streams import Streams
from service.queue.typical import TYPICAL_ROWS, typical_numbers
from service.store.pool import Pool, PoolRows

# Random rows are fitted too, so they cost little. In a hunt nearly every one is a miss.
RANDOM_SHARE, RANDOM_SHARE_OF_A_HUNT = 0.3, 0.1


async def next_rows(context: Context, task: str, request: QueueRequest) -> Queue:
    """`request.labeller` must have been filled in from the caller's key, if it has one."""
    await context.audit_buffer.flush()
    state = await context.cache.state(task)
    pool = await asyncio.to_thread(context.pools.find, state)
    scheme = await asyncio.to_thread(label_scheme, context, state, pool)
    if pool is None:
        return await asyncio.to_thread(_serve, context, task, request, scheme, [])
    hunted = request.positive_label
    if hunted and scheme.labels() and hunted not in scheme.labels():
        # It is spelt otherwise, or it came in an answer.
        labels = (await asyncio.to_thread(read_view, context, task)).labels
        request = request.model_copy(update={"positive_label": labels[place_of(hunted, labels)]})

    typical: list[int] = []
    if request.purpose != "measure":
        if request.positive_label != pool.hunts.get(request.labeller or ""):
            pool = await asyncio.to_thread(_note_hunt, context, task, request)
        if not pool.task.active_version:
            typical = await typical_numbers(context, pool, scheme.settings.seed)
        if request.wait:
            await catch_up(context, pool)
    queue = await asyncio.to_thread(_serve, context, task, request, scheme, typical)
    keep_learning(context, task)
    return queue


def _note_hunt(context: Context, task: str, request: QueueRequest) -> Pool:
    labeller = request.labeller or ""
    with context.pools.writing(task) as pool:
        hunts = {name: label for name, label in pool.pool.hunts.items() if name != labeller}
        if request.positive_label:  # a new hunt is worth a round of learning
            hunts[labeller] = request.positive_label
            pool.set_pool(changes=pool.pool.changes + ANSWERS_A_ROUND)
        pool.set_pool(hunts=hunts)
    return context.pools.get(task)


def _serve(
    context: Context, task: str, request: QueueRequest, scheme: LabelScheme, typical: list[int]
) -> Queue:
    shortlist, trouble = stored_shortlist(context, task), context.learners.get(task, "trouble")
    ranking = shortlist.ranking(request.positive_label) if shortlist else []
    if shortlist and request.positive_label in shortlist.labels:
        ranking = ranking + typical
    else:
        ranking = typical + ranking

    labeller, labels = request.labeller or "", scheme.labels()
    brought = scheme.scope.naming.labels_of(context.audits.categories(task))
    served: list[Row] = []
    chosen: set[int] = set()
    with context.audits.writing(task) as sets:
        if (audit := sets.audit) and request.purpose != "fit":
            live = next_audit_rows(audit, labeller, request.count)
            if labeller and len(live) < request.count:
                snapshot = audit.snapshot(scheme.scope, audit.labelled_by_several())
                live += next_opinions(audit, snapshot, labeller, request.count - len(live))
            served += _with_text(audit, live)
        if pool := sets.pool:
            view = view_of(pool.pool, scheme, pool.snapshot(scheme.scope))
            if request.purpose != "fit":
                room = request.count - len(served)
                served += _with_text(pool, next_opinions(pool, view.snapshot, labeller, room))
            streams = Streams(pool, view, labeller)
            rest = request.model_copy(update={"count": request.count - len(served)})
            own = _interleaved(streams, ranking, rest, view)
            streams.save()
            served += _with_text(pool, own)
            chosen = {row.number for row in own} - streams.drawn
            labels = view.labels

    items = []
    for row in served:
        item = QueueItem(id=row.id, fields=row.fields, purpose="measure", suggestion=None)
        if row.number in chosen:  # people agree with what they are shown
            item.purpose = "fit"
            item.suggestion = shortlist.suggestion(row.number) if shortlist else None
        items.append(item)
    warnings = [Notice(**trouble)] if trouble else []
    labels = list(dict.fromkeys([*labels, *brought]))
    return Queue(items=items, labels=labels, multi_label=scheme.multi_label, warnings=warnings)


def _with_text(pool: PoolRows, rows: list[Row]) -> list[Row]:
    found = {row.number: row for row in pool.having("number", (row.number for row in rows))}
    return [found[row.number] for row in rows]


def _interleaved(
    streams: Streams, ranking: list[int], request: QueueRequest, view: PoolView
) -> list[Row]:
    """Random rows that were put off go first. Then each stream gets its share."""
    random, chosen = streams.random(), streams.chosen(ranking, request.count)
    if request.purpose == "fit":
        return list(islice(chosen, request.count))
    served = list(islice(streams.put_off(), request.count))
    if request.purpose == "measure":
        return served + list(islice(random, request.count - len(served)))

    share = RANDOM_SHARE_OF_A_HUNT if request.positive_label else RANDOM_SHARE
    taken = view.answers.keys() | streams.held
    count, measured = len(taken), len(taken & streams.drawn)
    while len(served) < request.count:
        count += 1
        is_due = measured + 1 <= share * (count - TYPICAL_ROWS)
        row = next(chain(random, chosen) if is_due else chain(chosen, random), None)
        if row is None:
            break
        served.append(row)
        measured += row.number in streams.drawn
    return served
