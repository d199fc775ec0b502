"""Knowledge distillation: trains a student on a teacher's probabilities, and cross-validates it."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from calibrators.evidence import Evidence
from calibrators.students.gating import (
    ChosenThresholds,
    TeacherAnswers,
    calibrated_gate,
    choose_gates,
)
from calibrators.students.regression import as_stored
from calibrators.students.solving import FOLDS, Material, Solver
from linc.inference.arrays import Flags, Floats, Integers
from linc.inference.cascade import Cascade, Stage, StageThresholds, StudentAnswers
from linc.inference.features import Features, Reads
from linc.inference.regression import FAMILIARITY, FURTHER_OUTPUTS


@dataclass(frozen=True)
class Wishes:
    """What was asked of a student."""

    agreement: float | None = None
    ngrams_only: bool = False


@dataclass(frozen=True)
class Taught:
    cascade: Cascade
    thresholds: ChosenThresholds
    targets: Floats  # (rows, outputs)
    labeller: StageThresholds | None = None  # if there was a second step


class StudentTrainer:
    """Trains students on one set of rows, for any teacher.

    The material's examples come after the rows that the model read, and have the labels `truth`.
    """

    def __init__(self, material: Material, truth: Flags, wishes: Wishes) -> None:
        self._solver = Solver(material)
        self._material = material
        self._truth = truth
        self._agreement = wishes.agreement
        self._reads: list[Reads] = ["ngrams"]
        if material.rows.embedding.size and not wishes.ngrams_only:
            self._reads.append("embedding")

    def teach(self, teacher: TeacherAnswers) -> Taught:
        """Train the student that will serve."""
        nothing = np.zeros(len(self._material.rows), dtype=bool)
        if self._material.further is None:
            return self._in_one_step(teacher, nothing)
        solver, targets = self._solver, self._targets(teacher)
        is_read = ~self._material.is_example
        scores: dict[Reads, Floats] = {}
        for reads in ("ngrams", "embedding"):
            scores[reads] = solver.kernels.without(reads, targets, nothing)[1][is_read]
        labeller = calibrated_gate("embedding", scores["embedding"], teacher)
        second_step = solver.cross_fitted(labeller, targets)
        places = np.searchsorted(second_step.learned_keys, self._material.rows.ngrams.keys())
        scores["ngrams"][:, :-FURTHER_OUTPUTS] = second_step.held_out_scores[places[is_read]]
        offered = {reads: scores[reads] for reads in self._reads}
        choice = choose_gates(offered, teacher, self._agreement, from_large_pile=True)
        cascade = solver.cascade(choice.gates, targets, nothing, second_step)
        return Taught(cascade, choice, targets, labeller)

    def _in_one_step(self, teacher: TeacherAnswers, left_out: Flags) -> Taught:
        targets = self._targets(teacher)
        regressions = {}
        held_out_scores = {}
        for reads in self._reads:
            regressions[reads], scores = self._solver.kernels.without(reads, targets, left_out)
            held_out_scores[reads] = scores[~self._material.is_example]
        choice = choose_gates(held_out_scores, teacher, self._agreement)
        stages = tuple(Stage(gate, regressions[gate.reads]) for gate in choice.gates)
        return Taught(Cascade(stages), choice, targets)

    def _targets(self, teacher: TeacherAnswers) -> Floats:
        """(rows, outputs): the soft labels above the true ones, beside the further outputs."""
        labels = np.vstack([teacher.guesses.probabilities, self._truth])
        further = np.ones((len(labels), FURTHER_OUTPUTS))
        further[: len(teacher.familiar), FAMILIARITY] = teacher.familiar
        return as_stored(np.hstack([labels, further]))

    def hold_out(
        self,
        taught: Taught,
        folds: Iterable[tuple[Flags, TeacherAnswers]],
        examples: Features,
        learned: Integers,
        model: Evidence,
    ) -> tuple[Evidence, Evidence]:
        """Cross-validate the student. Return the evidence with the model's help, and without.

        Each fold has a student of its own, whose teacher never saw that fold: else a row's label
        would reach its own score. `learned` indexes the examples that are among the material's
        rows, and `model` is the teacher's own out-of-fold evidence.
        """
        together = alone = model
        for number, (held_out, teacher) in enumerate(folds):
            left_out = np.zeros(len(self._material.rows), dtype=bool)
            left_out[self._material.is_example] = held_out[learned]
            student = self._of_fold(taught, teacher, left_out, number)
            rows = examples[held_out]
            together = with_answers(together, student.answer(rows, alone=False), held_out)
            alone = with_answers(alone, student.answer(rows, alone=True), held_out)
        return together, alone

    def _of_fold(
        self, taught: Taught, teacher: TeacherAnswers, left_out: Flags, number: int
    ) -> Cascade:
        if taught.labeller is None:
            return self._in_one_step(teacher, left_out).cascade
        # Its own gates would take five more fits. They are a few numbers, from unlabelled rows.
        # It does without a fold of the pile, like the fits whose scores the pile's own rows get.
        targets = self._targets(teacher)
        second_step = self._solver.second_step(taught.labeller, targets, number % FOLDS, left_out)
        return self._solver.cascade(taught.thresholds.gates, targets, left_out, second_step)


def with_answers(model: Evidence, student: StudentAnswers, rows: Flags) -> Evidence:
    """Return a copy of the evidence, with the student's answers to `rows` wherever it gave one."""
    answered_rows = np.flatnonzero(rows)[student.answered]

    def merged(of_model: NDArray[Any], of_student: NDArray[Any]) -> NDArray[Any]:
        values = of_model.copy()
        values[answered_rows] = of_student[student.answered]
        return values

    return replace(
        model,
        probabilities=merged(model.probabilities, student.guesses.probabilities),
        confidence=merged(model.confidence, student.guesses.confidence),
        chosen=merged(model.chosen, student.guesses.chosen),
        familiar=merged(model.familiar, student.familiar),
    )
