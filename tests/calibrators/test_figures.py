import numpy as np
import pytest
from scipy.stats import binomtest
from sklearn import metrics as reference

from calibrators import metrics, ordering
from calibrators.agreement import krippendorff_alpha
from tests.calibrators.evidence import evidence_of


def test_alpha_is_that_of_the_krippendorff_package():
    """The figure is from its `alpha`, for nominal data."""
    rows = ["111", "2232", "3333", "3333", "2222", "1234", "4444", "1121", "2222", "555", "11"]
    assert krippendorff_alpha(rows) == pytest.approx(0.743421052631579)
    assert krippendorff_alpha(["11", "11"]) is None


def test_metrics_agree_with_scikit_learn():
    random = np.random.default_rng(0)
    probabilities, targets = random.dirichlet(np.ones(3), 200), random.integers(3, size=200)
    found = metrics.summarise(evidence_of(probabilities, targets))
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
