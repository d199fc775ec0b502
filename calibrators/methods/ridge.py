"""One ridge regression on all the blocks of features together, with exact leave-one-out scores."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.linalg import eigh

from calibrators.methods.sources import Kinds, Source
from calibrators.readings import FeatureKind, Readings
from linc.inference.arrays import Flags, Floats, Integers, in_blocks

# Each block is scaled to this share of the variance.
SHARES: dict[FeatureKind, float] = {"probe": 0.6, "embedding": 0.2, "ngram": 0.2}
# Added to the sum of squares in every direction.
RIDGES = (0.01, 0.03, 0.1, 0.3, 1.0, 3.0)
MOST_ROWS_TO_CHOOSE = 1000


@dataclass(frozen=True)
class _Axes:
    """The principal axes of the centred features, on which every ridge has a closed form."""

    squares: Floats  # (axes,): the sum of squares along each
    with_targets: Floats  # (axes, labels): the products of the rows' coordinates and targets
    coordinates: Callable[[Integers], Floats]  # row numbers -> (rows, axes)
    to_features: Callable[[Floats], Floats]  # (axes, labels) -> (features, labels)


def kinds_read(rows: Readings) -> Kinds:
    """List the blocks of features that these rows have, among those that the regression can use."""
    return tuple(kind for kind in SHARES if rows[:1].features(kind).shape[1])


def fit_ridge(
    rows: Readings,
    kinds: Kinds,
    training: Integers,
    names: Readings | None,
    truth: Flags,
    tuning: Integers,
) -> Source:
    """Regress `truth` on the blocks `kinds` of `rows[training]` followed by `names`.

    `truth` is (training rows + names, labels), and `tuning` and the source's row numbers index it.
    The ridge is the one with the least leave-one-out squared error (PRESS) on the rows `tuning`.
    """
    count = len(truth)
    stride = len(training) // MOST_ROWS_TO_CHOOSE + 1
    scale = _block_scales(rows[training[::stride]], kinds)
    label_rates = truth.mean(axis=0)

    def raw_features(indices: Integers) -> Floats:
        features = np.empty((len(indices), len(scale)))
        is_name = indices >= len(training)
        features[~is_name] = rows[training[indices[~is_name]]].features(*kinds)
        if names:
            features[is_name] = names[indices[is_name] - len(training)].features(*kinds)
        return features

    block_sums = [raw_features(block).sum(axis=0) for block in in_blocks(np.arange(count))]
    centre = np.sum(block_sums, axis=0) / count

    def scaled_features(indices: Integers) -> Floats:
        return np.asarray((raw_features(indices) - centre) * scale)

    if count <= len(centre):
        axes = _axes_from_gram(scaled_features(np.arange(count)), truth - label_rates)
    else:
        axes = _axes_from_scatter(scaled_features, len(centre), truth)

    def left_out_errors(ridge: float, indices: Integers, coordinates: Floats) -> Floats:
        """A row's leave-one-out error is its residual divided by one minus its leverage."""
        inverse = 1 / (axes.squares + ridge)
        fitted = coordinates @ (axes.with_targets * inverse[:, None])
        residuals = truth[indices] - label_rates - fitted
        one_minus_leverage = 1 - 1 / count - coordinates**2 @ inverse
        return np.asarray(residuals / np.maximum(one_minus_leverage, 1e-12)[:, None])

    sample = np.random.default_rng(0).permutation(tuning)[:MOST_ROWS_TO_CHOOSE]
    sample_coordinates = axes.coordinates(sample)

    def squared_error(ridge: float) -> float:
        return float((left_out_errors(ridge, sample, sample_coordinates) ** 2).sum())

    best_ridge = min(RIDGES, key=squared_error)

    def left_out(indices: Integers) -> Floats:
        scores = [np.empty((0, len(label_rates)))]
        for block in in_blocks(indices):
            errors = left_out_errors(best_ridge, block, axes.coordinates(block))
            scores.append(truth[block] - errors)
        return np.vstack(scores)

    weights_on_axes = axes.with_targets / (axes.squares + best_ridge)[:, None]
    weights = axes.to_features(weights_on_axes).T * scale
    return Source(weights, label_rates - weights @ centre, left_out)


def _block_scales(rows: Readings, kinds: Kinds) -> Floats:
    """(features,): the factors that give each block its share of the variance. 0 if it has none."""
    scales = []
    for kind in kinds:
        variances = rows.features(kind).var(axis=0)
        total = variances.sum() if variances.sum() > 1e-9 else np.inf
        scales.append(np.full(len(variances), np.sqrt(SHARES[kind] / total)))
    return np.concatenate(scales)


def _axes_from_gram(features: Floats, centred_targets: Floats) -> _Axes:
    """Find the axes from the Gram matrix, which is the smaller with fewer rows than features."""
    squares, vectors = np.linalg.eigh(features @ features.T)
    kept = squares > 1e-9
    squares = squares[kept]
    vectors = vectors[:, kept]
    lengths = np.sqrt(squares)

    def coordinates(indices: Integers) -> Floats:
        return np.asarray(vectors[indices] * lengths)

    return _Axes(
        squares,
        with_targets=coordinates(np.arange(len(features))).T @ centred_targets,
        coordinates=coordinates,
        to_features=lambda weights: features.T @ (vectors @ (weights / lengths[:, None])),
    )


def _axes_from_scatter(
    features_of: Callable[[Integers], Floats], columns: int, truth: Flags
) -> _Axes:
    """Find the axes from the scatter matrix, which is added up a block of rows at a time."""
    label_rates = truth.mean(axis=0)
    scatter = np.zeros((columns, columns))
    with_targets = np.zeros((columns, len(label_rates)))
    for block in in_blocks(np.arange(len(truth))):
        features = features_of(block)
        scatter += features.T @ features
        with_targets += features.T @ (truth[block] - label_rates)
    squares, vectors = eigh(scatter.T, overwrite_a=True, driver="evr")  # takes the least memory
    return _Axes(
        squares,
        with_targets=vectors.T @ with_targets,
        coordinates=lambda indices: features_of(indices) @ vectors,
        to_features=lambda weights: vectors @ weights,
    )
