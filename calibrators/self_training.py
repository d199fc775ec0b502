"""Self-training: a fit learns from unlabelled rows too, where cross-validation says that it helps.

The fit gives those rows pseudo-labels, and a linear discriminant learns from them. That sees far
more rows than the fit did, so it estimates each label's mean better. The two are then averaged.
"""

from dataclasses import replace

import numpy as np
from scipy.linalg import solve
from scipy.optimize import brentq
from scipy.special import softmax

from calibrators.classifier import Classifier
from calibrators.crossfit import FEWEST_ROWS_TO_CHOOSE, outer_folds, truth_of
from calibrators.method import Fit, FitData, Method
from calibrators.methods.sources import Kinds, Source, weighted_sum
from calibrators.readings import Readings
from linc.inference.arrays import Flags, Floats

FEWEST_UNLABELLED_ROWS = 200
# Beyond this the gain is gone, and the cross-validation is slow.
MOST_LABELLED_ROWS = 1_000
SHRINKAGE = 1.0  # added to every direction's variance, in units of the mean variance
SCALE_BOUNDS = (0.05, 20.0)


def with_unlabelled(method: Method, data: FitData, fitted: Flags, unlabelled: Readings) -> Method:
    """Wrap `method` so that it self-trains where that lowers the cross-validated Brier score.

    The result fits `data` or any part of it. Each part decides by its own rows alone, so that no
    row is scored by a choice that it helped to make. Only `fitted` rows are learned from.
    """
    labelled_count = fitted.sum()
    if data.multi_label or not FEWEST_ROWS_TO_CHOOSE <= labelled_count <= MOST_LABELLED_ROWS:
        return method
    if len(unlabelled) < max(FEWEST_UNLABELLED_ROWS, labelled_count):
        return method
    trainer = _SelfTrainer(unlabelled)
    gain_of_group = _brier_gains(method, trainer, data, fitted)

    def fit_either(part: FitData) -> Fit:
        fit = method(part)
        if gain_of_group[np.unique(part.groups)].sum() > 0:
            return trainer.improve(fit, part)
        return fit

    return fit_either


def _brier_gains(method: Method, trainer: "_SelfTrainer", data: FitData, fitted: Flags) -> Floats:
    """(groups,): how much self-training lowers each text's Brier score, out of fold."""
    fold_of_row = outer_folds(data)
    truth = truth_of(data)

    def brier_scores(fit: Fit, rows: Flags) -> Floats:
        errors = np.exp(fit.predict(data.rows[rows])) - truth[rows]
        return np.asarray((errors**2).sum(axis=1))

    gains = np.zeros(data.groups.max() + 1)
    for fold in np.unique(fold_of_row[fitted]):
        held_out = fitted & (fold_of_row == fold)
        training = data.take(fitted & (fold_of_row != fold))
        if not len(training.targets):
            continue
        plain = method(training)
        improved = trainer.improve(plain, training)
        np.add.at(gains, data.groups[held_out], brier_scores(plain, held_out))
        np.subtract.at(gains, data.groups[held_out], brier_scores(improved, held_out))
    return gains


class _SelfTrainer:
    """Holds the unlabelled rows, standardised once for all the fits that learn from them."""

    def __init__(self, unlabelled: Readings) -> None:
        self._unlabelled = unlabelled
        self._kinds: Kinds = ("probe", "embedding") if unlabelled.has_embedding else ("probe",)
        blocks = [unlabelled.features(kind) for kind in self._kinds]
        spreads = []
        for block in blocks:  # each gets a total variance of one
            spread = np.sqrt(block.var(axis=0).sum()) or 1.0
            spreads.append(np.full(block.shape[1], spread))
        features = np.hstack(blocks)
        self._centre = features.mean(axis=0)
        self._spread = np.concatenate(spreads)
        self._pool = (features - self._centre) / self._spread
        self._pool_scatter = self._pool.T @ self._pool

    def improve(self, fit: Fit, data: FitData) -> Fit:
        """Average `fit` with a discriminant that learns from `data` and the fit's pseudo-labels."""
        base = fit.classifier
        if "probe" not in base.kinds:
            return fit
        base_logits = self._unlabelled.features(*base.kinds) @ base.A.T + base.b
        labelled = (data.rows.features(*self._kinds) - self._centre) / self._spread
        targets = np.concatenate([base_logits.argmax(axis=1), data.targets])
        weights, offsets = self._discriminant(labelled, np.eye(data.label_count)[targets])

        # Give the two equal spreads, and their sum the confidence of the fit alone.
        logits = self._pool @ weights.T + offsets
        share = base_logits.std(axis=1).mean() / max(logits.std(axis=1).mean(), 1e-12)
        scale = _scale_to_match_confidence(base_logits, base_logits + share * logits)

        raw_weights = weights / self._spread
        raw_offsets = offsets - weights @ (self._centre / self._spread)
        sources = [
            (base.kinds, Source.linear(base.A, base.b, labelled)),
            (self._kinds, Source.linear(raw_weights, raw_offsets, labelled)),
        ]
        kinds, total = weighted_sum(sources, scale * np.array([1, share]), self._unlabelled)
        classifier = Classifier(kinds, total.weights, total.offsets)
        options = fit.options | {"unlabelled_rows": len(self._unlabelled)}
        return replace(fit, classifier=classifier, options=options)

    def _discriminant(self, labelled: Floats, members: Floats) -> tuple[Floats, Floats]:
        """Fit shrinkage LDA, and return its weights (labels, features) and offsets (labels,).

        `members` is one-hot, (rows, labels), for the unlabelled rows followed by `labelled`.
        """
        counts = members.sum(axis=0)
        means = members.T @ np.vstack([self._pool, labelled]) / np.maximum(counts, 1)[:, None]
        within = self._pool_scatter + labelled.T @ labelled - (means.T * counts) @ means
        ridge = SHRINKAGE * max(np.trace(within), 1e-6) / len(within)
        weights = solve(within + ridge * np.eye(len(within)), means.T, assume_a="pos").T
        offsets = -(weights * means).sum(axis=1) / 2
        return weights, offsets


def _scale_to_match_confidence(calibrated: Floats, logits: Floats) -> float:
    """Find the factor that gives `logits` the mean confidence of the logits `calibrated`.

    Pseudo-labels are no new evidence, so they must add no confidence.
    """
    wanted = softmax(calibrated, axis=1).max(axis=1).mean()

    def excess(scale: float) -> float:
        return float(softmax(scale * logits, axis=1).max(axis=1).mean() - wanted)

    low, high = SCALE_BOUNDS
    if excess(low) < 0 < excess(high):
        return float(brentq(excess, low, high, xtol=1e-3))
    return 0.5  # the plain average of the two
