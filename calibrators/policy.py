"""From probabilities to decisions: accept, flag, or give a set of labels."""

from dataclasses import dataclass

import numpy as np

from calibrators.arrays import Flags
from calibrators.classifier import Guesses
from calibrators.promises.coverage import prediction_sets
from calibrators.promises.precision import scores_and_eligibility
from calibrators.promises.promise import Promise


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
        reasons = np.select(list(rows_by_reason.values()), list(rows_by_reason), default="")
        return [reason or None for reason in reasons.tolist()]
