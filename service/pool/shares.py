"""Each label's share of a pool."""

import asyncio
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from itertools import compress

import numpy as np

from calibrators.arrays import Flags, Floats
from calibrators.classifier import Guesses
from calibrators.evidence import Evidence
from calibrators.promises.shares import Share, share_of
from linc.schemas.common import Notice
from linc.schemas.pool import LabelShare, Shares, SharesRequest
from service.context import Context
from service.data.record import Row
from service.data.sample import SampledRow
from service.errors import Conflict, Gone, InvalidInput
from service.evidence.outcomes import Outcomes, places_of
from service.fitting.cross_validation import fit_and_hold_out
from service.fitting.from_pool import read_pool_as_is, remember
from service.fitting.settings import has_waiting_settings
from service.pool.view import PoolView, read_view
from service.reading.reader import ReportProgress
from service.reading.rows import fields_of
from service.serving.stages import Stages
from service.versions.cache import CachedVersion
from service.versions.examples import examples_of

# The classifier reads a random part of a large pool. The intervals allow for that.
FEWEST_ROWS_READ, MOST_ROWS_READ, ROWS_READ_PER_LABEL = 2_000, 10_000, 8

NO_RANDOM_LABELS = Notice(
    code="no_random_labels",
    detail="No random row has been labelled, so these are only the classifier's guesses. They can "
    "be far off, and there is no telling how far.",
    remedy="Label about 100 rows of purpose `measure`.",
)


async def shares_of(
    context: Context,
    task: str,
    request: SharesRequest,
    progress: ReportProgress | None = None,
    job_id: str | None = None,
) -> Shares:
    view = await asyncio.to_thread(read_view, context, task)
    sample = view.sample()
    rows = await asyncio.to_thread(_rows_to_read, context, view, sample)
    found = await _guesses_with_student(context, view, rows, progress)
    labels, guesses = found or await _guesses_of_a_new_fit(context, task, rows, progress)
    count = partial(_count, view, labels, rows, guesses, request.confidence_level)
    shares = await asyncio.to_thread(count)
    if job_id:
        result = shares.model_dump(mode="json")
        await asyncio.to_thread(context.jobs.end, job_id, "succeeded", result=result)
    return shares


def _rows_to_read(context: Context, view: PoolView, sample: Sequence[SampledRow]) -> list[Row]:
    """A random part of the pool that takes in the sample, erased rows too."""
    size = len(sample)
    count = max(FEWEST_ROWS_READ, min(ROWS_READ_PER_LABEL * size, MOST_ROWS_READ), 2 * size)
    with context.pools.reading(view.pool) as pool:
        rows = pool.by_rank(-1, count)
    if not rows:
        raise InvalidInput("no_rows", "The pool has no rows.")
    return rows + [each.row for each in sample if each.row.erased]


async def _guesses_of_a_new_fit(
    context: Context, task: str, rows: list[Row], progress: ReportProgress | None
) -> tuple[list[str], Guesses]:
    """The declared labels, and each row's guess by a fit on today's answers."""
    inputs = await read_pool_as_is(context, task, progress)
    living = np.flatnonzero([not row.erased for row in rows])
    found = await inputs.stored.read(context.reader(), [rows[i].fields for i in living], progress)
    await remember(context, inputs)

    def guess() -> Guesses:
        fitted = fit_and_hold_out(inputs)
        guesses = Guesses.blank(len(rows), len(inputs.draft.labels))
        places = living[found.readable]
        read = inputs.coding.added_to(found.rows, [rows[place].columns for place in places])
        guesses.put(places, fitted.fit.classifier.classify(read))
        if fitted.held_out:
            texts = np.array([row.fingerprint for row in inputs.rows.rows])
            _put_held_out(guesses, rows, fitted.held_out, places_of(texts))
        return guesses

    return list(inputs.draft.verbalizers), await context.fit(guess, *inputs.size)


def _put_held_out(
    guesses: Guesses, rows: list[Row], held_out: Evidence, place_of: dict[int, int]
) -> Flags:
    """A labelled row's guess is by a fit without it. Its own label would make it look right."""
    learned = np.array([row.fingerprint in place_of for row in rows])
    places = [place_of[row.fingerprint] for row in compress(rows, learned)]
    guesses.put(learned, held_out[np.array(places, dtype=int)].guesses)
    return learned


