"""A student: one or two stages, each of which answers the rows that pass its gate."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import log_expit, log_softmax

from calibrators.arrays import Flags, Floats, Integers
from calibrators.classifier import Guesses
from calibrators.evidence import Evidence
from calibrators.students.features import Features, Reads
from calibrators.students.regression import FAMILIARITY, FURTHER_OUTPUTS, LIKENESS, Regression

CLOSED = 2.0  # a threshold that no row's sureness reaches
BEND = 0.1  # the score at which arcsinh turns from linear to logarithmic


def logit_terms(scores: Floats) -> tuple[Floats, Floats]:
    """Return the two terms of a stage's logits, (rows, labels): its scores, and their arcsinh.

    Scores are near probabilities, so with many labels their logarithm makes the better logit.
    The arcsinh is a logarithm that also takes zero and negative scores.
    """
    label_scores = scores[:, :-FURTHER_OUTPUTS]
    return label_scores.astype(float), np.arcsinh(label_scores / BEND).astype(float)


@dataclass(frozen=True)
class StageThresholds:
    """How a stage's scores become probabilities, and which rows it may answer."""

    reads: Reads
    line: tuple[float, float, float]  # the weights of the two `logit_terms`, and an offset
    whole_set: tuple[float, ...] | None
    least_familiarity: float
    least_likeness: float
    least_sureness: float = CLOSED
    least_sureness_alone: float = CLOSED

    def guesses(self, scores: Floats) -> Guesses:
        """Turn the regression's scores, (rows, outputs), into calibrated predictions."""
        linear_weight, log_weight, offset = self.line
        linear_term, log_term = logit_terms(scores)
        logits = linear_weight * linear_term + log_weight * log_term + offset
        if self.whole_set is None:
            log_probabilities = log_softmax(logits, axis=1)
        else:
            log_probabilities = log_expit(logits)
        return Guesses.from_probabilities(np.exp(log_probabilities), self.whole_set)

    def is_like(self, scores: Floats) -> Flags:
        """(rows,): whether each row is like those that the student learned from."""
        return scores[:, LIKENESS] >= self.least_likeness

    def is_familiar(self, scores: Floats) -> Flags:
        """(rows,): whether the teacher would find each row familiar.

        Likeness is not enough, since the student's own rows may include off-topic text.
        """
        return self.is_like(scores) & (scores[:, FAMILIARITY] >= self.least_familiarity)

    def sureness(self, guesses: Guesses) -> Floats:
        """(rows,): the likeliest label's margin; or with several labels a row, the confidence."""
        if self.whole_set is not None:
            return guesses.confidence
        second = np.where(guesses.chosen, 0, guesses.probabilities).max(axis=1)
        return np.asarray(guesses.confidence - second)


@dataclass(frozen=True)
class Stage:
    gate: StageThresholds
    regression: Regression


@dataclass
class StudentAnswers:
    """Filled in stage by stage. What is not `answered` is the model's to answer."""

    guesses: Guesses
    familiar: Flags
    answered: Flags

    @classmethod
    def blank(cls, rows: int, labels: int) -> "StudentAnswers":
        return cls(Guesses.blank(rows, labels), np.ones(rows, bool), np.zeros(rows, bool))

    @property
    def waiting(self) -> Integers:
        return np.flatnonzero(~self.answered)

    def over(self, model: Evidence, rows: Flags | None = None) -> Evidence:
        """Return a copy of the model's evidence, with the student's answers wherever it gave one.

        These answers are to the `rows` of `model`, or else to all of them.
        """
        indices = np.arange(len(model)) if rows is None else np.flatnonzero(rows)
        answered_rows = indices[self.answered]

        def merged(of_model: NDArray[Any], of_student: NDArray[Any]) -> NDArray[Any]:
            values = of_model.copy()
            values[answered_rows] = of_student[self.answered]
            return values

        return replace(
            model,
            probabilities=merged(model.probabilities, self.guesses.probabilities),
            confidence=merged(model.confidence, self.guesses.confidence),
            chosen=merged(model.chosen, self.guesses.chosen),
            familiar=merged(model.familiar, self.familiar),
        )


@dataclass(frozen=True)
class Student:
    stages: tuple[Stage, ...]

    @property
    def nbytes(self) -> int:
        return sum(part.nbytes for stage in self.stages for part in vars(stage.regression).values())

    def stages_to_try(self, *, alone: bool) -> list[Stage]:
        """List the stages that can answer a row. A closed one does so only with no model to ask."""
        return [stage for stage in self.stages if alone or stage.gate.least_sureness < CLOSED]

    def try_stage(
        self, stage: Stage, found: StudentAnswers, waiting: Features, *, alone: bool
    ) -> None:
        """Add to `found` the stage's answers to the waiting rows that pass its gate.

        `waiting` has the features of `found.waiting`. When the student is `alone`, with no model
        to ask, its last stage answers every row that is left.
        """
        gate = stage.gate
        scores = stage.regression.scores(waiting)
        guesses = gate.guesses(scores)
        if alone and stage is self.stages[-1]:
            passes = np.ones(len(waiting), dtype=bool)
        else:
            threshold = gate.least_sureness_alone if alone else gate.least_sureness
            passes = gate.is_like(scores) & (gate.sureness(guesses) >= threshold)
        rows = found.waiting[passes]
        found.guesses.put(rows, guesses[passes])
        found.familiar[rows] = gate.is_familiar(scores)[passes]
        found.answered[rows] = True

    def answer(self, rows: Features, *, alone: bool) -> StudentAnswers:
        """Pass the rows through the stages in turn."""
        label_count = len(self.stages[0].regression.offsets) - FURTHER_OUTPUTS
        found = StudentAnswers.blank(len(rows), label_count)
        for stage in self.stages_to_try(alone=alone):
            self.try_stage(stage, found, rows[found.waiting], alone=alone)
        return found
