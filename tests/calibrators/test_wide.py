import tracemalloc
from dataclasses import replace

import numpy as np
import pytest

from calibrators.methods import METHODS, sources
from calibrators.methods.ridge import RIDGES, SHARES, fit_ridge
from calibrators.ngrams import ngram_features
from calibrators.novelty import fit_novelty
from calibrators.readings import Readings
from tests.calibrators.problems import one_label

fit = METHODS["auto"].fit


def accuracy_and_confidence(fitted, fresh):
    guesses = fitted.classifier.classify(fresh.rows)
    return guesses.chosen[
        np.arange(len(fresh.targets)), fresh.targets
    ].mean(), guesses.confidence.mean()


def with_texts(data, texts):
    return replace(data, rows=replace(data.rows, ngrams=ngram_features(texts)))


def test_sending_back_mistakes_helps_and_keeps_confidence_true():
    fresh, figures = one_label(2000, seed=99), []
    for seed in range(1, 9):
        data, sampled = one_label(260, seed), np.arange(260) < 60
        parent = fit(data.take(sampled))
        wrong = parent.predict(data.rows).argmax(axis=1) != data.targets
        child = fit(replace(data, sampled=sampled).take(sampled | wrong))
        figures.append([accuracy_and_confidence(each, fresh) for each in (parent, child)])
    (before, _), (after, confidence) = np.mean(figures, axis=0)
    assert after > before + 0.01
    assert confidence == pytest.approx(after, abs=0.04)


@pytest.mark.parametrize("sampled", [0, 2])
def test_chosen_rows_are_enough_where_hardly_any_are_sampled(sampled):
    data = replace(one_label(200, seed=1), sampled=np.arange(200) < sampled)
    accuracy, confidence = accuracy_and_confidence(fit(data), one_label(2000, seed=99))
    assert accuracy > 0.8
    assert confidence == pytest.approx(accuracy, abs=0.06)


@pytest.mark.parametrize("rows", [100, 500])
def test_ngrams_find_a_code_that_the_model_misses(rows):
    def coded(data):
        codes = ["QX7", "ZR2", "KV9", "WJ4"]
        return with_texts(data, [f"fault {codes[t]} at {i}" for i, t in enumerate(data.targets)])

    fitted = fit(coded(one_label(rows, seed=1, signal=0)))
    assert accuracy_and_confidence(fitted, coded(one_label(300, seed=2, signal=0)))[0] > 0.95


def test_ngrams_that_say_nothing_are_left_out():
    data = one_label(200, seed=1)
    texts = [np.random.default_rng(row).bytes(20).hex() for row in range(200)]
    assert fit(with_texts(data, texts)).classifier.kinds == ("probe", "embedding")


def test_a_rare_label_is_ranked_and_not_overstated():
    data, fresh = (one_label(n, n, signal=0.25, rates=(0.95, 0.05)) for n in (400, 4000))
    chances, rare = (
        fit(data).classifier.classify(fresh.rows).probabilities[:, 1],
        fresh.targets == 1,
    )
    assert np.mean(chances[rare, None] > chances[~rare]) > 0.85
    assert chances.mean() == pytest.approx(0.05, abs=0.025)


def test_rows_beyond_those_that_tune_are_scored_as_if_left_out(monkeypatch):
    data = one_label(300, seed=1, signal=0)
    monkeypatch.setattr(sources, "MOST_TUNING_ROWS", 100)
    assert np.mean(fit(data).tuning_scores.argmax(axis=1) == data.targets) < 0.33
    data = one_label(300, seed=1).take(np.tile(np.arange(300), 2))
    assert np.mean(fit(data).tuning_scores.argmax(axis=1) == data.targets) > 0.8


def test_memory_is_a_few_times_that_of_the_scores():
    data = one_label(20_000, seed=1, rates=np.full(50, 0.02))
    data = replace(data, first_probe=np.full(50, -1))
    tracemalloc.start()
    scores = fit(data).tuning_scores
    fit_novelty(data)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 8 * scores.nbytes


@pytest.mark.parametrize("columns", [5, 40])
def test_the_ridge_leaves_rows_out_exactly(columns):
    random, every = np.random.default_rng(0), np.arange(18)
    values, truth = random.standard_normal((18, columns)), random.random((18, 3)) < 0.4
    rows = Readings(values[:, :0], values, values[:, :0])
    features = rows.features("probe")
    features = features * np.sqrt(SHARES["probe"] / features.var(axis=0).sum())

    def refitted(ridge, learns):
        centred = features - features[learns].mean(axis=0)
        scatter = centred[learns].T @ centred[learns] + ridge * np.eye(columns)
        weights = np.linalg.solve(scatter, centred[learns].T @ truth[learns])
        return centred @ weights + truth[learns].mean(axis=0)

    left_out = {r: np.array([refitted(r, every != row)[row] for row in every]) for r in RIDGES}
    best = min(RIDGES, key=lambda ridge: ((left_out[ridge] - truth) ** 2).sum())
    source = fit_ridge(rows, ("probe",), every, None, truth, every)
    np.testing.assert_allclose(source.left_out(every), left_out[best], atol=1e-8)
    fitted = rows.features("probe") @ source.weights.T + source.offsets
    np.testing.assert_allclose(fitted, refitted(best, every), atol=1e-8)
