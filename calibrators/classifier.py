"""The one fitted object: softmax(A @ features + b), or a sigmoid each for several labels a row."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, log_expit, log_softmax, logit

from calibrators.arrays import Flags, Floats, Integers
from calibrators.readings import FeatureKind, Readings


@dataclass(frozen=True)
class Guesses:
    probabilities: Floats  # (rows, labels)
    confidence: Floats  # (rows,): the chance that `chosen` is exactly right
    chosen: Flags  # (rows, labels)

    @classmethod
    def blank(cls, rows: int, labels: int) -> "Guesses":
        return cls(np.zeros((rows, labels)), np.zeros(rows), np.zeros((rows, labels), dtype=bool))

    def __getitem__(self, rows: Integers | Flags) -> "Guesses":
        return Guesses(self.probabilities[rows], self.confidence[rows], self.chosen[rows])

    def put(self, rows: Integers | Flags, found: "Guesses") -> None:
        for name, values in vars(found).items():
            getattr(self, name)[rows] = values


@dataclass(frozen=True)
class Classifier:
    kinds: tuple[FeatureKind, ...]  # the blocks of features that A's columns read, in order
    A: Floats  # (labels, features)
    b: Floats  # (labels,)
    # For several labels a row: the slope and offset that calibrate `whole_set_log_odds`.
    whole_set: tuple[float, ...] | None = None

    def log_probabilities(self, features: Floats) -> Floats:
        """(rows, features) -> (rows, labels)."""
        return _log_probabilities(features @ self.A.T + self.b, self.whole_set)

    def classify(self, rows: Readings) -> Guesses:
        return guesses_from(rows.features(*self.kinds) @ self.A.T + self.b, self.whole_set)


def _log_probabilities(scores: Floats, whole_set: tuple[float, ...] | None) -> Floats:
    return np.asarray(log_softmax(scores, axis=1) if whole_set is None else log_expit(scores))


def guesses_from(scores: Floats, whole_set: tuple[float, ...] | None) -> Guesses:
    probabilities = np.exp(_log_probabilities(scores, whole_set))
    if whole_set is None:
        chosen = probabilities.argmax(axis=1)[:, None] == np.arange(scores.shape[1])
        return Guesses(probabilities, probabilities.max(axis=1), chosen)
    slope, offset = whole_set
    confidence = expit(slope * whole_set_log_odds(probabilities) + offset)
    return Guesses(probabilities, confidence, probabilities >= 0.5)


def whole_set_log_odds(probabilities: Floats) -> Floats:
    """That every label is rightly given or withheld, if labels were independent."""
    chance = np.maximum(probabilities, 1 - probabilities).prod(axis=1)
    return np.asarray(logit(np.clip(chance, 1e-9, 1 - 1e-9)))
