"""Out-of-fold predictions of a whole procedure, its choices included."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from calibrators.arrays import Flags, Integers
from calibrators.classifier import Classifier, Guesses
from calibrators.method import FitData, Method

# With fewer rows, choosing by cross-validation does worse than a fixed default.
FEWEST_ROWS_TO_CHOOSE = 30

Fold = tuple[Flags, Classifier]


def assign_folds(targets: Integers, groups: Integers, count: int, seed: int) -> Integers:
    """A fold for each row: every label is spread evenly, and a group is never split."""
    _, first_rows, group_of_row = np.unique(groups, return_index=True, return_inverse=True)
    shuffled = np.random.default_rng(seed).permutation(len(first_rows))
    by_label = shuffled[np.argsort(targets[first_rows[shuffled]], kind="stable")]
    fold_of_group = np.empty(len(first_rows), dtype=np.intp)
    fold_of_group[by_label] = np.arange(len(by_label)) % count
    return fold_of_group[group_of_row]


def outer_folds(data: FitData) -> Integers:
    """Ten folds; five where labels have so few rows that ten would leave them uneven."""
    strata = np.zeros(len(data.groups), dtype=int) if data.multi_label else data.targets
    distinct = len(np.unique(data.groups))
    count = 10 if distinct >= 10 * len(np.unique(strata)) and distinct <= 1000 else 5
    return assign_folds(strata, data.groups, count, data.seed)


def truth_of(data: FitData) -> Flags:
    """(rows, labels): which labels each row has."""
    if data.multi_label:
        return data.targets.astype(bool)
    return np.asarray(data.targets[:, None] == np.arange(data.label_count))


def fold_classifiers(
    method: Method, data: FitData, fitted: Flags | None = None, declared: Flags | None = None
) -> list[Fold]:
    """For each fold, its rows and a fit that never saw those rows or their repeats.

    Only `fitted` rows are learned from. A label that is not `declared` is on offer only where a
    training row has it: a new row could not bring its own label along.
    """
    folds, truth, found = outer_folds(data), truth_of(data), []
    for fold in np.unique(folds):
        held_out = folds == fold
        trains = ~held_out if fitted is None else ~held_out & fitted
        classifier = method(data.take(trains)).classifier
        if declared is not None:
            offered = declared | truth[trains].any(axis=0)
            classifier = replace(classifier, b=np.where(offered, classifier.b, -np.inf))
        found.append((held_out, classifier))
    return found


def out_of_fold(folds: Sequence[Fold], data: FitData) -> Guesses:
    guesses = Guesses.blank(len(data.rows), data.label_count)
    for held_out, classifier in folds:
        guesses.put(held_out, classifier.classify(data.rows[held_out]))
    return guesses
