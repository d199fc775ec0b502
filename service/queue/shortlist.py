"""The unlabelled rows that the model has read, with what the latest fit makes of them.

Each round reads a few more, so the model's work follows the answers and not the pool's size.
"""

import asyncio
from functools import partial
from itertools import compress

import numpy as np
from pydantic import BaseModel

from calibrators.choosing import doubt, guess_by_words
from linc.inference.arrays import Floats
from linc.inference.guesses import Guesses
from linc.schemas.pool import Suggestion
from service.context import Context
from service.data.record import LAST_RANK, Row
from service.data.teaching import answers
from service.data.texts import Fields, exact_hash
from service.fitting.cross_validation import fit_only
from service.fitting.inputs import FitInputs
from service.queue.typical import untouched_rows
from service.reading.arrays import Array
from service.reading.openings import opening, within
from service.reading.rows import as_sent
from service.store.pool import Pool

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
    reached_rank: int  # where the next round goes on

    def worth(self, hunted: str | None) -> Floats:
        """How much each row is worth labelling: its chance of being `hunted`, or else the doubt."""
        if hunted in self.labels:
            return np.asarray(self.probabilities[:, self.labels.index(hunted)])
        return doubt(self.probabilities, self.multi_label)

    def ranking(self, hunted: str | None) -> list[int]:
        return [self.numbers[i] for i in np.argsort(-self.worth(hunted), kind="stable")]

    def suggestion(self, number: int) -> Suggestion | None:
        if number not in self.numbers:
            return None
        place = self.numbers.index(number)
        label = as_sent(list(compress(self.labels, self.chosen[place])), self.multi_label)
        return Suggestion(label=label, confidence=self.confidence[place])


def stored_shortlist(context: Context, task: str) -> Shortlist | None:
    found = context.learners.get(task, "shortlist")
    return Shortlist.model_validate_json(found) if found else None


def latest_hunt(pool: Pool) -> str | None:
    """Where several people hunt, the model reads for the one who began last."""
    return next(reversed(pool.hunts.values()), None)


async def next_shortlist(
    context: Context, pool: Pool, inputs: FitInputs, new_answers: int
) -> tuple[Shortlist, list[str]]:
    """The shortlist after a fit on today's answers, and the hashes of the rows that left it."""
    fit = await context.fit(partial(fit_only, inputs, inputs.rows.teaches), *inputs.size)
    rows, reached_rank = await asyncio.to_thread(_candidates, context, pool, inputs, new_answers)
    found = await inputs.stored.read(context.reader(), [row.fields for row in rows])
    rows = list(compress(rows, found.readable))
    read = inputs.coding.added_to(found.rows, [row.columns for row in rows])
    guesses = await asyncio.to_thread(fit.classifier.classify, read)

    def shortlist(rows: list[Row], guesses: Guesses) -> Shortlist:
        return Shortlist(
            plan=inputs.stored.key,
            labels=inputs.draft.labels,
            multi_label=inputs.draft.multi_label,
            numbers=[row.number for row in rows],
            probabilities=guesses.probabilities.astype(np.float32),
            confidence=guesses.confidence.astype(np.float32),
            chosen=guesses.chosen,
            reached_rank=reached_rank,
        )

    best_first = np.argsort(-shortlist(rows, guesses).worth(latest_hunt(pool)), kind="stable")
    kept, dropped = best_first[:MOST_ROWS], best_first[MOST_ROWS:]
    unneeded = [exact_hash(rows[index].fields) for index in dropped]
    return shortlist([rows[index] for index in kept], guesses[kept]), unneeded


def _candidates(
    context: Context, pool: Pool, inputs: FitInputs, new_answers: int
) -> tuple[list[Row], int]:
    """The rows that have been read already, as many more as a round affords, and its last rank."""
    task, draft, hunted = pool.task, inputs.draft, latest_hunt(pool)
    before, answered = stored_shortlist(context, task.name), answers(draft.snapshot())
    seen = {row.fingerprint for row in draft.examples}

    def unanswered(numbers: list[int]) -> list[Row]:
        rows = context.record.rows(task, (x for x in numbers if x not in answered))
        return [rows[number] for number in numbers if number in rows]

    def unseen_texts(rows: list[Row]) -> list[Row]:
        first: dict[int, Row] = {}
        for row in rows:
            first.setdefault(row.fingerprint, row)
        return [row for text, row in first.items() if text not in seen]

    earlier = unseen_texts(unanswered(before.numbers)) if before else []
    still_read = earlier if before and before.plan == inputs.stored.key else []
    seen |= {row.fingerprint for row in still_read}

    count = max(ROWS_READ_PER_ANSWER * new_answers, FEWEST_ROWS_READ)
    is_hunting = hunted in draft.verbalizers
    limit = ROWS_SKIMMED if is_hunting else count
    window = untouched_rows(context, pool, before.reached_rank if before else LAST_RANK, limit)
    if is_hunting:
        known = [(row.fields, float(hunted in row.labels)) for row in draft.examples]
        if before and hunted in before.labels:
            chances = dict(zip(before.numbers, before.worth(hunted).tolist(), strict=True))
            known += [(row.fields, chances[row.number]) for row in earlier]
        fresh = _likeliest_by_words(known, unseen_texts(window))
    else:
        typical = context.learners.get(task.name, "typical") or []
        fresh = [*unanswered(typical), *earlier[: count // 2], *window]
    fresh = within(unseen_texts(fresh)[:count], CHARACTERS_A_ROUND, CHARACTERS_A_ROW)
    seen |= {row.fingerprint for row in fresh}

    reached_rank = window[-1].rank if len(window) == limit else LAST_RANK
    if not is_hunting and (unread := unseen_texts(window)):
        reached_rank = unread[0].rank + 1
    return still_read + fresh, reached_rank


def _likeliest_by_words(known: list[tuple[Fields, float]], rows: list[Row]) -> list[Row]:
    """`known` are texts with their chance of being the hunted label: answers, and guesses."""
    if not (known and rows):
        return rows
    guessed = guess_by_words(
        [opening(fields, CHARACTERS_SKIMMED) for fields, _ in known],
        np.array([chance for _, chance in known]),
        [opening(row.fields, CHARACTERS_SKIMMED) for row in rows],
    )
    return [rows[index] for index in np.argsort(-guessed, kind="stable")]
