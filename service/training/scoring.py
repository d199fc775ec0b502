"""From held-out answers to a version's estimate, which stands for the whole random sample."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np

from calibrators.arrays import Flags, Integers
from calibrators.evidence import Evidence, carried_over, pooled, standing_for
from calibrators.readings import Readings
from linc.schemas.calibration import Metrics
from linc.schemas.prediction import AnswerWith
from service.evidence.comparison import Scored
from service.evidence.figures import before_calibration, metrics_of
from service.reading.rows import Row, truth_matrix
from service.store.members import Role
from service.training.draft import Draft
from service.training.parent import Parent
from service.versions.outcomes import Outcomes, RawOutcomes


@dataclass(frozen=True)
class Estimate:
    scored: Scored
    metrics: Metrics | None


def estimate(
    draft: Draft,
    parent: Parent | None,
    rows: Sequence[Row],
    held_out: Evidence | None,
    read: Readings,
    chose_order: Collection[str],
    way: AnswerWith = "model",
    of_model: Evidence | None = None,
) -> Estimate:
    """`held_out` and `read` are for `rows`: the draft's, less the shown and the erased.

    Where a student has a part in `held_out`, `of_model` has the model's outcomes on those rows.
    """
    counts = [row.plays(Role.SAMPLED) and row.digest not in chose_order for row in rows]
    if not (held_out and any(counts)):
        return Estimate(Scored([], None), None)
    labels, places = sorted(draft.verbalizers), np.flatnonzero(counts)
    scored, evidence = list(compress(rows, counts)), held_out[places]
    living = len(scored)
    if parent and parent.scored.outcomes:
        then = parent.scored.outcomes.way(way).under(labels, parent.renames)
        evidence = _with_earlier_outcomes(draft, parent.scored.rows, then, scored, evidence)
        scored += [row for row in draft.rows if row.erased]
        if of_model:
            evidence = _with_stand_ins(evidence, of_model.correct[places])

    # Demonstrations are spread over the labels, so the rows that are left have too few rare ones.
    is_scored = set(map(id, scored))
    left_out = [row for row in draft.rows if row.plays(Role.SAMPLED) and id(row) not in is_scored]
    strata = _strata(np.vstack([evidence.truth, truth_matrix(left_out, labels)]), draft.multi_label)
    evidence = standing_for(evidence, strata[: len(scored)], np.bincount(strata))
    raw = before_calibration(evidence[:living], read[places])

    position = {id(row): index for index, row in enumerate(draft.rows)}
    order = np.argsort([position[id(row)] for row in scored])
    outcomes = Outcomes(
        labels, draft.multi_label, evidence[order], RawOutcomes.of(raw) if raw else None
    )
    metrics = metrics_of(outcomes, "cross_validation", raw)
    return Estimate(Scored([scored[index] for index in order], outcomes), metrics)


def _with_stand_ins(evidence: Evidence, model_is_right: Flags) -> Evidence:
    """A right answer to an erased row was not this student's, so it cannot vouch for it.

    In its place, a living row that the model gets right is repeated: one with the same labels,
    if there is any. The living rows come first in `evidence`.
    """
    living, order = len(model_is_right), np.arange(len(evidence))
    for turn, row in enumerate(range(living, len(evidence))):
        if evidence.correct[row]:
            alike = (evidence.truth[:living] == evidence.truth[row]).all(axis=1)
            fitness = 2 * alike + model_is_right
            best = np.flatnonzero(fitness == fitness.max())
            order[row] = best[turn % len(best)]
    return evidence[order]


def _strata(truth: Flags, multi_label: bool) -> Integers:
    one = np.where(truth.any(axis=1), truth.argmax(axis=1), truth.shape[1])
    return np.zeros(len(truth), dtype=int) if multi_label else one


def _with_earlier_outcomes(
    draft: Draft, rows_then: Sequence[Row], then: Evidence, rows: Sequence[Row], now: Evidence
) -> Evidence:
    """`now`, followed by the erased rows' outcomes, and with no gain from edits to the sample.

    The rows that get corrected or erased are those that the others disputed. That makes the rest
    agree with each other, and look better than new rows will. So for every two mistakes that are
    edited, one other mistake that turns right keeps counting as wrong.
    """
    place_of_event = {row.event: place for place, row in enumerate(rows_then)}
    place_of_text = {row.digest: place for place, row in enumerate(rows_then) if not row.erased}
    places = np.array([place_of_text.get(row.digest, -1) for row in rows])
    shared = (places >= 0) & (then.truth[places] == now.truth).all(axis=1)

    no_longer_fitted = {row.event for row in draft.rows if not row.plays(Role.CURRENT)}
    edited = np.array(
        [row.plays(Role.CURRENT) and row.event in no_longer_fitted for row in rows_then]
    )
    held = shared & then.carried[places]
    turned = np.flatnonzero(shared & ~held & now.correct & ~then.correct[places])
    held[turned[: math.ceil((~then.correct[edited]).sum() / 2)]] = True

    erased = [place_of_event[row.event] for row in draft.rows if row.erased]
    earlier = then[np.array([*places[held], *erased], dtype=int)]
    earlier = carried_over(earlier, then.confidence[places[shared]], now.confidence[shared])
    gone = -1 - np.unique(earlier.texts[held.sum() :], return_inverse=True)[1]
    earlier = replace(earlier, texts=np.concatenate([now.texts[held], gone]))
    order = np.arange(len(now) + len(erased))
    order[np.concatenate([held, np.ones(len(erased), dtype=bool)])] = len(now) + np.arange(
        len(earlier)
    )
    return pooled([now, earlier])[order]
