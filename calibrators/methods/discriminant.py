"""Linear discriminant analysis with shrinkage, and its exact leave-one-out scores."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize_scalar

from calibrators.methods.sources import Source
from linc.inference.arrays import Floats, Integers, one_hot

# Added to every direction's variance, in units of the mean variance.
SHRINKAGES = (0.03, 0.1, 0.3, 1.0, 3.0, 10.0, 100.0)
DEFAULT_SHRINKAGE = 3.0
TINY = 1e-12


class _Scores(NamedTuple):
    """Each (rows, labels)."""

    by_distance: Floats
    by_angle: Floats


def fit_discriminant(
    features: Floats, targets: Integers, tuning: Integers, *, choose_shrinkage: bool
) -> list[Source]:
    """Fit shrinkage LDA, and return two sources: by distance to each label's mean, and by angle.

    The angle ignores the mean's length, which is mostly noise where a label has few rows.
    `features` is (rows, features), and every label from 0 to the largest target needs a row.
    The rows `tuning` choose the shrinkage. A row can be left out only if its label has another.
    """
    lda = _Discriminant(features, targets, tuning)
    distance_shrinkage = angle_shrinkage = DEFAULT_SHRINKAGE
    if choose_shrinkage:
        distance_losses = []
        angle_losses = []
        for shrinkage in SHRINKAGES:
            scores = lda.left_out(shrinkage, tuning)
            distance_losses.append(_tempered_loss(scores.by_distance, targets[tuning]))
            angle_losses.append(_tempered_loss(scores.by_angle, targets[tuning]))
        distance_shrinkage = SHRINKAGES[np.argmin(distance_losses)]
        angle_shrinkage = SHRINKAGES[np.argmin(angle_losses)]
    return [lda.by_distance(distance_shrinkage), lda.by_angle(angle_shrinkage)]


class _Discriminant:
    """The labels' means and the axes of the within-label scatter, which serve any shrinkage.

    With a ridge added to the scatter, the inner product of u and v under its inverse is
    (u @ v - (u @ axes * damping) @ (v @ axes)) / ridge, so no matrix is ever inverted.
    """

    def __init__(self, features: Floats, targets: Integers, tuning: Integers) -> None:
        self._features = features
        self._targets = targets
        self._centre = features.mean(axis=0)
        self._counts = np.bincount(targets)
        sums = np.zeros((len(self._counts), features.shape[1]))
        np.add.at(sums, targets, features)
        self._means = sums / self._counts[:, None] - self._centre

        residuals = (self._centre + self._means)[targets]
        np.subtract(features, residuals, out=residuals)  # in place: it is as large as the features
        self._axes, self._variances = principal_axes(residuals)
        del residuals
        mean_variance = self._variances.sum() / features.shape[1]
        self._ridge_unit = mean_variance or float(np.mean(self._means**2)) or 1.0

        self._mean_products = self._means @ self._means.T
        self._means_on_axes = self._means @ self._axes
        self._tuning = tuning
        self._tuning_products = self._residual_products(tuning)

    def by_distance(self, shrinkage: float) -> Source:
        """Score each label by the Mahalanobis distance to its mean."""
        weights = self._weights(shrinkage)
        squared_lengths = (weights * self._means).sum(axis=1)
        offsets = -weights @ self._centre - squared_lengths / 2
        return Source(weights, offsets, lambda rows: self.left_out(shrinkage, rows).by_distance)

    def by_angle(self, shrinkage: float) -> Source:
        """Score each label by the projection onto the direction of its mean."""
        weights = self._weights(shrinkage)
        lengths = np.sqrt(np.maximum((weights * self._means).sum(axis=1), TINY))
        offsets = -weights @ self._centre
        return Source(
            weights / lengths[:, None],
            offsets / lengths,
            lambda rows: self.left_out(shrinkage, rows).by_angle,
        )

    def left_out(self, shrinkage: float, rows: Integers) -> _Scores:
        """Score each of `rows` as a fit without that row would."""
        if np.array_equal(rows, self._tuning):
            with_itself, with_means, on_axes = self._tuning_products
        else:
            with_itself, with_means, on_axes = self._residual_products(rows)
        ridge = shrinkage * self._ridge_unit
        damping = self._variances / (self._variances + ridge)
        damped_means = self._means_on_axes * damping
        products, squares = _left_out_products(
            leverage=(with_itself - on_axes**2 @ damping)[:, None] / ridge,
            residual_mean=(with_means - on_axes @ damped_means.T) / ridge,
            mean_mean=(self._mean_products - self._means_on_axes @ damped_means.T) / ridge,
            own=self._targets[rows],
            counts=self._counts,
        )
        return _Scores(
            by_distance=products - squares / 2,
            by_angle=products / np.sqrt(np.maximum(squares, TINY)),
        )

    def _weights(self, shrinkage: float) -> Floats:
        """(labels, features): each mean times the inverse of the shrunk scatter."""
        ridge = shrinkage * self._ridge_unit
        damping = self._variances / (self._variances + ridge)
        return np.asarray((self._means - (self._means_on_axes * damping) @ self._axes.T) / ridge)

    def _residual_products(self, rows: Integers) -> tuple[Floats, Floats, Floats]:
        """Dot each row's residual with itself, with each label's mean, and with each axis."""
        residuals = self._features[rows] - self._centre - self._means[self._targets[rows]]
        return (residuals**2).sum(axis=1), residuals @ self._means.T, residuals @ self._axes


def _left_out_products(
    leverage: Floats, residual_mean: Floats, mean_mean: Floats, own: Integers, counts: Integers
) -> tuple[Floats, Floats]:
    """Return each row times each label's mean, and that mean squared, had the row been left out.

    Both are (rows, labels). All products are inner products under the inverse covariance:
    `leverage` (rows, 1) of each row's residual with itself, `residual_mean` (rows, labels) of it
    with each mean, and `mean_mean` (labels, labels) of the means. `own` is each row's label.
    """
    # The row's own mean moves away from it. The centre, a mean over all rows, is held still.
    is_own = one_hot(own, len(counts))
    shift = is_own / (counts[own, None] - 1)
    row_residual = leverage + residual_mean[is_own][:, None]
    mean_residual = residual_mean - shift * leverage
    products = residual_mean + mean_mean[own] - shift * row_residual
    squares = mean_mean.diagonal() - shift * (residual_mean + mean_residual)
    # The covariance changes by rank one, so the Sherman-Morrison formula updates its inverse.
    growth = counts[own, None] / (counts[own, None] - 1)
    gain = growth / np.maximum(1 - growth * leverage, TINY)
    return products + gain * row_residual * mean_residual, squares + gain * mean_residual**2


def principal_axes(centred: Floats) -> tuple[Floats, Floats]:
    """PCA: return orthonormal axes (features, axes), and the sum of squares on each, largest last.

    With fewer rows than features it decomposes the Gram matrix, which is then the smaller.
    """
    rows, columns = centred.shape
    use_gram = rows < columns
    squares, vectors = np.linalg.eigh(centred @ centred.T if use_gram else centred.T @ centred)
    kept = squares > max(1e-10 * squares[-1], 1e-18)
    squares = squares[kept]
    vectors = vectors[:, kept]
    if use_gram:
        return centred.T @ vectors / np.sqrt(squares), squares
    return vectors, squares


def _tempered_loss(scores: Floats, targets: Integers) -> float:
    """Return the cross-entropy of (rows, labels) scores after temperature scaling."""
    scores = scores / (scores.std(axis=1).mean() or 1.0)
    scores -= scores.max(axis=1, keepdims=True)
    mean_true_score = scores[np.arange(len(targets)), targets].mean()

    def loss(log_scale: float) -> float:
        scale = np.exp(log_scale)
        return float(np.log(np.exp(scale * scores).sum(axis=1)).mean() - scale * mean_true_score)

    return float(minimize_scalar(loss, bounds=(-4, 4), options={"xatol": 0.1}).fun)
