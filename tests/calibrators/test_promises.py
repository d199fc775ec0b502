"""Each promise against a known truth, right at its target, where a lax test shows."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import beta, binomtest

from calibrators.crossfit import fold_classifiers, out_of_fold
from calibrators.method import FitData
from calibrators.methods.baselines import fit_none
from calibrators.promises.coverage import coverage_threshold
from calibrators.promises.precision import precision_promise
from calibrators.promises.promise import after_looks
from calibrators.promises.recall import recall_promise
from calibrators.promises.refutation import (
    BY_ROW,
    BY_TEST,
    is_refuted,
    refuted_after_each_row,
)
from calibrators.readings import Readings
from linc.inference.policy import prediction_sets
from tests.calibrators.evidence import evidence_of, ranked

RUNS = 2000
# The stated tenth, and two standard errors. Testing at 80% confidence would give nearly a fifth.
MOST_BROKEN = 0.1 + 2 * np.sqrt(0.1 * 0.9 / RUNS)


def nearly_good_enough(random, rows):
    return ranked(random.uniform(0.5, 1, rows), random.random(rows) < 0.899)


@pytest.mark.parametrize("rows", [60, 800])
def test_a_precision_just_out_of_reach_is_seldom_promised(rows):
    random = np.random.default_rng(rows)
    found = [
        precision_promise(nearly_good_enough(random, rows), 0.9, target=0.9) for _ in range(RUNS)
    ]
    assert 0.05 < np.mean([each.status == "met" for each in found]) <= MOST_BROKEN


def test_testing_until_it_is_met_gains_little():
    random, test, ends = (
        np.random.default_rng(0),
        partial(precision_promise, target=0.9),
        range(50, 401, 50),
    )
    met = []
    for _ in range(RUNS // 4):
        evidence = nearly_good_enough(random, ends[-1])
        looks = (after_looks(test, evidence[:end], ends[:n], 0.9) for n, end in enumerate(ends, 1))
        met.append(any(each.status == "met" for each in looks))
    assert np.mean(met) <= 0.11 + 2 * np.sqrt(0.11 * 0.89 / len(met))


def test_a_few_heavy_rows_do_not_vouch_for_many():
    evidence = ranked(np.linspace(0.5, 1, 52), np.ones(52, dtype=bool))
    weighted = replace(evidence, weights=np.where(np.arange(52) < 3, 3.0, 1.0))
    statuses = [precision_promise(each, 0.9, target=0.95).status for each in (evidence, weighted)]
    assert statuses == ["met", "too_few_examples"]


def test_a_small_sure_part_of_a_hard_problem_is_accepted():
    correct = (np.arange(2000) < 300) | (np.random.default_rng(0).random(2000) < 0.6)
    found = precision_promise(ranked(np.linspace(1, 0.5, 2000), correct), 0.9, target=0.95)
    assert found.share == pytest.approx(0.15, abs=0.02)


@pytest.mark.parametrize(("target", "needed"), [(0.9, 22), (0.95, 45), (0.99, 230)])
def test_rows_needed_for_a_promise(target, needed):
    for rows, status in ((needed - 1, "too_few_examples"), (needed, "met")):
        evidence = ranked(np.linspace(0.6, 1, rows), np.ones(rows, dtype=bool))
        for promise in (precision_promise, recall_promise):
            found = promise(evidence, 0.9, target=target, label=0)
            assert (found.status, found.min_examples) == (status, needed)


@given(st.integers(0, 10_000), st.integers(1, 900), st.sampled_from([0.5, 0.8, 0.95]))
def test_an_accepted_set_passes_the_exact_test_despite_ties(seed, rows, target):
    random = np.random.default_rng(seed)
    confidence = random.beta(5, 1, rows).round(1).clip(0.5)
    correct = random.random(rows) < confidence
    found = precision_promise(ranked(confidence, correct), 0.9, target=target)
    if found.status == "met":
        kept = correct[confidence >= found.threshold]
        assert binomtest(int(kept.sum()), len(kept), target, alternative="greater").pvalue <= 0.1
    else:
        assert found.share == 0


@pytest.mark.parametrize("positives", [22, 50, 200])
def test_recall_and_coverage_are_as_bold_as_their_level_allows(positives):
    """The share of new rows below the k-th lowest of n has the distribution Beta(k, n + 1 - k)."""
    scores = np.arange(1, positives + 1) / (positives + 1)
    evidence = evidence_of(np.column_stack([scores, 1 - scores]), np.zeros(positives, dtype=int))
    rank = round(recall_promise(evidence, 0.9, target=0.9, label=0).threshold * (positives + 1))
    broken, bolder = (beta.sf(0.1, k, positives + 1 - k) for k in (rank, rank + 1))
    assert broken <= 0.1 < bolder
    assert 0.1 - 1 / (positives + 1) < coverage_threshold(evidence, 0.9) <= 0.1


def test_a_certain_row_has_a_set_of_one():
    assert prediction_sets(np.array([[1.0, 0, 0]]), threshold=0).tolist() == [[True, False, False]]


def test_an_answer_comes_from_a_fit_that_saw_neither_the_row_nor_its_repeats():
    """The spy's answer is a label for each text that it did not learn from."""
    texts = np.tile(np.arange(20), 3)
    rows = Readings(np.zeros((60, 20)), 1.0 * texts[:, None], np.empty((60, 0)))
    fitted = texts != 19

    def spy(data):
        fit = fit_none(data)
        seen = np.isin(np.arange(20), data.rows.probes)
        return replace(fit, classifier=replace(fit.classifier, b=np.where(seen, -np.inf, 0)))

    data = FitData(rows, texts % 2, texts, np.arange(20))
    unseen = out_of_fold(fold_classifiers(spy, data, fitted), data).probabilities > 0
    assert unseen[np.arange(60), texts].all()
    assert unseen[:, 19].all()
    assert unseen.sum(axis=1).max() <= 3


def test_a_promise_that_just_holds_is_seldom_refuted_however_often_it_is_looked_at():
    random, alarms = np.random.default_rng(0), []
    for _ in range(300):
        batches = list(random.random((6, 50)) < 0.05)
        alarms.append(any(is_refuted(batches[:count], 0.95) for count in range(1, 7)))
    assert 0 < np.mean(alarms) <= BY_TEST.false_alarms


def test_row_by_row_there_are_few_false_alarms_and_a_late_fall_is_soon_seen():
    random, alarms, delays = np.random.default_rng(0), [], []
    for _ in range(300):
        good = random.random(3000) < 0.05
        alarms.append(refuted_after_each_row(good, 0.95).any())
        late_fall = np.concatenate([good[:1000], random.random(500) < 0.2])
        delays.append(refuted_after_each_row(late_fall, 0.95)[1000:].argmax() + 1)
    assert 0 < np.mean(alarms) <= BY_ROW.false_alarms
    assert 20 < np.median(delays) <= 60


def test_a_late_fall_is_not_hidden_by_the_good_rows_before_it():
    good, fallen = np.zeros(1000, dtype=bool), np.arange(60) < 20
    assert is_refuted([good, fallen], 0.95)
    assert not is_refuted([np.concatenate([good, fallen])], 0.95)
