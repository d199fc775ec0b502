"""From probabilities to decisions: accept, flag, or give a set of labels."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from linc.inference.arrays import Flags, Floats
from linc.inference.guesses import Guesses


@dataclass(frozen=True)
class Promise:
    status: Literal["met", "too_few_examples", "unattainable", "refuted", "unlike_examples"]
    threshold: float | None
    share: float  # of the rows that are accepted, or flagged
    automated: float  # the share that nobody need read: the more, the bolder the promise
    min_examples: int
    more_examples: int = 0
    refused_labels: tuple[int, ...] = ()  # the columns of those that are never accepted


@dataclass(frozen=True)
class Decisions:
    """Each part is None unless it was asked for."""

    refusals: list[str | None] | None  # why each row is not accepted
    flagged: Flags | None
    sets: Flags | None  # (rows, labels)


@dataclass(frozen=True)
class DecisionPolicy:
    precision: Promise | None = None
    recall: Promise | None = None
    label: int | None = None  # the one that the promises are for
    set_threshold: float | None = None

    def decide(self, guesses: Guesses, familiar: Flags) -> Decisions:
        """Apply each threshold that the policy has to the rows' predictions."""
        refusals = flagged = sets = None
        if self.precision:
            refusals = self._refusals(guesses, familiar, self.precision)
        if self.recall:
            flagged = guesses.probabilities[:, self.label] >= (self.recall.threshold or 0.0)
        if self.set_threshold is not None:
            sets = prediction_sets(guesses.probabilities, self.set_threshold)
        return Decisions(refusals, flagged, sets)

    def _refusals(self, guesses: Guesses, familiar: Flags, promise: Promise) -> list[str | None]:
        """Give each row the first reason not to accept it, or None if it is accepted."""
        scores, eligible = scores_and_eligibility(
            guesses.probabilities, guesses.confidence, guesses.chosen, self.label
        )
        rows_by_reason = {
            "unfamiliar_text": ~familiar,
            "no_guarantee": np.full(len(scores), promise.threshold is None),
            "other_label": ~eligible,
            "low_confidence": scores < (promise.threshold or 0.0),
            "unreliable_label": guesses.chosen[:, list(promise.refused_labels)].any(axis=1),
        }
        reasons = np.array([*rows_by_reason, None], dtype=object)
        first = np.select(list(rows_by_reason.values()), range(len(rows_by_reason)), default=-1)
        return list(reasons[first].tolist())


def scores_and_eligibility(
    probabilities: Floats, confidence: Floats, chosen: Flags, label: int | None
) -> tuple[Floats, Flags]:
    """Return each row's score to compare with the threshold, and whether it can be accepted."""
    if label is None:
        return confidence, np.ones(len(confidence), dtype=bool)
    return probabilities[:, label], chosen[:, label]


def prediction_sets(probabilities: Floats, threshold: float) -> Flags:
    """(rows, labels): the labels that reach the threshold. The top label is always in."""
    members = (probabilities >= threshold) & (probabilities > 0)
    members[np.arange(len(members)), probabilities.argmax(axis=1)] = True
    return members
