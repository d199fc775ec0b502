"""From a teacher to a student; and from each fold's teacher to a student that can be tested."""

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
    """`rows` are the unlabelled ones, followed by those that people labelled with `truth`."""

    def __init__(
        self,
        rows: Features,
        unlabelled: Readings,
        familiar: Flags,
        truth: Flags,
        agreement: float | None,
    ) -> None:
        self._kernels = Kernels(rows)
        self._unlabelled, self._familiar, self._truth = unlabelled, familiar, truth
        self._agreement = agreement
        self._reads: list[Reads] = ["ngrams", "embedding"] if rows.embedding.size else ["ngrams"]

    def teach(
        self, teacher: Classifier, left_out: Flags
    ) -> tuple[Student, ChosenThresholds, Floats]:
        """Without the labelled rows `left_out`. The last part is what each row was taught."""
        count, taught = len(self._unlabelled), teacher.classify(self._unlabelled)
        further = np.ones((count + len(self._truth), FURTHER_OUTPUTS))
        further[:count, FAMILIARITY] = self._familiar
        targets = np.hstack([np.vstack([taught.probabilities, self._truth]), further])
        targets = targets.astype(np.float16).astype(np.float32)  # as they will be stored
        unused = np.concatenate([np.zeros(count, dtype=bool), left_out])
        fits = {reads: self._kernels.without(reads, targets, unused) for reads in self._reads}
        choice = choose_gates(
            {reads: scores[:count] for reads, (_, scores) in fits.items()},
            taught,
            self._familiar,
            self._agreement,
            multi_label=teacher.whole_set is not None,
        )
        stages = tuple(Stage(gate, fits[gate.reads][0]) for gate in choice.gates)
        return Student(stages), choice, targets

    def hold_out(
        self,
        folds: Iterable[Fold],
        examples: Features,
        learned: Integers,
        model: Evidence,
    ) -> tuple[Evidence, Evidence]:
        """The examples' outcomes with the model's help, and without.

        Each fold has a student of its own, whose teacher never saw that fold: else a row's label
        would reach its own score. `learned` are the examples that are among the lesson's rows.
        """
        together, alone = model, model
        for held_out, teacher in folds:
            student, *_ = self.teach(teacher, held_out[learned])
            rows = examples[held_out]
            together = student.answer(rows, alone=False).over(together, held_out)
            alone = student.answer(rows, alone=True).over(alone, held_out)
        return together, alone


def rebuild(gates: Sequence[StageThresholds], rows: Features, targets: Floats) -> Student:
    """From its stored rows, so that a row which has been erased leaves no trace in it."""
    kernels = Kernels(rows)
    return Student(tuple(Stage(gate, kernels.regression(gate.reads, targets)) for gate in gates))


def rebuild_without(
    gates: Sequence[StageThresholds], rows: Features, targets: Floats, parts: Iterable[Flags]
) -> Iterator[Student]:
    """For each part of the rows in turn, the student as it would be without them."""
    kernels = Kernels(rows)
    for part in parts:
        yield Student(
            tuple(Stage(gate, kernels.without(gate.reads, targets, part)[0]) for gate in gates)
        )
