"""A student: one or two stages, each of which answers the rows that pass its gate."""

from dataclasses import dataclass, replace

import numpy as np

from calibrators.arrays import Flags, Floats, Integers
from calibrators.classifier import Guesses, guesses_from
from calibrators.evidence import Evidence
from calibrators.students.features import Features, Reads
from calibrators.students.regression import FAMILIARITY, FURTHER_OUTPUTS, LIKENESS, Regression

CLOSED = 2.0  # no row is this sure
BEND = 0.1


def terms_of(scores: Floats) -> tuple[Floats, Floats]:
    """Scores are near probabilities, so with many labels their logarithm makes the better logit."""
    own = scores[:, :-FURTHER_OUTPUTS]
    return own.astype(float), np.arcsinh(own / BEND).astype(float)


@dataclass(frozen=True)
class StageThresholds:
    """How a stage's scores become probabilities, and which rows it may answer."""

    reads: Reads
    line: tuple[float, float, float]  # the weights of `terms_of`
    whole_set: tuple[float, ...] | None
    least_familiarity: float
    least_likeness: float
    least_sureness: float = CLOSED
    least_sureness_alone: float = CLOSED

    def guesses(self, scores: Floats) -> Guesses:
        straight, bent = terms_of(scores)
        logits = self.line[0] * straight + self.line[1] * bent + self.line[2]
        return guesses_from(logits, self.whole_set)

    def is_like(self, scores: Floats) -> Flags:
        """Like the rows that the student learned from."""
        return scores[:, LIKENESS] >= self.least_likeness

    def is_familiar(self, scores: Floats) -> Flags:
        """As the teacher would find, so that off-topic text in a pile is not accepted."""
        return self.is_like(scores) & (scores[:, FAMILIARITY] >= self.least_familiarity)

    def sureness(self, guesses: Guesses) -> Floats:
        """The lead of the likeliest label; with several a row, the confidence."""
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
        """The outcomes of the two together. These answers are to `rows`, or else to all."""
        places = np.arange(len(model)) if rows is None else np.flatnonzero(rows)
        own = vars(self.guesses) | {"familiar": self.familiar}
        both = {name: getattr(model, name).copy() for name in own}
        for name, values in own.items():
            both[name][places[self.answered]] = values[self.answered]
        return replace(model, **both)


@dataclass(frozen=True)
class Student:
    stages: tuple[Stage, ...]

    @property
    def nbytes(self) -> int:
        return sum(part.nbytes for stage in self.stages for part in vars(stage.regression).values())

    def stages_to_try(self, *, alone: bool) -> list[Stage]:
        return [each for each in self.stages if alone or each.gate.least_sureness < CLOSED]

    def try_stage(
        self, stage: Stage, found: StudentAnswers, waiting: Features, *, alone: bool
    ) -> None:
        """When the student is `alone`, its last stage answers whatever is left."""
        gate, scores = stage.gate, stage.regression.scores(waiting)
        guesses, familiar = gate.guesses(scores), gate.is_familiar(scores)
        least = gate.least_sureness_alone if alone else gate.least_sureness
        takes = gate.is_like(scores) & (gate.sureness(guesses) >= least)
        takes |= alone and stage is self.stages[-1]
        rows = found.waiting[takes]
        found.guesses.put(rows, guesses[takes])
        found.familiar[rows], found.answered[rows] = familiar[takes], True

    def answer(self, rows: Features, *, alone: bool) -> StudentAnswers:
        found = StudentAnswers.blank(
            len(rows), len(self.stages[0].regression.offsets) - FURTHER_OUTPUTS
        )
        for stage in self.stages_to_try(alone=alone):
            self.try_stage(stage, found, rows[found.waiting], alone=alone)
        return found
