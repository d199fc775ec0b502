"""The one fitted object: softmax(A @ features + b)."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from scipy.special import log_softmax

Floats = NDArray[np.floating[Any]]
Integers = NDArray[np.integer[Any]]
Flags = NDArray[np.bool_]

FeatureKind = Literal["label_probability", "label_log_probability", "probe", "embedding"]


@dataclass(frozen=True)
class Affine:
    kinds: tuple[FeatureKind, ...]  # the blocks of features that A's columns read, in order
    A: Floats  # (labels, features)
    b: Floats  # (labels,)

    def log_probabilities(self, features: Floats) -> Floats:
        """(rows, features) -> (rows, labels)."""
        return np.asarray(log_softmax(features @ self.A.T + self.b, axis=1))
