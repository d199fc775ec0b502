"""Tells text that is unlike the examples, about which the calibration says nothing."""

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
# A label's centre tells strays better. The nearest example vouches for a label's odd corners.
NEAREST_EXAMPLE_WEIGHT = 0.25
# The mean cosine of a label's examples with its centre. A looser label would take in anything.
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
    """What versions go by that were stored before there was `NearestLabel`."""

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
        """`truth` is (examples, labels). Having no label counts as one more."""
        labels = np.column_stack([truth, ~truth.any(axis=1)])
        members = labels[:, labels.any(axis=0)].astype(np.float32)
        whitening = _whitening(examples.features("probe"), members)
        landmarks = directions(examples, centre, whitening)
        means = members.T @ landmarks / members.sum(axis=0)[:, None]
        # A label whose examples agree closely asks as much of a new row.
        length = (1 + examples.has_embedding) ** 0.5
        agreement = np.linalg.norm(means, axis=1, keepdims=True) / length
        label_centres = _unit(means) * length / np.maximum(agreement, LEAST_AGREEMENT)
        return cls(centre, whitening, landmarks, label_centres)

    @property
    def nbytes(self) -> int:
        return self.whitening.nbytes + self.landmarks.nbytes + self.label_centres.nbytes

    def __call__(self, rows: Readings) -> Floats:
        found = directions(rows, self.centre, self.whitening)
        example, label = _best_match(found, self.landmarks), _best_match(found, self.label_centres)
        return NEAREST_EXAMPLE_WEIGHT * example + (1 - NEAREST_EXAMPLE_WEIGHT) * label


@dataclass(frozen=True)
class Novelty:
    likeness: Likeness
    least_similarity: float

    def is_familiar(self, rows: Readings) -> Flags:
        return np.asarray(self.likeness(rows) >= self.least_similarity)


def fit_novelty(data: FitData) -> tuple[Novelty, Flags]:
    """The detector, and whether each row is familiar to the landmarks of the other folds."""
    centre = data.rows.features("probe").mean(axis=0)
    folds, truth, kept = outer_folds(data), truth_of(data), landmark_rows(data.groups)
    found = np.empty(len(folds), dtype=np.float32)
    for fold in np.unique(folds):
        others = kept[folds[kept] != fold]
        likeness = NearestLabel.of(data.rows[others], truth[others], centre)
        for block in in_blocks(np.flatnonzero(folds == fold)):
            found[block] = likeness(data.rows[block])
    least = float(np.quantile(found, UNFAMILIAR_SHARE, method="lower"))
    return Novelty(NearestLabel.of(data.rows[kept], truth[kept], centre), least), found >= least


def landmark_rows(groups: Integers) -> Integers:
    distinct = np.unique(groups, return_index=True)[1]
    return np.random.default_rng(0).permutation(distinct)[:MAX_LANDMARKS]


def directions(rows: Readings, centre: Floats, whitening: Floats | None = None) -> Floats:
    """The probes' direction from their mean, beside the embedding; each part has length one."""
    probes = rows.features("probe") - centre
    if whitening is not None:
        probes = probes.astype(np.float32) @ whitening
    return np.hstack([_unit(probes), rows.embedding]).astype(np.float32)


def _whitening(probes: Floats, members: Floats) -> Floats:
    """Damps the directions in which a label's own rows differ, which say little about the topic."""
    identity = np.eye(probes.shape[1], dtype=np.float32)
    if not len(probes):
        return identity
    means = members.T @ probes / members.sum(axis=0)[:, None]
    axes, variances = principal_axes(probes - members @ means / members.sum(axis=1)[:, None])
    ridge = DEFAULT_SHRINKAGE * variances.sum() / probes.shape[1]
    damping = 1 - np.sqrt(ridge / (variances + ridge))
    return np.asarray(identity - (axes * damping) @ axes.T, dtype=np.float32)


def _unit(vectors: Floats) -> Floats:
    return np.asarray(vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), TINY))


def _best_match(found: Floats, known: Floats) -> Floats:
    return np.asarray((found @ known.T).max(axis=1, initial=-2))
