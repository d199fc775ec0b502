"""Out-of-distribution detection: the calibration says nothing about text unlike the examples."""

from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from calibrators.classifier import Classifier
from calibrators.crossfit import outer_folds, truth_of
from calibrators.method import FitData
from calibrators.methods.discriminant import DEFAULT_SHRINKAGE, TINY, principal_axes
from calibrators.methods.wide import FEW_ROWS_A_LABEL, MANY_LABELS
from calibrators.readings import Readings
from linc.inference.arrays import Flags, Floats, Integers, in_blocks
from linc.inference.guesses import Guesses

# This share of ordinary rows is given up in order to turn away unfamiliar ones. It is more where
# the background comes close to the examples, and less where it is far from them.
UNFAMILIAR_SHARE = 0.1
UNFAMILIAR_RANGE = (0.03, 0.25)
# Among many labels the likeliest stray is a near miss, of which the background says little.
UNFAMILIAR_RANGE_OF_MANY_LABELS = (0.1, 0.15)
# A background text that is more like the examples than this share of them are is on their topic.
ON_TOPIC_SHARE = 0.25
# With more of the background on its topic, a task is broad, and the nearest of the rest may be too.
MOST_BACKGROUND_ON_TOPIC, LET_THROUGH_IF_BROAD = 0.02, 0.05
# Likeness to the nearest background texts counts against a row. More weight lets through more
# text that is close to the task's own, such as an intent that it lacks.
BACKGROUND_WEIGHT, NEAREST_IN_BACKGROUND = 0.6, 3
# A row that is less like the examples than all but this share of them gets the "other" label.
FAR_SHARE = 0.01
FEWEST_TYPICAL_ROWS = 20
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
    """Likeness to the nearest label's centre, a little to the nearest example, and against it the
    likeness to a background of off-topic text.
    """

    centre: Floats  # (probes,)
    whitening: Floats  # (probes, probes)
    landmarks: Floats  # (examples, features)
    label_centres: Floats  # (labels, features)
    background: Floats  # (texts, features)

    @classmethod
    def of(
        cls, examples: Readings, truth: Flags, centre: Floats, background: Readings
    ) -> "NearestLabel":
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
        return cls(
            centre, whitening, landmarks, label_centres, directions(background, centre, whitening)
        )

    @property
    def nbytes(self) -> int:
        return sum(part.nbytes for part in vars(self).values())

    def __call__(self, rows: Readings) -> Floats:
        to_task, to_background = self.parts(rows)
        return _contrasted(to_task, to_background)

    def parts(self, rows: Readings) -> tuple[Floats, Floats]:
        """Return the likeness to the task, (rows,), and to each background text, (rows, texts)."""
        vectors = directions(rows, self.centre, self.whitening)
        to_example = _best_match(vectors, self.landmarks)
        to_label = _best_match(vectors, self.label_centres)
        to_task = NEAREST_EXAMPLE_WEIGHT * to_example + (1 - NEAREST_EXAMPLE_WEIGHT) * to_label
        return to_task, vectors @ self.background.T


@dataclass(frozen=True)
class OtherLabel:
    """A label for "none of these" with too few examples to be learned. Far rows get it."""

    column: int
    least_similarity: float


@dataclass(frozen=True)
class Novelty:
    likeness: Likeness
    least_similarity: float
    other: OtherLabel | None = None

    def judge(self, guesses: Guesses, similarity: Floats) -> tuple[Guesses, Flags]:
        """Return the guesses with any "other" label given, and which rows are familiar."""
        familiar = np.asarray(similarity >= self.least_similarity)
        if self.other is None:
            return guesses, familiar
        is_far = similarity < self.other.least_similarity
        return guesses.with_other_label(is_far, self.other.column), familiar


@dataclass(frozen=True)
class FittedNovelty:
    novelty: Novelty
    similarity: Floats  # of each row, to the examples of the other folds
    background: Integers  # the texts that are in use


def answers_of(
    classifier: Classifier, novelty: Novelty | None, rows: Readings
) -> tuple[Guesses, Flags]:
    """Classify the rows, and tell which of them are familiar."""
    guesses = classifier.classify(rows)
    if novelty is None:
        return guesses, np.ones(len(rows), dtype=bool)
    return novelty.judge(guesses, novelty.likeness(rows))


def fit_novelty(data: FitData, other_column: int | None = None) -> FittedNovelty:
    """Fit the detector. Its threshold is a quantile of the rows' likeness, taken out of fold."""
    centre = data.rows.features("probe").mean(axis=0)
    background = data.background or data.rows[:0]
    fold_of_row = outer_folds(data)
    truth = truth_of(data)
    landmarks = landmark_rows(data.groups)
    to_task = np.empty(len(fold_of_row), dtype=np.float32)
    to_background = np.empty((len(fold_of_row), len(background)), dtype=np.float32)
    for fold in np.unique(fold_of_row):
        training = landmarks[fold_of_row[landmarks] != fold]
        likeness = NearestLabel.of(data.rows[training], truth[training], centre, background)
        for block in in_blocks(np.flatnonzero(fold_of_row == fold)):
            to_task[block], to_background[block] = likeness.parts(data.rows[block])

    # The random rows are the ones that are like what is to come.
    is_typical = data.typical | (data.typical.sum() < FEWEST_TYPICAL_ROWS)
    likeness = NearestLabel.of(data.rows[landmarks], truth[landmarks], centre, background)
    background_to_task, within_background = likeness.parts(background)
    off_topic = np.flatnonzero(background_to_task < _quantile(to_task[is_typical], ON_TOPIC_SHARE))
    likeness = replace(likeness, background=likeness.background[off_topic])
    similarity = _contrasted(to_task, to_background[:, off_topic])

    ordinary = similarity[is_typical]
    threshold = _quantile(ordinary, UNFAMILIAR_SHARE)
    if len(off_topic) > NEAREST_IN_BACKGROUND:
        np.fill_diagonal(within_background, -np.inf)  # each is judged without itself
        strays = _contrasted(background_to_task, within_background[:, off_topic])[off_topic]
        is_broad = len(off_topic) < (1 - MOST_BACKGROUND_ON_TOPIC) * len(background)
        if is_broad and data.label_count <= MANY_LABELS:
            strays = strays[strays <= _quantile(strays, 1 - LET_THROUGH_IF_BROAD)]
        threshold = _threshold_against(strays, ordinary, data.label_count)

    other = None
    if other_column is not None and truth[:, other_column].sum() <= FEW_ROWS_A_LABEL:
        other = OtherLabel(other_column, min(_quantile(ordinary, FAR_SHARE), threshold))
    return FittedNovelty(Novelty(likeness, threshold, other), similarity, off_topic)


def _threshold_against(strays: Floats, ordinary: Floats, label_count: int) -> float:
    """Give up as many ordinary rows as it takes to turn away the `strays`, within limits."""
    shares = UNFAMILIAR_RANGE_OF_MANY_LABELS if label_count > MANY_LABELS else UNFAMILIAR_RANGE
    lowest, highest = (_quantile(ordinary, share) for share in shares)
    return min(max(float(strays.max()), lowest), highest)


def _contrasted(to_task: Floats, to_background: Floats) -> Floats:
    if to_background.shape[1] < NEAREST_IN_BACKGROUND:
        return to_task
    nearest = np.sort(to_background, axis=1)[:, -NEAREST_IN_BACKGROUND:]
    return np.asarray(to_task - BACKGROUND_WEIGHT * nearest.mean(axis=1))


def _quantile(values: Floats, share: float) -> float:
    return float(np.quantile(values, share, method="lower"))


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
