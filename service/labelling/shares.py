"""Each label's share of a pool."""

import asyncio
from collections import Counter
from contextlib import suppress
from functools import partial
from itertools import compress

import numpy as np

from calibrators.arrays import Flags, Floats
from calibrators.classifier import Guesses
from calibrators.promises.shares import Share, share_of
from calibrators.readings import Readings
from linc.schemas.common import Notice
from linc.schemas.pool import LabelShare, Shares, SharesRequest
from service.context import Context
from service.errors import Conflict, Gone, InvalidInput
from service.labelling.preparing import prepare_as_is, read_unlabelled, remember
from service.labelling.sample import Answers, read_answers
from service.reading.reader import ReportProgress
from service.reading.rows import fields_of
from service.serving.cascade import respond
from service.store.members import Role
from service.store.pool import Pool, StoredRow
from service.training.fitting import fit_and_hold_out
from service.training.ingredients import Ingredients
from service.versions.cache import CachedVersion
from service.versions.history import member_rows

# The classifier reads a random part of a large pool. The intervals allow for that.
FEWEST_ROWS_READ, MOST_ROWS_READ, ROWS_READ_PER_LABEL = 2_000, 10_000, 8

NO_RANDOM_LABELS = Notice(
    code="no_random_labels",
    detail="No random row has been labelled, so these are only the classifier's guesses. They can "
    "be far off, and there is no telling how far. Label about 100 rows of purpose `measure`.",
)


async def shares_of(
    context: Context, task: str, request: SharesRequest, progress: ReportProgress | None = None
) -> Shares:
    pool = await asyncio.to_thread(context.pools.get, task)
    answers = await asyncio.to_thread(read_answers, context, task)
    if cached := await _version_with_student(context, pool, answers):
        rows = await _rows_to_read(context, task, answers)
        guesses = await _guesses_with_student(context, cached, rows, progress)
        version = cached.version
        scheme = version.details.labels, version.multi_label
        return _count(pool, answers, *scheme, rows, guesses, request.confidence_level)

    prepared = await prepare_as_is(context, task, progress)
    made, rows = prepared.made, await _rows_to_read(context, task, prepared.answers)
    read, readable = await read_unlabelled(context, made, [row.fields for row in rows], progress)
    await remember(context, prepared)

    def work() -> Shares:
        guesses = _guesses(made, rows, read, readable)
        scheme = list(made.draft.verbalizers), made.draft.multi_label
        return _count(
            prepared.pool, prepared.answers, *scheme, rows, guesses, request.confidence_level
        )

    return await context.fit(work, len(made.rows), len(made.draft.verbalizers))


async def _rows_to_read(context: Context, task: str, answers: Answers) -> list[StoredRow]:
    walked = len(answers.walked)
    count = max(FEWEST_ROWS_READ, min(ROWS_READ_PER_LABEL * walked, MOST_ROWS_READ), 2 * walked)
    if not (rows := await asyncio.to_thread(context.pools.first_by_rank, task, count)):
        raise InvalidInput("no_rows", "The pool has no rows.")
    return rows


async def _version_with_student(
    context: Context, pool: Pool, answers: Answers
) -> CachedVersion | None:
    """The active one, if it has a student at work and knows every label that the pool has."""
    if not pool.active_version or pool.settings:
        return None
    with suppress(Conflict, Gone):
        cached = await context.cache.load(pool.task, pool.active_version)
        version, given = cached.version, [mark.labels or () for mark in answers.labelled]
        known = {label for labels in given for label in labels} <= {*version.labels}
        alike = version.multi_label or all(len(labels) == 1 for labels in given)
        # It has learned these random rows, and kept no guess from a fit without them.
        unscored = cached.members.having(Role.CHOSE_ORDER | Role.OUTDATED)
        if version.student and version.student.share and known and alike and not unscored:
            await context.model_check.ensure(cached)
            return cached
    return None


async def _guesses_with_student(
    context: Context, cached: CachedVersion, rows: list[StoredRow], progress: ReportProgress | None
) -> Guesses:
    """A row that the version has learned from gets the guess that it was scored by."""
    names = cached.version.plan.prompt.template.fields
    guesses = Guesses.blank(len(rows), len(cached.version.labels))
    events = cached.members.having(Role.SCORED)
    scored = await asyncio.to_thread(member_rows, context.rows, cached.task, cached.members, events)
    place_of = {row.digest: place for place, row in enumerate(scored)}
    labelled = np.array([row.digest in place_of for row in rows])
    if estimate := cached.history.estimate:
        places = [place_of[row.digest] for row in compress(rows, labelled)]
        guesses.put(labelled, estimate.evidence[np.array(places, dtype=int)].guesses)
    if fields := [fields_of(row.fields, names, row.id) for row in compress(rows, ~labelled)]:
        found = await respond(context, cached, context.reader(), fields, "auto", progress=progress)
        guesses.put(~labelled, found.guesses)
    return guesses


def _guesses(made: Ingredients, rows: list[StoredRow], read: Readings, readable: Flags) -> Guesses:
    """For a labelled row, by a fit without it. Its own label would make the guess look right."""
    fitted = fit_and_hold_out(made.method, made.draft, made.gathered.data, made.rows, made.shown)
    guesses = Guesses.blank(len(rows), len(made.draft.verbalizers))
    place_of = {row.digest: place for place, row in enumerate(made.rows)}
    labelled = np.array([row.digest in place_of for row in rows])
    places = [place_of[row.digest] for row in rows if row.digest in place_of]
    guesses.put(readable, fitted.fit.classifier.classify(read))
    if fitted.held_out:
        guesses.put(labelled, fitted.held_out[np.array(places, dtype=int)].guesses)
    return guesses


def _count(
    pool: Pool,
    answers: Answers,
    declared: list[str],
    multi_label: bool,
    rows: list[StoredRow],
    guesses: Guesses,
    level: float,
) -> Shares:
    labels, size = sorted(declared), max(pool.size, len(rows))
    drawn = {mark.number: mark.labels for mark in answers.walked if mark.answered}
    sampled = np.array([row.number in drawn for row in rows])
    known = np.array([drawn.get(row.number) is not None for row in rows])
    truth = np.array([[label in (drawn.get(row.number) or ()) for label in labels] for row in rows])

    estimates: Floats = guesses.probabilities.mean(axis=0)
    found: list[Share] = []
    if known.any():
        share = partial(share_of, sampled=sampled, rows=size, level=level)
        columns = zip(guesses.chosen.T, truth.T, strict=True)
        found = [share(guessed, has_it, known & ~has_it) for guessed, has_it in columns]
        estimates = np.array([each.estimate for each in found])
    # Whatever the sample says, the rows that people have labelled are what they are.
    counts = Counter(label for mark in answers.labelled for label in mark.labels or ())
    least = np.array([counts[label] for label in labels]) / size
    most = least + 1 - len(answers.labelled) / size
    estimates = np.clip(estimates, least, most)
    if not multi_label and (beyond := (estimates - least).sum()) > 0:
        estimates = least + (estimates - least) * (1 - least.sum()) / beyond

    def described(label: str) -> LabelShare:
        i, interval = labels.index(label), None
        if found:
            low, high = np.clip([found[i].low, found[i].high], least[i], most[i])
            interval = min(low, estimates[i]), max(high, estimates[i])
        return LabelShare(label=label, share=estimates[i], interval=interval)

    return Shares(
        rows=pool.size,
        measured=known.sum(),
        confidence_level=level,
        shares=list(map(described, declared)),
        warnings=answers.warnings() + ([] if found else [NO_RANDOM_LABELS]),
    )
