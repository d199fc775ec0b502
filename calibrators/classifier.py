"""The one fitted object: softmax(A @ features + b), or a sigmoid each for several labels a row."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, log_expit, log_softmax, logit

from calibrators.arrays import Flags, Floats, Integers, one_hot
from calibrators.readings import FeatureKind, Readings


@dataclass(frozen=True)
class Guesses:
    """A classifier's predictions for some rows."""

    probabilities: Floats  # (rows, labels)
    confidence: Floats  # (rows,): the chance that `chosen` is exactly right
    chosen: Flags  # (rows, labels)

    @classmethod
    def blank(cls, rows: int, labels: int) -> "Guesses":
        return cls(np.zeros((rows, labels)), np.zeros(rows), np.zeros((rows, labels), dtype=bool))

    @classmethod
    def from_probabilities(
        cls, probabilities: Floats, whole_set: tuple[float, ...] | None
    ) -> "Guesses":
        """Choose each row's likeliest label; or with `whole_set`, every label that reaches 0.5."""
        if whole_set is None:
            chosen = one_hot(probabilities.argmax(axis=1), probabilities.shape[1])
            return cls(probabilities, probabilities.max(axis=1), chosen)
        slope, offset = whole_set
        confidence = expit(slope * whole_set_log_odds(probabilities) + offset)
        return cls(probabilities, confidence, probabilities >= 0.5)

    def __getitem__(self, rows: Integers | Flags) -> "Guesses":
        return Guesses(self.probabilities[rows], self.confidence[rows], self.chosen[rows])

    def put(self, rows: Integers | Flags, found: "Guesses") -> None:
        """Overwrite `rows` with `found`, in place."""
        self.probabilities[rows] = found.probabilities
        self.confidence[rows] = found.confidence
        self.chosen[rows] = found.chosen


@dataclass(frozen=True)
class Classifier:
    kinds: tuple[FeatureKind, ...]  # the blocks of features that A's columns read, in order
    A: Floats  # (labels, features)
    b: Floats  # (labels,)
    # For several labels a row: the slope and offset that calibrate `whole_set_log_odds`.
    whole_set: tuple[float, ...] | None = None

    def log_probabilities(self, features: Floats) -> Floats:
        """Compute log softmax(A @ features + b), as in LinC (Abbas et al., 2024).

        (rows, features) -> (rows, labels). With several labels a row, each has its own sigmoid.
        """
        logits = features @ self.A.T + self.b
        if self.whole_set is None:
            return np.asarray(log_softmax(logits, axis=1))
        return np.asarray(log_expit(logits))

    def classify(self, rows: Readings) -> Guesses:
        probabilities = np.exp(self.log_probabilities(rows.features(*self.kinds)))
        return Guesses.from_probabilities(probabilities, self.whole_set)


def whole_set_log_odds(probabilities: Floats) -> Floats:
    """Return each row's log-odds that all its labels are right, if labels were independent."""
    chance = np.maximum(probabilities, 1 - probabilities).prod(axis=1)
    return np.asarray(logit(np.clip(chance, 1e-9, 1 - 1e-9)))
