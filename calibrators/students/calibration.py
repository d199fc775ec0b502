"""Fits logits to a teacher's probabilities."""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_expit, log_softmax

from linc.inference.arrays import Floats

MAX_WEIGHT = 100


def fit_logits(terms: Sequence[Floats], wanted: Floats, *, sigmoid: bool) -> tuple[float, ...]:
    """Fit logits as a weighted sum of `terms`, by cross-entropy against the soft labels `wanted`.

    Returns a positive weight for each term, then an offset. Each term has the shape of `wanted`.
    With `sigmoid`, every logit is a yes or no of its own. Else a row's logits share a softmax,
    which no offset changes.
    """
    inputs = np.stack([*terms, np.ones_like(wanted)], axis=-1).reshape(-1, len(terms) + 1)

    def loss_and_gradient(weights: Floats) -> tuple[float, Floats]:
        logits = (inputs @ weights).reshape(wanted.shape)
        if sigmoid:
            log_probabilities = log_expit(logits)
            loss = ((1 - wanted) * logits - log_probabilities).sum()
        else:
            log_probabilities = log_softmax(logits, axis=1)
            loss = -np.vdot(wanted, log_probabilities)
        gradient = (np.exp(log_probabilities) - wanted).ravel() @ inputs
        return loss / len(wanted), gradient / len(wanted)

    weight_bounds = [(1e-3, MAX_WEIGHT)] * len(terms)
    offset_bounds = (-MAX_WEIGHT, MAX_WEIGHT) if sigmoid else (0, 0)
    start = [1.0] * len(terms) + [0.0]
    best = minimize(
        loss_and_gradient, start, jac=True, bounds=[*weight_bounds, offset_bounds], tol=1e-6
    )
    return tuple(best.x.tolist())
