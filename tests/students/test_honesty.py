"""A student's figures against a known truth. `benchmarks.student_guarantees` has more runs."""

import numpy as np
import pytest

from benchmarks.guarantees import simulated_service
from benchmarks.student_guarantees import simulate
from calibrators.students.regression import Kernels
from linc.inference.features import Features, Ngrams
from testbed.simulated import Problem, World


@pytest.mark.parametrize("case", ["even, hard, embedder", "85/5/5/5, hard"])
def test_promises_hold_with_the_model_and_without(case):
    for way, found in simulate(case, 120, runs=8).items():
        assert found["by student"] > 0.6, way
        assert found["reported - true"] < 0.025, way
        assert found["coverage"] > 0.87, way
        assert max(found["precision broken"], found["recall broken"]) <= 0.25, way


def test_no_label_reaches_its_own_score_by_way_of_the_teacher():
    """A teacher learns its rows by heart, and is asked about near copies of those very rows."""
    world = World(probes=200)
    examples = world.draw(Problem((0.5, 0.5), 1.5), 100)
    for row in examples:
        row["text"] += " " + world.random.bytes(12).hex()
    copies = [{"text": f"{row['text']} {ending}"} for row in examples for ending in "abc"]
    with simulated_service(world) as service:
        service.calibrate(examples, method="wide")
        student = service.distill(copies).student
        learned = service.predict(examples, answer_with="student")
    assert np.mean([a["label"] == b["label"] for a, b in zip(learned, examples, strict=True)]) > 0.8
    assert student.accuracy_alone < student.model_accuracy + 0.05 < 0.9


@pytest.mark.parametrize("reads", ["ngrams", "embedding"])
def test_leaving_rows_out_equals_fitting_without_them(reads):
    random = np.random.default_rng(0)
    embedding = random.standard_normal((30, 4))
    embedding /= np.linalg.norm(embedding, axis=1, keepdims=True)
    rows = Features(Ngrams.of([f"{n} and {n % 7}" for n in range(30)]), embedding)
    targets, left_out = random.random((30, 2)), np.arange(30) >= 24

    def fitted(own):
        nothing = np.zeros(len(targets[own]), dtype=bool)
        return Kernels(rows[own]).without(reads, targets[own], nothing)[0]

    fit, scores = Kernels(rows).without(reads, targets, left_out)
    plain = fitted(~left_out)
    assert fit.scores(rows) == pytest.approx(plain.scores(rows), abs=1e-3)
    others = np.arange(1, 24)
    without_first = fitted(others)
    assert scores[0] == pytest.approx(without_first.scores(rows)[0], abs=1e-3)
