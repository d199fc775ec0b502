"""Stacking (Wolpert, 1992): how far to trust each source, learned from leave-one-out scores."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize, minimize_scalar

from calibrators.methods.softmax import log_softmax
from linc.inference.arrays import Flags, Floats, Integers

BIAS_PENALTY = 3.0
WEIGHT_PENALTY = 3.0
# The weights are drawn towards even shares of this, which decides alone when rows are very few.
PRIOR_TOTAL = 2.4
# Divided by the number of typical rows: where those are few, chosen rows must pass for them.
CHOSEN_PENALTY = 60.0
SCALE_PENALTY = 10.0


@dataclass(frozen=True)
class Weighing:
    weights: Floats  # (sources,)
    bias: Floats  # (labels,)
    loss: float


def weigh(scores: Floats, targets: Integers, typical: Flags) -> Weighing:
    """Fit a positive weight for each source and a bias for each label, by cross-entropy.

    `scores` is (rows, labels, sources). Rows that are not `typical` were chosen, and are often
    mistakes. Taken at face value they would turn the weights away from the best sources, since
    those made the mistakes. So their logits get a factor of their own: it falls to zero for
    mistakes, and stays near one for rows that were merely uncertain.
    """
    rows, labels, sources = scores.shape
    # The parameters are the weights, then the biases, then the chosen rows' factor.
    prior = np.concatenate([np.full(sources, PRIOR_TOTAL / sources), np.zeros(labels), [1]])
    chosen_penalty = CHOSEN_PENALTY / max(typical.sum(), 1)
    penalty = np.repeat([WEIGHT_PENALTY, BIAS_PENALTY, chosen_penalty], [sources, labels, 1])
    true_labels = (np.arange(rows), targets)
    flat_scores = scores.reshape(-1, sources)

    def loss_and_gradient(parameters: Floats) -> tuple[float, Floats]:
        weights, bias, chosen_factor = parameters[:sources], parameters[sources:-1], parameters[-1]
        logits = (flat_scores @ weights).reshape(rows, labels) + bias
        factors = np.where(typical, 1, chosen_factor)[:, None]
        log_probabilities = log_softmax(factors * logits)
        penalty_gradient = penalty * (parameters - prior)
        loss = -log_probabilities[true_labels].sum() + penalty_gradient @ (parameters - prior) / 2

        errors = np.exp(log_probabilities)
        errors[true_labels] -= 1
        by_factor = np.vdot(errors[~typical], logits[~typical])
        errors *= factors
        by_weights = errors.ravel() @ flat_scores
        by_bias = errors.sum(axis=0)
        return loss, np.concatenate([by_weights, by_bias, [by_factor]]) + penalty_gradient

    weight_bounds = [(1e-3, None)] * sources
    # A label with no rows keeps a bias of zero: their absence is no evidence against it.
    counts = np.bincount(targets, minlength=labels)
    bias_bounds = [(None, None) if count else (0, 0) for count in counts]
    bounds = [*weight_bounds, *bias_bounds, (0, 1)]
    best = minimize(loss_and_gradient, prior, jac=True, method="L-BFGS-B", bounds=bounds)
    weights, bias = best.x[:sources], best.x[sources:-1]
    if typical.all():
        return Weighing(weights, bias, best.fun)
    scale = _inverse_temperature(scores[typical] @ weights + bias, targets[typical])
    return Weighing(scale * weights, scale * bias, best.fun)


def _inverse_temperature(logits: Floats, targets: Integers) -> float:
    """Find the factor that calibrates `logits`, by temperature scaling (Guo et al., 2017)."""

    def loss(log_scale: float) -> float:
        log_probabilities = log_softmax(np.exp(log_scale) * logits)
        log_likelihood = log_probabilities[np.arange(len(targets)), targets].sum()
        return float(SCALE_PENALTY * log_scale**2 / 2 - log_likelihood)

    best = minimize_scalar(loss, bounds=(-3, 3), options={"xatol": 0.01})
    return float(np.exp(best.x))
