from dataclasses import replace

import numpy as np
import pytest

from calibrators.crossfit import truth_of
from calibrators.novelty import UNFAMILIAR_SHARE, NearestLabel, fit_novelty
from calibrators.readings import Readings
from tests.calibrators.problems import one_label, several_labels


def is_familiar(novelty, rows):
    return novelty.likeness(rows) >= novelty.least_similarity


def probes_only(values):
    return Readings(values[:, :0], values, values[:, :0])


@pytest.mark.parametrize("problem", [one_label, several_labels])
def test_fresh_rows_are_given_up_about_as_often_as_stated(problem):
    data, fresh = (
        replace(each, rows=probes_only(each.rows.probes))
        for each in (problem(500, seed=1), problem(4000, seed=2))
    )
    detector = fit_novelty(data).novelty
    given_up = 1 - is_familiar(detector, fresh.rows).mean()
    assert given_up == pytest.approx(UNFAMILIAR_SHARE, abs=0.04)


def test_variation_that_every_label_shares_does_not_hide_a_new_topic():
    random = np.random.default_rng(0)
    topics, styles = random.standard_normal((5, 200)), 2 * random.standard_normal((3, 200))

    def about(targets):
        noise = random.standard_normal((len(targets), 203))
        return probes_only(topics[targets] + noise[:, :3] @ styles + noise[:, 3:] / 2)

    data = one_label(200, seed=1)
    found = fit_novelty(replace(data, rows=about(data.targets))).novelty
    assert is_familiar(found, about(data.targets)).mean() > 0.8
    assert is_familiar(found, about(np.full(200, 4))).mean() < 0.05


def test_a_label_whose_examples_agree_asks_more_of_a_new_row():
    random = np.random.default_rng(0)
    topics, targets = random.standard_normal((2, 400)), np.repeat([0, 1], 40)

    def around(spread):
        return probes_only(topics[targets] + spread * random.standard_normal((80, 400)))

    examples = around(np.where(targets, 0.9, 0.1)[:, None])
    likeness = NearestLabel.of(examples, targets[:, None] == [0, 1], np.zeros(400), examples[:0])
    near_tight, near_loose = likeness(around(0.9)).reshape(2, 40).mean(axis=1)
    assert near_tight < near_loose


@pytest.mark.parametrize("examples", [0, 1, 2])
def test_too_few_examples_give_a_finite_likeness(examples):
    """As after erasures."""
    data = one_label(20, seed=1)
    truth = truth_of(data)[:examples]
    likeness = NearestLabel.of(data.rows[:examples], truth, np.zeros(40), data.rows[:0])
    assert np.isfinite(likeness(data.rows)).all()
