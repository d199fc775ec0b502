"""Out-of-distribution detection: the calibration says nothing about text unlike the examples."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from calibrators.arrays import Flags, Floats, Integers, in_blocks
from calibrators.crossfit import outer_folds, truth_of
from calibrators.method import FitData
from calibrators.methods.discriminant import DEFAULT_SHRINKAGE, TINY, principal_axes
from calibrators.readings import Readings

# This share of ordinary rows is given up in order to turn away unfamiliar ones.
UNFAMILIAR_SHARE = 0.1
MAX_LANDMARKS = 2000
# A label's centre detects outliers better. The nearest example covers a label's unusual rows.
NEAREST_EXAMPLE_WEIGHT = 0.25
# A floor on the mean cosine of a label's examples with its centre, or a loose label matches all.
LEAST_AGREEMENT = 0.7


class Likeness(Protocol):
    @property
    def centre(self) -> Floats: ...

    @property
    def nbytes(self) -> int: ...

    def __call__(self, rows: Readings) -> Floats:
        """(rows,): higher for those that are more like the examples."""


@dataclass(frozen=True)
class NearestExample:
    """Likeness to the nearest example. Nothing fits one, but stored versions may hold one."""

    centre: Floats  # (probes,)
    landmarks: Floats  # (examples, features)

    @property
    def nbytes(self) -> int:
        return self.landmarks.nbytes

    def __call__(self, rows: Readings) -> Floats:
        return _best_match(directions(rows, self.centre), self.landmarks)


@dataclass(frozen=True)
class NearestLabel:
    """Likeness to the nearest label's centre, and a little to the nearest example."""

    centre: Floats  # (probes,)
    whitening: Floats  # (probes, probes)
    landmarks: Floats  # (examples, features)
    label_centres: Floats  # (labels, features)

    @classmethod
    def of(cls, examples: Readings, truth: Flags, centre: Floats) -> "NearestLabel":
        """Fit on examples with the labels `truth`, (examples, labels).

        The examples that have no label are treated as one more label.
        """
        labels = np.column_stack([truth, ~truth.any(axis=1)])
        members = labels[:, labels.any(axis=0)].astype(np.float32)
        whitening = _whitening(examples.features("probe"), members)
        landmarks = directions(examples, centre, whitening)
        means = members.T @ landmarks / members.sum(axis=0)[:, None]
        # Dividing by the agreement asks a new row to be as close to a label as its examples are.
        length = 2**0.5 if examples.has_embedding else 1.0
        agreement = np.linalg.norm(means, axis=1, keepdims=True) / length
        label_centres = _unit(means) * length / np.maximum(agreement, LEAST_AGREEMENT)
        return cls(centre, whitening, landmarks, label_centres)

    @property
    def nbytes(self) -> int:
        return self.whitening.nbytes + self.landmarks.nbytes + self.label_centres.nbytes

    def __call__(self, rows: Readings) -> Floats:
        vectors = directions(rows, self.centre, self.whitening)
        to_example = _best_match(vectors, self.landmarks)
        to_label = _best_match(vectors, self.label_centres)
        return NEAREST_EXAMPLE_WEIGHT * to_example + (1 - NEAREST_EXAMPLE_WEIGHT) * to_label


@dataclass(frozen=True)
class Novelty:
    likeness: Likeness
    least_similarity: float

    def is_familiar(self, rows: Readings) -> Flags:
        return np.asarray(self.likeness(rows) >= self.least_similarity)


def fit_novelty(data: FitData) -> tuple[Novelty, Flags]:
    """Fit the detector, and tell for each row whether it is familiar out of fold.

    The threshold is a quantile of each row's likeness to the examples of the other folds.
    """
    centre = data.rows.features("probe").mean(axis=0)
    fold_of_row = outer_folds(data)
    truth = truth_of(data)
    landmarks = landmark_rows(data.groups)
    similarity = np.empty(len(fold_of_row), dtype=np.float32)
    for fold in np.unique(fold_of_row):
        training = landmarks[fold_of_row[landmarks] != fold]
        likeness = NearestLabel.of(data.rows[training], truth[training], centre)
        for block in in_blocks(np.flatnonzero(fold_of_row == fold)):
            similarity[block] = likeness(data.rows[block])
    threshold = float(np.quantile(similarity, UNFAMILIAR_SHARE, method="lower"))
    likeness = NearestLabel.of(data.rows[landmarks], truth[landmarks], centre)
    return Novelty(likeness, threshold), similarity >= threshold


def landmark_rows(groups: Integers) -> Integers:
    """Draw the rows that new text is compared with: one for each text, up to MAX_LANDMARKS."""
    _, distinct = np.unique(groups, return_index=True)
    return np.random.default_rng(0).permutation(distinct)[:MAX_LANDMARKS]


def directions(rows: Readings, centre: Floats, whitening: Floats | None = None) -> Floats:
    """Return the vectors that likeness is measured on, (rows, probes + dimensions).

    Each is the probes' direction from `centre`, beside the embedding. Both parts have length one.
    """
    probes = rows.features("probe") - centre
    if whitening is not None:
        probes = probes.astype(np.float32) @ whitening
    return np.hstack([_unit(probes), rows.embedding]).astype(np.float32)


def _whitening(probes: Floats, members: Floats) -> Floats:
    """Return a (probes, probes) matrix that whitens by the shrunk within-label covariance.

    It damps the directions in which a label's own rows differ, which say little about the topic.
    `members` is (rows, labels), and 1 where a row has a label.
    """
    identity = np.eye(probes.shape[1], dtype=np.float32)
    if not len(probes):
        return identity
    means = members.T @ probes / members.sum(axis=0)[:, None]
    residuals = probes - members @ means / members.sum(axis=1)[:, None]
    axes, variances = principal_axes(residuals)
    ridge = DEFAULT_SHRINKAGE * variances.sum() / probes.shape[1]
    damping = 1 - np.sqrt(ridge / (variances + ridge))
    return np.asarray(identity - (axes * damping) @ axes.T, dtype=np.float32)


def _unit(vectors: Floats) -> Floats:
    return np.asarray(vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), TINY))


def _best_match(vectors: Floats, known: Floats) -> Floats:
    """Return each vector's largest dot product with any of `known`, and at least -2."""
    return np.asarray((vectors @ known.T).max(axis=1, initial=-2))
