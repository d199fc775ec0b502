"""A student's cascade: one or two stages, each of which answers the rows that pass its gate."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from linc.inference.arrays import Flags, Floats, Integers
from linc.inference.features import Features, Reads
from linc.inference.guesses import Guesses, sigmoid, softmax
from linc.inference.regression import FAMILIARITY, FURTHER_OUTPUTS, LIKENESS, Regression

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
    answers_all_alone: bool = False  # with no model to ask, no later stage is asked either
    # The column of a label for "none of these", and the likeness below which a row gets it.
    other: tuple[int, float] | None = None

    def guesses(self, scores: Floats) -> Guesses:
        """Turn the regression's scores, (rows, outputs), into calibrated predictions."""
        linear_weight, log_weight, offset = self.line
        linear_term, log_term = logit_terms(scores)
        logits = linear_weight * linear_term + log_weight * log_term + offset
        if self.whole_set is not None:
            return Guesses.from_probabilities(sigmoid(logits), self.whole_set)
        guesses = Guesses.from_probabilities(softmax(logits), None)
        if self.other is None:
            return guesses
        column, least_likeness = self.other
        return guesses.with_other_label(scores[:, LIKENESS] < least_likeness, column)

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


def reads_embedding(gates: Sequence[StageThresholds]) -> bool:
    return any(gate.reads == "embedding" for gate in gates)


def gates_alone(gates: Sequence[StageThresholds]) -> Sequence[StageThresholds]:
    """Those of a cascade's gates that a row can meet when there is no model to ask."""
    return gates[:1] if gates[0].answers_all_alone else gates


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


@dataclass(frozen=True)
class Cascade:
    stages: tuple[Stage, ...]

    @property
    def nbytes(self) -> int:
        return sum(part.nbytes for stage in self.stages for part in vars(stage.regression).values())

    def stages_to_try(self, *, alone: bool) -> list[Stage]:
        """List the stages that can answer a row. A closed one does so only with no model to ask."""
        if alone:
            count = len(gates_alone([stage.gate for stage in self.stages]))
            return list(self.stages[:count])
        return [stage for stage in self.stages if stage.gate.least_sureness < CLOSED]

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
        familiar = gate.is_familiar(scores)
        rows = found.waiting
        if not (alone and stage is self.stages_to_try(alone=True)[-1]):
            threshold = gate.least_sureness_alone if alone else gate.least_sureness
            passes = gate.is_like(scores) & (gate.sureness(guesses) >= threshold)
            rows, guesses, familiar = rows[passes], guesses[passes], familiar[passes]
        found.guesses.put(rows, guesses)
        found.familiar[rows] = familiar
        found.answered[rows] = True

    def answer(
        self, rows: Features, *, alone: bool, embed: Callable[[Integers], Floats] | None = None
    ) -> StudentAnswers:
        """Pass the rows through the stages in turn.

        If they come without their embedding, `embed` gives it for the rows that need it.
        """
        label_count = len(self.stages[0].regression.offsets) - FURTHER_OUTPUTS
        found = StudentAnswers.blank(len(rows), label_count)
        for stage in self.stages_to_try(alone=alone):
            waiting = found.waiting
            if not len(waiting):
                break
            features = rows if len(waiting) == len(rows) else rows[waiting]
            if embed and stage.gate.reads == "embedding":
                features = Features(features.ngrams, embed(waiting))
            self.try_stage(stage, found, features, alone=alone)
        return found
