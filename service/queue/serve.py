"""Which rows a person should label next: some that teach the most, and some that measure."""

import asyncio
from itertools import chain, islice

from linc.schemas.common import Notice
from linc.schemas.pool import Queue, QueueItem, QueueRequest
from service.context import Context
from service.data.record import Row
from service.evidence.rules import place_of
from service.pool.view import LabelScheme, PoolView, label_scheme, read_view, view_of
from service.queue.learner import ANSWERS_A_ROUND, catch_up, keep_learning
from service.queue.shortlist import stored_shortlist
from service.queue.streams import Streams
from service.queue.typical import TYPICAL_ROWS, typical_numbers
from service.store.pool import Pool

# Random rows are fitted too, so they cost little. In a hunt nearly every one is a miss.
RANDOM_SHARE, RANDOM_SHARE_OF_A_HUNT = 0.3, 0.1


async def next_rows(context: Context, task: str, request: QueueRequest) -> Queue:
    """`request.labeller` must have been filled in from the caller's key, if it has one."""
    pool = await asyncio.to_thread(context.pools.get, task)
    scheme = await asyncio.to_thread(label_scheme, context, pool.task, pool)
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

    with context.pools.writing(task) as pool:
        view = view_of(pool.pool, scheme, pool.snapshot(scheme.scope))
        streams = Streams(pool, view, request.labeller or "")
        served = _interleaved(streams, ranking, request, view)
        streams.save()
        fields = {
            row.number: row.fields for row in pool.having("number", (x.number for x in served))
        }

    items = []
    for row in served:
        item = QueueItem(id=row.id, fields=fields[row.number], purpose="measure", suggestion=None)
        if row.number not in streams.drawn:  # people agree with what they are shown
            item.purpose = "fit"
            item.suggestion = shortlist.suggestion(row.number) if shortlist else None
        items.append(item)
    warnings = [Notice(**trouble)] if trouble else []
    return Queue(items=items, labels=view.labels, multi_label=scheme.multi_label, warnings=warnings)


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
