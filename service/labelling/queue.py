"""Which rows a person should label next: some that teach the most, and some that measure."""

import asyncio
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from itertools import chain

from linc.schemas.common import Notice
from linc.schemas.pool import Queue, QueueItem, QueueRequest
from service.context import Context
from service.evidence.terms import place_of
from service.labelling.learner import ANSWERS_A_ROUND, catch_up, keep_learning, learned_of
from service.labelling.sample import Answers, read_answers
from service.labelling.scheme import Scheme, scheme_of
from service.labelling.shortlist import stored_shortlist
from service.labelling.typical import TYPICAL_ROWS, typical_numbers
from service.store.pool import Pool
from service.store.pool_marks import Mark, Marks

HOLD = timedelta(minutes=15)
# Random rows are fitted too, so they cost little. In a hunt nearly every one is a miss.
RANDOM_SHARE, RANDOM_SHARE_OF_A_HUNT = 0.3, 0.1
QUICKEST_PERSON = timedelta(seconds=0.5)


async def next_rows(context: Context, task: str, request: QueueRequest) -> Queue:
    pool = await asyncio.to_thread(context.pools.get, task)
    scheme = await scheme_of(context, pool)
    hunted, settled = request.positive_label, scheme.labels([])
    if hunted and settled and hunted not in settled:  # it is spelt otherwise, or came in an answer
        labels = scheme.labels((await asyncio.to_thread(read_answers, context, task)).marks)
        hunted = labels[place_of(hunted, labels)]

    typical: list[int] = []
    if request.purpose != "measure":
        if hunted != pool.hunted:
            pool = await asyncio.to_thread(_set_hunted, context, task, hunted)
        if not pool.active_version:
            typical = await typical_numbers(context, pool, scheme.settings.seed)
        if request.wait or (request.wait is None and await _outruns(context, pool)):
            await catch_up(context, pool)
    queue = await asyncio.to_thread(_serve, context, task, request, scheme, hunted, typical)
    keep_learning(context, task)
    return queue


def _set_hunted(context: Context, task: str, hunted: str | None) -> Pool:
    """A new hunt is worth a round of learning."""
    with context.marks.locked(task) as (pool, marks):
        marks.set_pool(hunted=hunted, changes=pool.changes + ANSWERS_A_ROUND * bool(hunted))
    return context.pools.get(task)


async def _outruns(context: Context, pool: Pool) -> bool:
    """A person is never kept waiting. A program would leave the learner behind for good."""
    learned, now = await learned_of(context, pool.task), datetime.now(UTC)

    def unlearned() -> list[Mark]:
        with context.marks.reading(pool.task) as marks:
            return marks.changed_since(learned.changes)

    new = await asyncio.to_thread(unlearned)
    began = min((mark.served_at or mark.answered_at or now for mark in new), default=now)
    return len(new) >= ANSWERS_A_ROUND and now - began < len(new) * QUICKEST_PERSON


@dataclass
class _Streams:
    """Each yields a row as it is to be marked, and leaves out those that somebody holds."""

    marks: Marks
    known: dict[int, Mark]
    count: int
    now: datetime

    def __post_init__(self) -> None:
        self.changed: dict[int, Mark] = {}
        self._reach = 2 * self.count + sum(not mark.answered for mark in self.known.values())

    def is_held(self, mark: Mark) -> bool:
        return mark.served_at is not None and self.now - mark.served_at < HOLD

    def _change(self, mark: Mark) -> Mark:
        self.known[mark.number] = self.changed[mark.number] = mark
        return mark

    def random(self) -> Iterator[Mark]:
        for blank in self.marks.unanswered(self._reach):
            mark = self._change(replace(self.known.get(blank.number, blank), drawn=True))
            if not self.is_held(mark):
                yield self._change(replace(mark, served_at=self.now))

    def chosen(self, ranking: Sequence[int]) -> Iterator[Mark]:
        """After `ranking`, any row. One whose text has been served comes last of all."""
        texts = {mark.digest for mark in self.known.values() if mark.answered or self.is_held(mark)}
        answered = {number for number, mark in self.known.items() if mark.answered}
        wanted = [number for number in ranking if number not in answered][: self._reach]
        found = {row.number: row for row in self.marks.rows("number", wanted)}
        rows = (found[number] for number in wanted if number in found)
        ranked = [Mark(row.number, row.id, row.digest, row.rank) for row in rows]
        others = self.marks.unanswered(self._reach, from_the_end=True)
        for may_repeat, blanks in ((False, chain(ranked, others)), (True, iter(others))):
            for blank in blanks:
                mark = self.known.get(blank.number, blank)
                if not (mark.drawn or self.is_held(mark)) and (
                    may_repeat or mark.digest not in texts
                ):
                    texts.add(mark.digest)
                    yield self._change(replace(mark, served_at=self.now))


def _serve(
    context: Context,
    task: str,
    request: QueueRequest,
    scheme: Scheme,
    hunted: str | None,
    typical: list[int],
) -> Queue:
    shortlist, found = stored_shortlist(context, task), context.learners.get(task, "trouble")
    ranking = shortlist.ranking(hunted) if shortlist else []
    hunts = bool(shortlist and hunted in shortlist.labels)
    ranking = ranking + typical if hunts else typical + ranking

    with context.marks.locked(task) as (_, marks):
        answers = Answers.of(marks)
        known = {mark.number: mark for mark in answers.marks}
        streams = _Streams(marks, known, request.count, datetime.now(UTC))
        served = _interleaved(streams, ranking, request, answers, bool(hunted))
        marks.put(streams.changed.values())
        fields = {row.id: row.fields for row in marks.rows("id", (mark.id for mark in served))}
    items = [
        QueueItem(
            id=mark.id,
            fields=fields[mark.id],
            purpose="measure" if mark.drawn else "fit",
            # People agree with what they are shown.
            suggestion=shortlist.suggestion(mark.number) if shortlist and not mark.drawn else None,
        )
        for mark in served
    ]
    return Queue(
        items=items,
        labels=scheme.labels(answers.marks),
        multi_label=scheme.multi_label(answers.marks),
        warnings=[Notice(**found["trouble"])] if found["trouble"] else [],
    )


def _interleaved(
    streams: _Streams, ranking: list[int], request: QueueRequest, answers: Answers, hunting: bool
) -> list[Mark]:
    random, chosen = streams.random(), streams.chosen(ranking)
    share = RANDOM_SHARE_OF_A_HUNT if hunting else RANDOM_SHARE
    # Rows that were drawn and given back are owed again.
    earlier = sum(mark.answered or streams.is_held(mark) for mark in answers.marks)
    measured = sum(mark.answered or streams.is_held(mark) for mark in answers.walked)
    served: list[Mark] = []
    while len(served) < request.count:
        order = [random] if request.purpose == "measure" else [chosen]
        if request.purpose == "auto":
            is_due = measured + 1 <= share * (earlier + len(served) + 1 - TYPICAL_ROWS)
            order = [random, chosen] if is_due else [chosen, random]
        if (mark := next(chain(*order), None)) is None:
            break
        served.append(mark)
        measured += mark.drawn
    return served
