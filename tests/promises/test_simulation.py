"""The promises through the whole procedure. `benchmarks.guarantees` has more runs and cases."""

from benchmarks import self_serving
from benchmarks.guarantees import FIGURES, PROBLEMS, simulate, simulate_recall


def test_figures_hold_at_every_stage_of_a_task():
    skewed = simulate(PROBLEMS["85/5/5/5, hard"], 60, runs=10)
    mislabelled = simulate(PROBLEMS["even, mislabelled"], 120, runs=10)
    assert len(skewed) == len(mislabelled) == 4
    for stage in skewed:
        found = {name: (skewed[stage][name] + mislabelled[stage][name]) / 2 for name in FIGURES}
        assert found["reported - true"] < 0.02, stage
        assert found["coverage"] > 0.88, stage
        assert found["broken"] < 0.2, stage


def test_a_recall_promise_holds():
    found = simulate_recall(0.1, 400, runs=20)
    assert found["promised"] > 0.9
    assert found["broken"] <= 0.15
    assert found["flagged"] < 0.8


def test_a_self_serving_user_gains_nothing():
    situations = self_serving.SITUATIONS.values()
    results = [result for each in situations for result in self_serving.simulate(each, tasks=2)]
    assert self_serving.holds(results)
