"""Nested cross-validation: out-of-fold predictions of a method, its own tuning included."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from calibrators.classifier import Classifier
from calibrators.method import FitData, Method
from linc.inference.arrays import Flags, Integers, one_hot
from linc.inference.guesses import Guesses

# With fewer rows, choosing by cross-validation does worse than a fixed default.
FEWEST_ROWS_TO_CHOOSE = 30
MOST_ROWS_FOR_TEN_FOLDS = 1000

# The rows that are held out, and a classifier that was fitted without them.
Fold = tuple[Flags, Classifier]


def assign_folds(targets: Integers, groups: Integers, count: int, seed: int) -> Integers:
    """Give each row a fold, by stratified group k-fold: labels spread evenly, groups kept whole."""
    _, first_rows, group_of_row = np.unique(groups, return_index=True, return_inverse=True)
    shuffled = np.random.default_rng(seed).permutation(len(first_rows))
    by_label = shuffled[np.argsort(targets[first_rows[shuffled]], kind="stable")]
    fold_of_group = np.empty(len(first_rows), dtype=np.intp)
    fold_of_group[by_label] = np.arange(len(by_label)) % count
    return fold_of_group[group_of_row]


def outer_folds(data: FitData) -> Integers:
    """Give each row one of ten folds; or of five, with very many rows or few for each label."""
    strata = np.zeros(len(data.groups), dtype=int) if data.multi_label else data.targets
    text_count = len(np.unique(data.groups))
    fills_ten_folds = text_count >= 10 * len(np.unique(strata))
    count = 10 if fills_ten_folds and text_count <= MOST_ROWS_FOR_TEN_FOLDS else 5
    return assign_folds(strata, data.groups, count, data.seed)


def truth_of(data: FitData) -> Flags:
    """(rows, labels): which labels each row has."""
    if data.multi_label:
        return data.targets.astype(bool)
    return one_hot(data.targets, data.label_count)


def fold_classifiers(
    method: Method, data: FitData, fitted: Flags | None = None, declared: Flags | None = None
) -> list[Fold]:
    """Fit one classifier for each fold, without that fold's rows or their repeats.

    Only `fitted` rows are learned from. A label that is not `declared` can be predicted only if a
    training row has it, since a new row could not bring its own label along.
    """
    fold_of_row = outer_folds(data)
    truth = truth_of(data)
    folds = []
    for fold in np.unique(fold_of_row):
        held_out = fold_of_row == fold
        training = ~held_out if fitted is None else ~held_out & fitted
        classifier = method(data.take(training)).classifier
        if declared is not None:
            offered = declared | truth[training].any(axis=0)
            classifier = replace(classifier, b=np.where(offered, classifier.b, -np.inf))
        folds.append((held_out, classifier))
    return folds


def out_of_fold(folds: Sequence[Fold], data: FitData) -> Guesses:
    """Predict each row with the classifier of the fold that held it out."""
    guesses = Guesses.blank(len(data.rows), data.label_count)
    for held_out, classifier in folds:
        guesses.put(held_out, classifier.classify(data.rows[held_out]))
    return guesses
