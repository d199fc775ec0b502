from dataclasses import replace

import numpy as np
import pytest
import torch

from calibrators.crossfit import assign_folds, fold_classifiers, out_of_fold
from calibrators.method import FitData
from calibrators.methods import METHODS, auto
from calibrators.methods.discriminant import DEFAULT_SHRINKAGE, fit_discriminant
from calibrators.methods.linc import best_case_scores, fit_linc
from calibrators.readings import Readings


def biased_problem(rows, seed=0):
    """The model can tell the labels apart, but strongly favours the first."""
    random = np.random.default_rng(seed)
    targets, probes = random.integers(4, size=rows), random.standard_normal((rows, 24))
    probes[np.arange(rows), targets] += 1.7
    probes[np.arange(rows), 4 + targets] += 2.2
    observed = Readings(probes[:, :0], probes, probes[:, :0])
    bias = np.array([2.5, 0, 0, 0])
    nothing = np.empty((1, 0))
    observed = replace(observed, labels=observed.probes[:, :4] + bias)
    content_free = Readings(bias[None], nothing, nothing)
    return FitData(observed, targets, np.arange(rows), np.arange(4), content_free)


@pytest.mark.parametrize("init", ["zero", "random", "contextual"])
def test_linc_matches_autograd(init):
    data = biased_problem(40)
    start = np.zeros((4, 5))
    if init == "random":
        start = np.random.default_rng(0).standard_normal((4, 5))
    if init == "contextual":
        start[:, :4] = np.diag(1 / data.content_free.features("label_probability")[0])
    A, b = (torch.tensor(part, requires_grad=True) for part in (start[:, :4], start[:, 4]))
    optimiser = torch.optim.SGD([A, b], lr=0.3)
    for _ in range(7):
        for scores, target in zip(
            torch.tensor(data.rows.labels), torch.tensor(data.targets), strict=True
        ):
            optimiser.zero_grad()
            torch.nn.functional.cross_entropy(A @ scores.softmax(0) + b, target).backward()
            optimiser.step()
    fitted = fit_linc(data, learning_rate=0.3, epochs=7, init=init).classifier
    np.testing.assert_allclose(fitted.A, A.detach(), atol=1e-9)
    np.testing.assert_allclose(fitted.b, b.detach(), atol=1e-9)


@pytest.mark.parametrize("name", sorted(METHODS.keys() - {"none"}))
def test_every_method_removes_a_bias(name):
    data, fresh = biased_problem(200), biased_problem(2000, seed=1)

    def accuracy(method):
        return np.mean(
            METHODS[method].fit(data).predict(fresh.rows).argmax(axis=1) == fresh.targets
        )

    assert accuracy(name) > accuracy("none") + 0.1


@pytest.mark.parametrize("name", METHODS)
@pytest.mark.parametrize("rows", [2, 3, 7, 35])
@pytest.mark.parametrize("constant", [False, True])
def test_every_fold_has_every_column(name, rows, constant):
    data = biased_problem(rows)
    if constant:
        data = replace(data, rows=data.rows[np.zeros(rows, dtype=int)])
    probabilities = out_of_fold(fold_classifiers(METHODS[name].fit, data), data).probabilities
    assert probabilities.shape == (rows, 4)
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)


def confused_problem(rows, seed=0):
    """Only the labels' own probabilities tell the label, and each speaks for its neighbour."""
    data = biased_problem(rows, seed)
    random = np.random.default_rng(seed)
    labels = random.standard_normal((rows, 4))
    labels[np.arange(rows), (data.targets + 1) % 4] += 3
    probes = random.standard_normal(data.rows.probes.shape)
    return replace(data, rows=replace(data.rows, labels=labels, probes=probes))


def test_auto_chooses_linc_where_it_is_best():
    fit = auto.fit_auto(confused_problem(60))
    assert [fit.method, *(rival.method for rival in fit.rivals())] == [
        "linc",
        "wide",
        "none",
        "batch",
    ]


def test_auto_searches_a_hopeless_linc_only_to_list_it(monkeypatch):
    searched = []
    monkeypatch.setattr(auto, "fit_linc", lambda data: searched.append(data) or fit_linc(data))
    fit = auto.fit_auto(biased_problem(200))
    assert (fit.method, len(searched)) == ("wide", 0)
    assert [rival.method for rival in fit.rivals()] == ["none", "batch", "linc"]


@pytest.mark.parametrize("problem", [biased_problem, confused_problem])
@pytest.mark.parametrize("rows", [35, 300])
def test_no_search_beats_lincs_best_case(problem, rows):
    data = problem(rows)
    own = np.arange(rows), data.targets
    assert best_case_scores(data)[own].mean() > fit_linc(data).tuning_scores[own].mean()


def test_folds_keep_repeats_together_and_spread_each_label():
    groups = np.tile(np.arange(50), 3)
    folds = assign_folds(groups % 10, groups, 5, seed=0)
    assert all(len(set(folds[groups == group])) == 1 for group in range(50))
    assert all(set(folds[groups % 10 == label]) == set(range(5)) for label in range(10))


@pytest.mark.parametrize("columns", [5, 40])
def test_leave_one_out_scores_equal_refitting(columns):
    features, targets = np.random.default_rng(0).standard_normal((18, columns)), np.arange(18) % 3
    features -= features.mean(axis=0)

    def means_and_scatter(rows):
        means = np.array([features[rows & (targets == label)].mean(axis=0) for label in range(3)])
        residuals = (features - means[targets])[rows]
        return means, residuals.T @ residuals

    ridge = DEFAULT_SHRINKAGE * np.trace(means_and_scatter(targets >= 0)[1]) / columns
    distance, angle = fit_discriminant(features, targets, np.arange(18), choose_shrinkage=False)
    for row in range(18):
        means, scatter = means_and_scatter(np.arange(18) != row)
        weights = means @ np.linalg.inv(scatter + ridge * np.eye(columns))
        products, squares = weights @ features[row], (weights * means).sum(axis=1)
        np.testing.assert_allclose(distance.left_out(np.array([row]))[0], products - squares / 2)
        np.testing.assert_allclose(angle.left_out(np.array([row]))[0], products / np.sqrt(squares))
