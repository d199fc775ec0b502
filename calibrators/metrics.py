"""How good a set of predictions is. Probabilities are (rows, labels)."""

import numpy as np

from calibrators.evidence import Evidence
from linc.inference.arrays import Floats, Integers
from linc.inference.guesses import entropy

BINS = 10


def confidence_bins(confidence: Floats) -> Integers:
    """Return the bin of each confidence, among ten of equal width."""
    return np.asarray(np.minimum(confidence * BINS, BINS - 1), dtype=int)


def calibration_error(confidence: Floats, correct: Floats, weights: Floats | None = None) -> float:
    """Expected calibration error (ECE) of the top label, over ten bins of equal width."""
    weights = np.ones(len(confidence)) if weights is None else weights
    gaps = np.bincount(confidence_bins(confidence), weights * (confidence - correct))
    return float(np.abs(gaps).sum() / weights.sum())


def calibration_error_floor(confidence: Floats, draws: int = 200) -> float:
    """Simulate the mean ECE that these confidences would show if they were exactly right."""
    random = np.random.default_rng(0)
    errors = []
    for _ in range(draws):
        correct = random.random(len(confidence)) < confidence
        errors.append(calibration_error(confidence, correct.astype(float)))
    return float(np.mean(errors))


def accuracy_interval(accuracy: float, rows: float) -> tuple[float, float]:
    """The 95% Wilson score interval of an accuracy that was measured on `rows` rows."""
    widening = 1.96**2 / rows
    centre = (accuracy + widening / 2) / (1 + widening)
    half_width = np.sqrt(widening * accuracy * (1 - accuracy) + widening**2 / 4) / (1 + widening)
    low = np.clip(centre - half_width, 0, accuracy)
    high = np.clip(centre + half_width, accuracy, 1)
    return float(low), float(high)


def change_interval(fixed: int, broken: int, rows: int) -> tuple[float, float]:
    """The 95% interval of the change in accuracy between two classifiers on the same rows.

    This is the adjusted Wald interval for matched pairs (Agresti and Min, 2005), which is sound
    for few rows.
    """
    total = rows + 2
    change = fixed - broken
    half_width = 1.96 * np.sqrt(fixed + broken + 1 - change**2 / total) / total
    low = float(change / total - half_width)
    high = float(change / total + half_width)
    return max(low, -1.0), min(high, 1.0)


def label_tallies(evidence: Evidence) -> tuple[Floats, Floats, Floats]:
    """Count each label's true positives, true rows and predicted rows: (labels,) each, weighted."""
    weights = evidence.weights
    right = evidence.truth & evidence.chosen
    return weights @ right, weights @ evidence.truth, weights @ evidence.chosen


def majority_accuracy(evidence: Evidence) -> float:
    """The accuracy of always giving the commonest label, or set of labels."""
    label_sets = np.packbits(evidence.truth, axis=1)
    _, set_of_row = np.unique(label_sets, axis=0, return_inverse=True)
    weight_of_set = np.bincount(set_of_row.ravel(), evidence.weights)
    return float(weight_of_set.max() / evidence.weights.sum())


def summarise(evidence: Evidence, *, multi_label: bool = False) -> dict[str, float]:
    """Compute the standard metrics by name, with each row at its weight."""
    probabilities = evidence.probabilities

    def mean(values: Floats) -> float:
        return float(np.average(values, weights=evidence.weights))

    if multi_label:
        likelihoods = np.where(evidence.truth, probabilities, 1 - probabilities)
    else:
        likelihoods = (probabilities * evidence.truth).sum(axis=1, keepdims=True)
    macro_f1, micro_f1 = _f1_scores(evidence)
    correct = evidence.correct.astype(float)
    return {
        "accuracy": evidence.accuracy,
        "macro_f1": macro_f1,
        "micro_f1": micro_f1,
        "ece": calibration_error(evidence.confidence, correct, evidence.weights),
        "nll": mean(-np.log(np.maximum(likelihoods, 1e-15)).sum(axis=1)),
        "brier": mean(((probabilities - evidence.truth) ** 2).sum(axis=1)),
        "mean_entropy": mean(entropy(probabilities, multi_label=multi_label)),
    }


def _f1_scores(evidence: Evidence) -> tuple[float, float]:
    """Macro-F1 and micro-F1, over the labels that some row has or was given."""
    true_positives, actual, predicted = label_tallies(evidence)
    totals = actual + predicted
    if not totals.any():
        return 1.0, 1.0
    occurs = totals > 0
    macro = np.mean(2 * true_positives[occurs] / totals[occurs])
    micro = 2 * true_positives.sum() / totals.sum()
    return float(macro), float(micro)
