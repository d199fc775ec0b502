"""Linear Probe Calibration (Abbas et al., AISTATS 2024): softmax(A p + b), learned by SGD."""

from collections.abc import Iterator, Mapping
from typing import Any, Literal

import numpy as np
from scipy.optimize import minimize

from calibrators.classifier import Classifier
from calibrators.crossfit import FEWEST_ROWS_TO_CHOOSE, assign_folds
from calibrators.method import Fit, FitData
from calibrators.methods.baselines import fit_contextual
from calibrators.methods.softmax import log_softmax
from linc.inference.arrays import Flags, Floats, Integers, one_hot

Start = Literal["zero", "random", "contextual"]

LEARNING_RATES = (0.003, 0.03, 0.1, 0.3, 1.0, 5.0)
EPOCHS = (1, 5, 15, 50, 100)
DEFAULT_LEARNING_RATE = 0.1
DEFAULT_EPOCHS = 50
TUNING_FOLDS = 4
# Bounds on the search, which leave out the longer runs for many rows or many labels.
MAX_TUNING_STEPS = 15_000
MAX_TUNING_UPDATES = 20_000_000
# Rows x epochs x (labels squared + 1000): some minutes, during which other fits would wait.
MOST_WORK = 10**9
BEST_CASE_ITERATIONS = 30


def too_costly(rows: int, labels: int, options: Mapping[str, Any]) -> bool:
    """Tell whether a fit of this size would take more than MOST_WORK."""
    epochs: int = options.get("epochs") or 5
    return rows * epochs * (labels**2 + 1000) > MOST_WORK


def sgd_epochs(
    probabilities: Floats, targets: Integers, start: Floats, rates: Floats, trains_on: Flags
) -> Iterator[Floats]:
    """Run the paper's Algorithm 1, SGD on the cross-entropy a row at a time, for several runs.

    Yields every run's [A | b], (runs, labels, labels + 1), after each epoch and without end.
    `start` is (labels, labels + 1), `rates` (runs,), and `trains_on` (rows, runs).
    """
    inputs = np.column_stack([probabilities, np.ones(len(probabilities))])
    # Runs lie along the last axis, where NumPy's small operations are quickest.
    weights = np.repeat(start.T[:, :, None], len(rates), axis=2)  # (labels + 1, labels, runs)
    flat_weights = weights.reshape(len(weights), -1)
    rows = list(zip(inputs, inputs[:, :, None, None], targets, trains_on * rates, strict=True))
    while True:
        for row, column, target, step in rows:
            logits = row.dot(flat_weights).reshape(len(start), -1)
            odds = np.exp(logits - np.maximum.reduce(logits))
            # The gradient by the logits is softmax(logits) - one_hot(target).
            change = odds * (step / np.add.reduce(odds))
            change[target] -= step
            weights -= column * change
        yield weights.T


def best_case_scores(data: FitData) -> Floats:
    """(rows, labels): log-probabilities from the A and b that suit the typical rows themselves.

    They flatter, so the held-out scores of any step size and number of epochs are worse.
    """
    probabilities = data.rows.features("label_probability")
    # Standardising makes the optimiser quick, and A and b can undo it.
    spreads = np.maximum(probabilities.std(axis=0), 1e-3)
    standardised = (probabilities - probabilities.mean(axis=0)) / spreads
    all_inputs = np.column_stack([standardised, np.ones(len(standardised))])
    inputs = all_inputs[data.typical]
    truth = one_hot(data.targets[data.typical], data.label_count)
    shape = (data.label_count + 1, data.label_count)

    def loss_and_gradient(weights: Floats) -> tuple[float, Floats]:
        scores = log_softmax(inputs @ weights.reshape(shape))
        gradient = inputs.T @ (np.exp(scores) - truth)
        return -scores[truth].sum(), gradient.ravel()

    options = {"maxiter": BEST_CASE_ITERATIONS, "ftol": 1e-3}
    start = np.zeros(shape).ravel()
    best = minimize(loss_and_gradient, start, jac=True, method="L-BFGS-B", options=options)
    return log_softmax(all_inputs @ best.x.reshape(shape))


def fit_linc(
    data: FitData,
    learning_rate: float | None = None,
    epochs: int | None = None,
    init: Start = "zero",
) -> Fit:
    """Learn A and b on the model's label probabilities.

    Whichever of `learning_rate` and `epochs` is not given is chosen by cross-validation.
    """
    probabilities = data.rows.features("label_probability")
    row_count = len(data.targets)
    start = _initial_weights(data, init)
    if row_count < FEWEST_ROWS_TO_CHOOSE:
        learning_rate = learning_rate or DEFAULT_LEARNING_RATE
        epochs = epochs or DEFAULT_EPOCHS
    rates = np.array([learning_rate] if learning_rate else LEARNING_RATES)
    epoch_counts = [epochs] if epochs else _affordable_epochs(row_count, start.size)

    # For each rate, a run that leaves out each fold, and a last one that leaves out nothing.
    runs_per_rate = TUNING_FOLDS + 1
    folds = assign_folds(data.targets, data.groups, TUNING_FOLDS, data.seed)
    trains_on = np.tile(~one_hot(folds, runs_per_rate), len(rates))
    sgd = sgd_epochs(probabilities, data.targets, start, np.repeat(rates, runs_per_rate), trains_on)
    fits = []
    for epoch in range(1, max(epoch_counts) + 1):
        weights = next(sgd)
        if epoch not in epoch_counts:
            continue
        for rate, runs in zip(rates, np.split(weights, len(rates)), strict=True):
            on_all_rows = runs[-1].copy()
            A, b = on_all_rows[:, :-1], on_all_rows[:, -1]
            classifier = Classifier(("label_probability",), A, b)
            scores = _held_out_scores(probabilities, folds, runs)
            options = {"learning_rate": float(rate), "epochs": epoch}
            fits.append(Fit("linc", classifier, scores, {**options, "init": init}))

    def log_likelihood(fit: Fit) -> float:
        return float(fit.tuning_scores[np.arange(row_count), data.targets].mean())

    return max(fits, key=log_likelihood)


def _affordable_epochs(rows: int, parameters: int) -> list[int]:
    """List the numbers of epochs to try. Up to five are always tried."""
    most_steps = min(MAX_TUNING_STEPS, MAX_TUNING_UPDATES / parameters)
    return [epochs for epochs in EPOCHS if epochs <= 5 or epochs * rows <= most_steps]


def _held_out_scores(probabilities: Floats, folds: Integers, weights: Floats) -> Floats:
    """(rows, labels): each row's log-probabilities from the run that left out its fold."""
    logits = np.empty_like(probabilities)
    for fold in range(TUNING_FOLDS):
        A, b = weights[fold, :, :-1], weights[fold, :, -1]
        logits[folds == fold] = probabilities[folds == fold] @ A.T + b
    return log_softmax(logits)


def _initial_weights(data: FitData, init: Start) -> Floats:
    """Return the [A | b] that SGD starts from, (labels, labels + 1)."""
    count = data.label_count
    if init == "random":
        return np.random.default_rng(data.seed).standard_normal((count, count + 1))
    if init == "contextual":
        inverse_prior = np.exp(np.minimum(fit_contextual(data).classifier.b, 20))
        return np.column_stack([np.diag(inverse_prior), np.zeros(count)])
    return np.zeros((count, count + 1))