async def _guesses_with_student(
    context: Context, view: PoolView, rows: list[Row], progress: ReportProgress | None
) -> tuple[list[str], Guesses] | None:
    """The same from the active version, if its student can spare the model most of the reading."""
    cached = await _version_with_student(context, view)
    if cached is None:
        return None
    stored = await asyncio.to_thread(context.versions.get, cached.task, cached.number, "unscored")
    unscored = Outcomes.load(stored["unscored"]) if stored["unscored"] else None
    guesses = Guesses.blank(len(rows), len(cached.version.labels))
    is_guessed = np.array([row.erased for row in rows])
    for outcomes in filter(None, (cached.assessment.history.estimate, unscored)):
        place_of = places_of(outcomes.facts["fingerprint"])
        is_guessed |= _put_held_out(guesses, rows, outcomes.evidence, place_of)

    examples = await asyncio.to_thread(examples_of, context.record, cached)
    learned = {row.fingerprint for row in examples}
    shown = {row.fingerprint for row in examples if row.number in cached.row_use.shown}
    guessed = {row.fingerprint for row in compress(rows, is_guessed)}
    sampled = {each.row.fingerprint for each in view.sample()}
    if (sampled & learned) - guessed - shown:
        return None  # it has no fair guess for some random rows
    names = cached.version.plan.prompt.template.fields
    if fields := [fields_of(row.fields, names, row.id) for row in compress(rows, ~is_guessed)]:
        stages = Stages(context, cached, context.reader(), progress=progress)
        guesses.put(~is_guessed, (await stages.respond(fields)).guesses)
    return cached.version.details.labels, guesses


async def _version_with_student(context: Context, view: PoolView) -> CachedVersion | None:
    """The active one, if it has a student at work and knows every label that the pool has."""
    task = view.pool.task
    if not task.active_version or has_waiting_settings(view.pool, view.scheme.scope):
        return None
    with suppress(Conflict, Gone):
        cached = await context.cache.load(task.name, task.active_version)
        knows_labels = set(view.labels) <= set(cached.version.labels)
        if "student" in cached.version.stages("auto") and knows_labels:
            await context.model_check.ensure(cached)
            return cached
    return None


def _count(
    view: PoolView, declared: list[str], rows: list[Row], guesses: Guesses, level: float
) -> Shares:
    labels, sample = sorted(declared), view.sample()
    size = max(view.pool.size, len(rows))
    measured = sum(each.has_label for each in sample)
    estimates: Floats = guesses.probabilities.mean(axis=0)
    found: list[Share] = []
    if measured:
        sampled, has_it, lacks_it = _what_the_sample_says(view, rows, labels)
        share = partial(share_of, sampled=sampled, rows=size, level=level)
        found = list(map(share, guesses.chosen.T, has_it.T, lacks_it.T))
        estimates = np.array([each.estimate for each in found])

    # Whatever the sample says, the rows that people have labelled are what they are.
    by_people = [label for label in view.labelled if label.is_persons_label]
    counts = Counter(name for label in by_people for name in view.names(label))
    least = np.array([counts[label] for label in labels]) / view.pool.size
    most = least + 1 - len(by_people) / view.pool.size
    estimates = np.clip(estimates, least, most)
    beyond = (estimates - least).sum()
    if not view.scheme.multi_label and beyond > 0:
        estimates = least + (estimates - least) * (1 - least.sum()) / beyond

    def described(label: str) -> LabelShare:
        i = labels.index(label)
        if not found:
            return LabelShare(label=label, share=estimates[i], interval=None)
        low, high = np.clip([found[i].low, found[i].high], least[i], most[i])
        interval = min(low, estimates[i]), max(high, estimates[i])
        return LabelShare(label=label, share=estimates[i], interval=interval)

    return Shares(
        rows=view.pool.size,
        measured=measured,
        confidence_level=level,
        shares=list(map(described, declared)),
        warnings=view.warnings() + ([] if found else [NO_RANDOM_LABELS]),
    )


def _what_the_sample_says(
    view: PoolView, rows: list[Row], labels: list[str]
) -> tuple[Flags, Flags, Flags]:
    """Which rows are sampled; and by row and label, which surely have it and which surely lack it.

    Nothing is sure of a row without a label, or an erased one. A correction leaves both open.
    """
    by_number = {each.row.number: each for each in view.sample()}
    sampled = np.array([row.number in by_number for row in rows])
    has_it, lacks_it = np.zeros((2, len(rows), len(labels)), dtype=bool)
    for index in np.flatnonzero(sampled):
        each = by_number[rows[index].number]
        if each.has_label and not each.row.erased:
            answer = view.answers.get(each.row.number)
            today = view.names(answer) if answer and answer.is_persons_label else each.row.labels
            first, latest = np.isin(labels, each.row.labels), np.isin(labels, today)
            has_it[index], lacks_it[index] = first & latest, ~first & ~latest
    return sampled, has_it, lacks_it
