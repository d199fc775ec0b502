"""Knowledge distillation: trains a student on a teacher's probabilities, and cross-validates it."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from calibrators.arrays import Flags, Floats, Integers
from calibrators.classifier import Classifier
from calibrators.crossfit import Fold
from calibrators.evidence import Evidence
from calibrators.readings import Readings
from calibrators.students.features import Features, Reads
from calibrators.students.gating import ChosenThresholds, choose_gates
from calibrators.students.regression import FAMILIARITY, FURTHER_OUTPUTS, Kernels
from calibrators.students.student import Stage, StageThresholds, Student


class StudentTrainer:
    """Trains students on one set of rows, whose kernels are computed once for every teacher.

    `rows` are the `unlabelled` ones, followed by those that people labelled with `truth`.
    `familiar` tells which unlabelled rows the teacher finds familiar.
    """

    def __init__(
        self,
        rows: Features,
        unlabelled: Readings,
        familiar: Flags,
        truth: Flags,
        agreement: float | None,
    ) -> None:
        self._kernels = Kernels(rows)
        self._unlabelled = unlabelled
        self._familiar = familiar
        self._truth = truth
        self._agreement = agreement
        self._reads: list[Reads] = ["ngrams", "embedding"] if rows.embedding.size else ["ngrams"]

    def teach(
        self, teacher: Classifier, left_out: Flags
    ) -> tuple[Student, ChosenThresholds, Floats]:
        """Train a student without the labelled rows `left_out`.

        Returns it, its gates, and the targets that it was taught, (rows, outputs).
        """
        unlabelled_count = len(self._unlabelled)
        teacher_guesses = teacher.classify(self._unlabelled)
        targets = self._targets(teacher_guesses.probabilities)
        unused = np.concatenate([np.zeros(unlabelled_count, dtype=bool), left_out])
        regressions = {}
        unlabelled_scores = {}
        for reads in self._reads:
            regressions[reads], scores = self._kernels.without(reads, targets, unused)
            unlabelled_scores[reads] = scores[:unlabelled_count]
        choice = choose_gates(
            unlabelled_scores,
            teacher_guesses,
            self._familiar,
            self._agreement,
            multi_label=teacher.whole_set is not None,
        )
        stages = tuple(Stage(gate, regressions[gate.reads]) for gate in choice.gates)
        return Student(stages), choice, targets

    def _targets(self, soft_labels: Floats) -> Floats:
        """(rows, outputs): the soft labels above the true ones, beside the further outputs."""
        labels = np.vstack([soft_labels, self._truth])
        further = np.ones((len(labels), FURTHER_OUTPUTS))
        further[: len(soft_labels), FAMILIARITY] = self._familiar
        targets = np.hstack([labels, further])
        return targets.astype(np.float16).astype(np.float32)  # rounded as they will be stored

    def hold_out(
        self,
        folds: Iterable[Fold],
        examples: Features,
        learned: Integers,
        model: Evidence,
    ) -> tuple[Evidence, Evidence]:
        """Cross-validate the student. Return the evidence with the model's help, and without.

        Each fold has a student of its own, whose teacher never saw that fold: else a row's label
        would reach its own score. `learned` indexes the examples that are the trainer's labelled
        rows, and `model` is the teacher's own out-of-fold evidence.
        """
        together = alone = model
        for held_out, teacher in folds:
            student, *_ = self.teach(teacher, held_out[learned])
            rows = examples[held_out]
            together = student.answer(rows, alone=False).over(together, held_out)
            alone = student.answer(rows, alone=True).over(alone, held_out)
        return together, alone


def rebuild(gates: Sequence[StageThresholds], rows: Features, targets: Floats) -> Student:
    """Refit a student from its stored rows, so that an erased row leaves no trace in it."""
    kernels = Kernels(rows)
    return Student(tuple(Stage(gate, kernels.regression(gate.reads, targets)) for gate in gates))


def rebuild_without(
    gates: Sequence[StageThresholds], rows: Features, targets: Floats, parts: Iterable[Flags]
) -> Iterator[Student]:
    """For each part of the rows in turn, yield the student as it would be without that part."""
    kernels = Kernels(rows)
    for part in parts:
        stages = []
        for gate in gates:
            regression, _ = kernels.without(gate.reads, targets, part)
            stages.append(Stage(gate, regression))
        yield Student(tuple(stages))
