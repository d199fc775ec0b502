"""The unlabelled rows that the model has read, with what the latest fit makes of them.

Each round reads a few more, so the model's work follows the answers and not the pool's size.
"""

import asyncio
from functools import partial
from itertools import compress

import numpy as np
from pydantic import BaseModel

from calibrators.arrays import Floats
from calibrators.choosing import doubt, guess_by_words
from calibrators.classifier import Guesses
from calibrators.method import Fit
from linc.schemas.pool import Suggestion
from service.context import Context
from service.labelling.listing import as_given
from service.labelling.preparing import Prepared, read_unlabelled
from service.labelling.typical import opening, within
from service.reading.arrays import Array
from service.reading.rows import hash_of
from service.store.members import Role
from service.store.pool import StoredRow
from service.training.ingredients import Ingredients

MOST_ROWS = 2_000
ROWS_READ_PER_ANSWER, FEWEST_ROWS_READ = 12, 60
# About a quarter of a minute for the default model on one core.
CHARACTERS_A_ROUND, CHARACTERS_A_ROW = 40_000, 600
# A rare label's rows are first looked for by their words, in another part of the pool each round.
ROWS_SKIMMED, CHARACTERS_SKIMMED = 5_000, 2_000


class Shortlist(BaseModel):
    plan: str
    labels: list[str]
    multi_label: bool
    numbers: list[int]
    probabilities: Array
    confidence: Array
    chosen: Array
    reached_rank: int | None  # where the next round goes on

    def worth(self, hunted: str | None) -> Floats:
        if hunted in self.labels:
            return np.asarray(self.probabilities[:, self.labels.index(hunted)])
        return doubt(self.probabilities, self.multi_label)

    def ranking(self, hunted: str | None) -> list[int]:
        return [self.numbers[i] for i in np.argsort(-self.worth(hunted), kind="stable")]

    def suggestion(self, number: int) -> Suggestion | None:
        if number not in self.numbers:
            return None
        place = self.numbers.index(number)
        label = as_given(list(compress(self.labels, self.chosen[place])), self.multi_label)
        return Suggestion(label=label, confidence=self.confidence[place])


def stored_shortlist(context: Context, task: str) -> Shortlist | None:
    """It blocks."""
    found = context.learners.get(task, "shortlist")["shortlist"]
    return Shortlist.model_validate_json(found) if found else None


async def fitted_on(context: Context, made: Ingredients) -> Fit:
    """The classifier that a version would get, without the cross-validation."""
    data = made.gathered.data
    if made.rows:
        data = data.take(np.array([row.plays(Role.CURRENT) for row in made.rows]))
    work = partial(made.method.fit, data, **made.draft.options)
    return await context.fit(work, len(made.rows), len(made.draft.verbalizers))


async def next_shortlist(
    context: Context, prepared: Prepared, new_answers: int
) -> tuple[Shortlist, list[str]]:
    """And the hashes of the rows that have dropped off it."""
    pool, made = prepared.pool, prepared.made
    fit = await fitted_on(context, made)
    rows, reached_rank = await asyncio.to_thread(_candidates, context, prepared, new_answers)
    read, readable = await read_unlabelled(context, made, [row.fields for row in rows])
    rows = list(compress(rows, readable))
    guesses = await asyncio.to_thread(fit.classifier.classify, read)

    def shortlist(rows: list[StoredRow], guesses: Guesses) -> Shortlist:
        return Shortlist(
            plan=made.stored.key,
            labels=made.stored.plan.prompt.labels,
            multi_label=made.draft.multi_label,
            numbers=[row.number for row in rows],
            probabilities=guesses.probabilities.astype(np.float32),
            confidence=guesses.confidence.astype(np.float32),
            chosen=guesses.chosen,
            reached_rank=reached_rank,
        )

    best = np.argsort(-shortlist(rows, guesses).worth(pool.hunted), kind="stable")
    kept = Guesses(*(values[best[:MOST_ROWS]] for values in vars(guesses).values()))
    dropped = [hash_of(rows[i].fields) for i in best[MOST_ROWS:]]
    return shortlist([rows[i] for i in best[:MOST_ROWS]], kept), dropped


def _candidates(
    context: Context, prepared: Prepared, new_answers: int
) -> tuple[list[StoredRow], int | None]:
    """Those that have been read already, and as many more as this round can afford."""
    pool, made = prepared.pool, prepared.made
    typical = context.learners.get(pool.task, "typical")["typical"] or []
    before = stored_shortlist(context, pool.task)
    seen = {row.digest for row in made.draft.current}

    def unanswered(numbers: list[int]) -> list[StoredRow]:
        rows = {row.number: row for row in context.pools.having(pool.task, "number", numbers)}
        found = (rows[number] for number in numbers if number in rows)
        return [row for row in found if row.labels is None and not row.skipped]

    def one_of_each(rows: list[StoredRow]) -> list[StoredRow]:
        first = {row.digest: row for row in rows[::-1] if row.digest not in seen}
        return [row for row in rows if first.get(row.digest) is row]

    earlier = one_of_each(unanswered(before.numbers)) if before else []
    still_read = earlier if before and before.plan == made.stored.key else []
    seen |= {row.digest for row in still_read}
    count = max(ROWS_READ_PER_ANSWER * new_answers, FEWEST_ROWS_READ)
    hunting = pool.hunted in made.draft.verbalizers
    limit, start = ROWS_SKIMMED if hunting else count, before.reached_rank if before else None
    window = context.pools.untouched(pool.task, start, limit)
    if hunting:
        fresh = _likeliest_by_words(prepared, before, earlier, one_of_each(window))
    else:
        fresh = [*unanswered(typical), *earlier[: count // 2], *window]
    fresh = within(one_of_each(fresh)[:count], CHARACTERS_A_ROUND, CHARACTERS_A_ROW)

    seen |= {row.digest for row in fresh}
    if not hunting and (unread := next((row for row in window if row.digest not in seen), None)):
        return still_read + fresh, unread.rank + 1
    return still_read + fresh, window[-1].rank if len(window) == limit else None


def _likeliest_by_words(
    prepared: Prepared, before: Shortlist | None, earlier: list[StoredRow], rows: list[StoredRow]
) -> list[StoredRow]:
    """Learned from the answers, and from what the last fit thought of the rows that it read."""
    hunted, labelled = prepared.pool.hunted, prepared.made.draft.current
    known = [(row.fields, float(hunted in row.labels)) for row in labelled]
    if before and hunted in before.labels:
        chances = dict(zip(before.numbers, before.worth(hunted).tolist(), strict=True))
        known += [(row.fields, chances[row.number]) for row in earlier]
    if not (known and rows):
        return rows
    guessed = guess_by_words(
        [opening(fields, CHARACTERS_SKIMMED) for fields, _ in known],
        np.array([value for _, value in known]),
        [opening(row.fields, CHARACTERS_SKIMMED) for row in rows],
    )
    return [rows[i] for i in np.argsort(-guessed, kind="stable")]
