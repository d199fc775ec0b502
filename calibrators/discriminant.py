"""Linear discriminant analysis with shrinkage, and its exact leave-one-out scores."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax

from calibrators.affine import Floats, Integers

# Added to every direction's variance, in units of the mean variance.
SHRINKAGES = (0.03, 0.1, 0.3, 1.0, 3.0, 10.0, 100.0)
DEFAULT_SHRINKAGE = 3.0


@dataclass(frozen=True)
class LinearScores:
    """Scores `features @ weights.T + offsets`, and what each row would score if left out."""

    weights: Floats  # (labels, features)
    offsets: Floats  # (labels,)
    left_out: Floats  # (rows, labels)


def fit_discriminant(
    features: Floats, targets: Integers, tunes: Integers, *, choose_shrinkage: bool
) -> LinearScores:
    """Score each label by the distance to its mean, under one covariance shared by all labels.

    Every label from 0 to the largest target needs a row. `tunes` are the rows to leave out in
    turn; each needs another row of its label.
    """
    centre = features.mean(axis=0)
    counts = np.bincount(targets)
    means = np.zeros((len(counts), features.shape[1]))
    np.add.at(means, targets, features - centre)
    means /= counts[:, None]
    residuals = features - centre - means[targets]
    axes, variances = principal_axes(residuals)
    unit = variances.sum() / features.shape[1] or float(np.mean(means**2)) or 1.0

    # Inner products under the inverse covariance split into a plain part and one along the axes.
    own = targets[tunes]
    residuals = residuals[tunes]
    plain = (residuals**2).sum(axis=1), residuals @ means.T, means @ means.T
    residuals_along, means_along = residuals @ axes, means @ axes
    growth = (counts[own] / (counts[own] - 1))[:, None]

    def candidate(shrinkage: float) -> LinearScores:
        ridge = shrinkage * unit
        damping = variances / (variances + ridge)
        damped_means = means_along * damping
        leverage = (plain[0] - residuals_along**2 @ damping)[:, None] / ridge
        residual_mean = (plain[1] - residuals_along @ damped_means.T) / ridge
        mean_mean = (plain[2] - means_along @ damped_means.T) / ridge
        lengths = mean_mean.diagonal()
        rows = np.arange(len(own))
        towards = leverage + residual_mean[rows, own][:, None] - residual_mean
        distances = 2 * towards - leverage + lengths[own][:, None] - 2 * mean_mean[own] + lengths
        # Leaving a row out is a rank-one change of the covariance (Sherman and Morrison).
        remaining = np.maximum(1 - growth * leverage, 1e-12)
        distances += growth * towards**2 / remaining
        distances[rows, own] = (growth**2 * leverage / remaining)[:, 0]
        weights = (means - damped_means @ axes.T) / ridge
        return LinearScores(weights, -lengths / 2 - weights @ centre, -distances / 2)

    if not choose_shrinkage:
        return candidate(DEFAULT_SHRINKAGE)
    return min(map(candidate, SHRINKAGES), key=lambda fit: _tempered_loss(fit.left_out, own))


def principal_axes(centred: Floats) -> tuple[Floats, Floats]:
    """Orthonormal axes (features, axes), and the sum of squares along each, largest last."""
    rows, columns = centred.shape
    squares, vectors = np.linalg.eigh(
        centred @ centred.T if rows < columns else centred.T @ centred
    )
    kept = squares > max(1e-10 * squares[-1], 1e-18)
    squares, vectors = squares[kept], vectors[:, kept]
    return (centred.T @ vectors / np.sqrt(squares) if rows < columns else vectors), squares


def _tempered_loss(scores: Floats, targets: Integers) -> float:
    """Cross-entropy at the best temperature."""
    scores = scores / (scores.std(axis=1).mean() or 1.0)
    rows = np.arange(len(targets))

    def loss(log_scale: float) -> float:
        return float(-log_softmax(np.exp(log_scale) * scores, axis=1)[rows, targets].mean())

    return float(minimize_scalar(loss, bounds=(-4, 4), options={"xatol": 0.1}).fun)
