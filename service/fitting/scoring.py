"""From held-out answers to a version's estimate, which has an outcome for the whole sample."""

import math
from dataclasses import replace

import numpy as np

from calibrators.evidence import Evidence, carried_over, counted_wrong, pooled, standing_for
from linc.inference.arrays import Flags, Integers
from linc.schemas.prediction import AnswerWith
from service.data.sample import Sample, SampledRow
from service.evidence.outcomes import Outcomes, places_of, row_facts
from service.fitting.inputs import FitInputs
from service.reading.rows import truth_matrix


class Scorer:
    """Sorts the sample by where each row's outcome comes from.

    A row is `answered` by a fit that has not seen it. One that cannot be, because it is erased or
    has a part in the prompt, is `carried` over from the parent. With no outcome there, an erased
    row is `lost`, and counts as a confident mistake. The prompt's rows are `left_out`, and the
    other rows of their labels are weighted to stand for them.
    """

    def __init__(self, inputs: FitInputs, sample: Sample) -> None:
        self._inputs, self._sample, self._draft = inputs, sample, inputs.draft
        parent = inputs.draft.parent
        self._earlier = parent.estimate if parent else None
        facts = self._earlier.facts if self._earlier else row_facts(0)
        self._by_number, self._by_text = places_of(facts["number"]), places_of(facts["fingerprint"])
        was_left_out = set(parent.row_use.left_out if parent else ())

        self.answered: list[SampledRow] = []
        self.carried: list[SampledRow] = []
        self.lost: list[SampledRow] = []
        self.left_out: list[SampledRow] = []
        for each in sample.rows:
            row = each.row
            is_read = row.number in inputs.rows.place_of_sampled
            if is_read and row.fingerprint not in inputs.search.labels_used:
                self.answered.append(each)
            elif self._earlier_place(each) >= 0:
                self.carried.append(each)
            elif row.erased and row.number not in was_left_out:
                self.lost.append(each)
            else:
                self.left_out.append(each)
        self.places = np.array([inputs.rows.place_of_sampled[x.row.number] for x in self.answered])
        self.facts = self._facts()

    def outcomes(self, held_out: Evidence | None) -> Outcomes | None:
        """`held_out` has the model's answer to each of the fit's rows."""
        if held_out is None or not any(each.has_label for each in self.answered):
            return None
        labels, naming = self._draft.labels, self._draft.scope.naming
        evidence = self.evidence(held_out, "model", held_out)
        categories = naming.categories_of(labels)
        return Outcomes(labels, categories, self._draft.multi_label, evidence, self.facts)

    def evidence(self, held_out: Evidence, answer_with: AnswerWith, of_model: Evidence) -> Evidence:
        """The outcomes of the answered, the carried and the lost rows, in that order."""
        labels, multi_label = self._draft.labels, self._draft.multi_label
        unlabelled = np.array([not each.has_label for each in self.answered])
        evidence = counted_wrong(held_out[self.places], unlabelled, multi_label)
        if self._earlier:
            then = self._earlier.answering(answer_with).under(labels, self._draft.scope.naming)
            evidence = self._with_earlier_outcomes(evidence, then, self._earlier.facts["edited"])
            if answer_with != "model":
                evidence = with_stand_ins(evidence, of_model.correct[self.places])
        if self.lost:
            evidence = pooled([evidence, self._confident_mistakes(evidence)])

        truth = np.vstack([evidence.truth, truth_matrix([x.row for x in self.left_out], labels)])
        strata = np.where(truth.any(axis=1), truth.argmax(axis=1), len(labels))
        if multi_label:
            strata[:] = 0
        return standing_for(evidence, strata[: len(evidence)], np.bincount(strata))

    def _earlier_place(self, each: SampledRow) -> int:
        return self._by_number.get(each.row.number, self._by_text.get(each.row.fingerprint, -1))

    def _facts(self) -> np.ndarray:
        scored = self.answered + self.carried + self.lost
        taught = {(row.fingerprint, row.labels) for row in self._draft.examples}
        newcomer = self._sample.newcomer
        newcomers = {each.row.number for each in newcomer.rows} if newcomer else set()
        forfeited = [not each.has_label for each in self.answered]
        if self._earlier:
            places = [self._earlier_place(each) for each in self.carried]
            forfeited += self._earlier.facts["forfeited"][places].tolist()
        return row_facts(
            len(scored),
            number=[each.row.number for each in scored],
            fingerprint=[each.row.fingerprint for each in scored],
            arrived=[each.arrived for each in scored],
            forfeited=forfeited + [True for _ in self.lost],
            edited=[(each.row.fingerprint, each.row.labels) not in taught for each in scored],
            newcomer=[each.row.number in newcomers for each in scored],
        )

    def _with_earlier_outcomes(self, now: Evidence, then: Evidence, was_edited: Flags) -> Evidence:
        """`now`, followed by the carried rows' outcomes, and with no gain from edits to the sample.

        The rows that get corrected or erased are those that the others disputed. That makes the
        rest agree with each other, and look better than new rows will. So for every two mistakes
        that are edited, one other mistake that turns right keeps counting as wrong.
        """
        earlier = np.array([self._earlier_place(x) for x in self.answered + self.carried])
        is_edited = (earlier >= 0) & self.facts["edited"][: len(earlier)]
        newly_edited = earlier[is_edited & ~was_edited[earlier]]
        to_hold = math.ceil((~then.correct[newly_edited]).sum() / 2)

        places, gone = earlier[: len(now)], earlier[len(now) :]
        shared = (places >= 0) & (then.truth[places] == now.truth).all(axis=1)
        held = shared & then.carried[places] & ~then.correct[places]
        turned_right = np.flatnonzero(shared & ~held & now.correct & ~then.correct[places])
        held[turned_right[:to_hold]] = True

        kept = then[np.concatenate([places[held], gone])]
        kept = carried_over(kept, then.confidence[places[shared]], now.confidence[shared])
        own_texts = -1 - np.unique(then.texts[gone], return_inverse=True)[1]
        kept = replace(kept, texts=np.concatenate([now.texts[held], own_texts]))
        order = np.arange(len(earlier))
        order[: len(now)][held] = len(now) + np.arange(held.sum())
        order[len(now) :] += held.sum()
        return pooled([now, kept])[order]

    def _confident_mistakes(self, others: Evidence) -> Evidence:
        count = len(self.lost)
        truth = truth_matrix([each.row for each in self.lost], self._draft.labels)
        return Evidence(
            truth=truth,
            chosen=~truth,
            probabilities=1.0 * ~truth,
            confidence=np.full(count, others.confidence.max()),
            familiar=np.ones(count, dtype=bool),
            texts=others.texts.max() + 1 + np.arange(count),
            weights=np.ones(count),
            carried=np.ones(count, dtype=bool),
        )


def with_stand_ins(evidence: Evidence, model_is_right: Flags) -> Evidence:
    """A right answer that was carried over is not this student's, so it cannot vouch for it.

    In its place, an answered row that the model gets right is repeated: one with the same labels,
    if there is any. The answered rows come first in `evidence`.
    """
    answered = len(model_is_right)
    order: Integers = np.arange(len(evidence))
    for turn, row in enumerate(range(answered, len(evidence))):
        if evidence.correct[row]:
            same_labels = (evidence.truth[:answered] == evidence.truth[row]).all(axis=1)
            fitness = 2 * same_labels + model_is_right
            best = np.flatnonzero(fitness == fitness.max())
            order[row] = best[turn % len(best)]
    return evidence[order]
