"""The one fitted object: softmax(A @ features + b), or a sigmoid each for several labels a row."""

from dataclasses import dataclass

import numpy as np
from scipy.special import log_expit, log_softmax

from calibrators.readings import FeatureKind, Readings
from linc.inference.arrays import Floats
from linc.inference.guesses import Guesses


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
