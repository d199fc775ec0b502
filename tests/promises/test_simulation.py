"""The promises through the whole procedure. `benchmarks.guarantees` has more runs and cases."""

import pytest

from benchmarks import self_serving
from benchmarks.guarantees import PROBLEMS, simulate, simulate_recall


@pytest.mark.parametrize(("problem", "rows"), [("85/5/5/5, hard", 60), ("even, mislabelled", 120)])
def test_figures_hold_at_every_stage_of_a_task(problem, rows):
    for stage, found in simulate(PROBLEMS[problem], rows, runs=20).items():
        assert found["reported - true"] < 0.02, stage
        assert found["coverage"] > 0.88, stage
        assert found["broken"] <= 0.15, stage


def test_a_recall_promise_holds():
    found = simulate_recall(0.1, 400, runs=30)
    assert found["promised"] > 0.9
    assert found["broken"] <= 0.15
    assert found["flagged"] < 0.8


def test_a_self_serving_user_gains_nothing():
    situations = self_serving.SITUATIONS.values()
    results = [result for each in situations for result in self_serving.simulate(each, tasks=2)]
    assert self_serving.holds(results)
