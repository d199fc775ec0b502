"""Compares a new version with the one that serves, on the new version's sample."""

import asyncio
import random
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np

from linc.inference.arrays import Flags
from linc.schemas.calibration import Difference
from service.context import Context
from service.data.record import Row
from service.data.teaching import teaching
from service.errors import Conflict, Gone, NotFound
from service.evidence.comparison import difference_of, is_clearly_worse
from service.evidence.outcomes import Outcomes, places_of
from service.evidence.rules import Goals
from service.fitting.inputs import FitInputs
from service.versions.cache import CachedVersion

# Where the two versions read a row differently, each of these costs a pass of the model.
MOST_ROWS_READ = 200

Answers = dict[int, set[str]]  # by a text's fingerprint, the labels that it was given


@dataclass(frozen=True)
class LiveVersion:
    number: int
    answers: Answers  # each from a fit that had not learned that text
    is_worth_keeping: bool  # so that a clearly worse version does not replace it

    def difference(self, estimate: Outcomes | None) -> Difference:
        return self._difference(estimate, with_edited_rows=True)

    def holds_back(self, estimate: Outcomes | None) -> bool:
        """A corrected row is scored on its first label, so it cannot speak against a correction."""
        unedited = self._difference(estimate, with_edited_rows=False)
        return self.is_worth_keeping and is_clearly_worse(unedited)

    def _difference(self, estimate: Outcomes | None, *, with_edited_rows: bool) -> Difference:
        if estimate is None:
            return difference_of([], [])
        facts, evidence = estimate.facts, estimate.evidence
        was_right, is_right = [], []
        for text, place in places_of(facts["fingerprint"]).items():
            is_usable = with_edited_rows or not facts["edited"][place]
            if text in self.answers and is_usable and not facts["forfeited"][place]:
                truth = set(compress(estimate.labels, evidence.truth[place]))
                was_right.append(self.answers[text] == truth)
                is_right.append(bool(evidence.correct[place]))
        return difference_of(was_right, is_right)


async def live_version(
    context: Context, inputs: FitInputs, may_hold_back: bool
) -> LiveVersion | None:
    """None if there is nothing to compare with."""
    draft, number = inputs.draft, inputs.draft.task.active_version
    if number is None or not (draft.parent or may_hold_back):
        return None
    try:
        answers, erased_since = await asyncio.to_thread(_held_out_answers, context, inputs, number)
    except NotFound:  # it has just been deleted
        return None
    try:
        live = await context.cache.load(draft.task.name, number)
        await context.model_check.ensure(live)
    except (Conflict, Gone, NotFound):  # it cannot serve any more
        return LiveVersion(number, answers, False) if draft.parent else None

    version, plan = live.version, inputs.stored.plan
    is_alike = (version.labels, version.plan.model) == (draft.labels, plan.model)
    if not is_alike or version.plan.prompt.template.fields != plan.prompt.template.fields:
        return LiveVersion(number, answers, False) if draft.parent else None
    if may_hold_back or live.plan_key == inputs.stored.key:
        answers |= await _answers_to_new_rows(context, inputs, live, set(answers))
    is_worth_keeping = may_hold_back and not erased_since and not await _is_refuted(live)
    return LiveVersion(number, answers, is_worth_keeping)


def _held_out_answers(context: Context, inputs: FitInputs, number: int) -> tuple[Answers, bool]:
    """Its cross-validated answers, and whether a row that it learned has been erased since."""
    task, naming = inputs.draft.task, inputs.draft.scope.naming
    history = context.cache.history(task.name, number)
    unscored = context.versions.get(task.name, number, "unscored")["unscored"]
    answers: Answers = {}
    learned = set()
    for outcomes in filter(None, (history.estimate, unscored and Outcomes.load(unscored))):
        names = [naming.name_of(category) for category in outcomes.categories]
        answers |= _by_text(outcomes.fingerprints, outcomes.evidence.chosen, names)
        learned.update(outcomes.facts["fingerprint"][~outcomes.facts["edited"]].tolist())
    rows = context.record.snapshot(task, history.scope).rows.values()
    return answers, any(row.erased and row.fingerprint in learned for row in rows)


async def _answers_to_new_rows(
    context: Context, inputs: FitInputs, live: CachedVersion, answered: set[int]
) -> Answers:
    """The live version's answers to the sample's rows that it has never seen."""
    snapshot = await asyncio.to_thread(context.record.snapshot, live.state, live.scope)
    seen = answered | {row.fingerprint for row in teaching(snapshot)}
    fit_rows: Sequence[Row] = inputs.rows.rows
    scored = sorted(set(inputs.rows.place_of_sampled.values()))
    places = [place for place in scored if fit_rows[place].fingerprint not in seen]
    if not places:
        return {}
    if live.plan_key == inputs.stored.key:
        read = inputs.data.rows[np.array(places)]
    else:
        places = random.Random(0).sample(places, min(len(places), MOST_ROWS_READ))
        reader = context.reader()
        reader.usage = inputs.usage
        found = await reader.read(live.version.serving_plan, [fit_rows[x].fields for x in places])
        read, places = found.rows[~found.failed], list(compress(places, ~found.failed))
    read = live.version.coding.added_to(read, [fit_rows[place].columns for place in places])
    guesses = await asyncio.to_thread(live.version.classifier.classify, read)
    texts = [fit_rows[place].fingerprint for place in places]
    return _by_text(texts, guesses.chosen, live.version.labels)


def _by_text(texts: Sequence[int], chosen: Flags, labels: Sequence[str]) -> Answers:
    pairs = zip(texts, chosen, strict=True)
    return {text: set(compress(labels, columns)) for text, columns in pairs if text}


async def _is_refuted(live: CachedVersion) -> bool:
    rules = await live.assessment.remembered_rules(Goals(live.state.target_precision))
    is_refuted = rules.guarantee is not None and rules.guarantee.status == "refuted"
    return is_refuted or live.assessment.evidence().drift is not None
