"""Fits logits to a teacher's probabilities."""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_expit, log_softmax

from calibrators.arrays import Floats

LARGEST = 100


def fit_logits(terms: Sequence[Floats], wanted: Floats, *, each: bool) -> tuple[float, ...]:
    """A positive weight for each term, then an offset, by cross-entropy.

    With `each`, every logit is a yes or no of its own. Else a row's logits share a softmax.
    """
    inputs = np.stack([*terms, np.ones_like(wanted)], axis=-1).reshape(-1, len(terms) + 1)

    def loss(weights: Floats) -> tuple[float, Floats]:
        logits = (inputs @ weights).reshape(wanted.shape)
        logs = log_expit(logits) if each else log_softmax(logits, axis=1)
        value = ((1 - wanted) * logits - logs).sum() if each else -np.vdot(wanted, logs)
        return value / len(wanted), (np.exp(logs) - wanted).ravel() @ inputs / len(wanted)

    bounds = [*[(1e-3, LARGEST)] * len(terms), (-LARGEST, LARGEST) if each else (0, 0)]
    start = [*[1.0] * len(terms), 0.0]
    return tuple(minimize(loss, start, jac=True, bounds=bounds, tol=1e-6).x.tolist())
