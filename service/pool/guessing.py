"""A classifier's guesses for some of a pool's rows, none helped by the row's own label."""

import asyncio
from contextlib import suppress
from itertools import compress

import numpy as np

from calibrators.evidence import Evidence
from linc.inference.arrays import Flags
from linc.inference.guesses import Guesses
from service.context import Context
from service.data.record import Row
from service.errors import Conflict, Gone
from service.evidence.outcomes import Outcomes, places_of
from service.fitting.cross_validation import fit_and_hold_out
from service.fitting.from_pool import read_pool_as_is, remember
from service.fitting.settings import has_waiting_settings
from service.pool.view import PoolView
from service.reading.reader import ReportProgress
from service.reading.rows import fields_of
from service.serving.stages import Stages
from service.versions.cache import CachedVersion
from service.versions.examples import examples_of


async def guesses_for(
    context: Context, view: PoolView, rows: list[Row], progress: ReportProgress | None
) -> tuple[list[str], Guesses]:
    """The labels in their declared order, and guesses with a column for each in sorted order."""
    found = await _guesses_with_student(context, view, rows, progress)
    return found or await _guesses_of_a_new_fit(context, view.pool.task.name, rows, progress)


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
