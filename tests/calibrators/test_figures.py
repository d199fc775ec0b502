import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest
from sklearn import metrics as reference

from benchmarks.guarantees import PROBLEMS, simulate
from calibrators import guarantees, metrics, ordering


def test_metrics_agree_with_scikit_learn():
    random = np.random.default_rng(0)
    probabilities, targets = random.dirichlet(np.ones(3), 200), random.integers(3, size=200)
    found = metrics.summarise(probabilities, targets)
    predicted = probabilities.argmax(axis=1)
    assert found["macro_f1"] == pytest.approx(
        reference.f1_score(targets, predicted, average="macro")
    )
    assert found["nll"] == pytest.approx(reference.log_loss(targets, probabilities))
    assert found["brier"] == pytest.approx(reference.brier_score_loss(targets, probabilities))
    wilson = binomtest(77, 100).proportion_ci(method="wilson")
    assert metrics.accuracy_interval(0.77, 100) == pytest.approx(tuple(wilson), abs=1e-4)


def test_calibration_error_by_hand():
    confidence, correct = np.array([1.0, 0.9, 0.55, 0.55]), np.array([1.0, 0, 1, 1])
    assert metrics.calibration_error(confidence, correct) == pytest.approx((0.9 + 0.9) / 4)


def test_order_scores_by_hand():
    probabilities = np.array([[1.0, 0.0], [0.0, 1.0]])
    assert (ordering.global_entropy(probabilities), ordering.local_entropy(probabilities)) == (1, 0)
    assert len(set(ordering.candidate_orders(8, seed=0))) == 24


@pytest.mark.parametrize(("target", "needed"), [(0.9, 22), (0.95, 45), (0.99, 230)])
def test_rows_needed_for_a_promise(target, needed):
    for rows, status in ((needed - 1, "too_few_examples"), (needed, "met")):
        right = np.ones(rows, dtype=bool)
        found = guarantees.precision_threshold(np.linspace(0.5, 1, rows), right, right, target, 0.9)
        assert (found.status, found.min_examples) == (status, needed)


@given(st.integers(0, 10_000), st.integers(1, 300), st.sampled_from([0.5, 0.8, 0.95]))
def test_an_accepted_set_passes_the_exact_test_despite_ties(seed, rows, target):
    random = np.random.default_rng(seed)
    confidence = random.beta(5, 1, rows).round(1)
    correct = random.random(rows) < confidence
    found = guarantees.precision_threshold(confidence, correct, confidence >= 0, target, 0.9)
    if found.status == "met":
        kept = correct[confidence >= found.threshold]
        assert binomtest(int(kept.sum()), len(kept), target, alternative="greater").pvalue <= 0.1
    else:
        assert found.accepted_share == 0


def test_a_certain_row_has_a_set_of_one():
    assert guarantees.prediction_set(np.array([1.0, 0, 0]), threshold=0).tolist() == [0]


@pytest.mark.parametrize("problem", PROBLEMS)
def test_promises_hold_in_simulation(problem):
    found = simulate(problem, rows=200, runs=25)
    assert found["broken"] <= 0.12
    assert found["coverage"] >= 0.89
    assert found["reported - true accuracy"] < 0.02
    assert found["accepted"] > (0.5 if problem == "easy" else 0)
