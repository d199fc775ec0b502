"""Chooses a student's stages and gates, from rows' leave-one-out scores and the teacher's answers.

No person's label takes part, so the gates can be tested on those labels afterwards.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np
from scipy.stats import binom

from calibrators.arrays import Flags, Floats
from calibrators.classifier import Guesses, whole_set_log_odds
from calibrators.students.calibration import fit_logits
from calibrators.students.features import Reads
from calibrators.students.regression import FAMILIARITY, LIKENESS
from calibrators.students.student import CLOSED, StageThresholds, terms_of

# Of a row, where the model's pass costs 1.
COSTS: dict[Reads, float] = {"ngrams": 0.002, "embedding": 0.08}
# A student that saves less than a fifth of the time is not worth its mistakes.
MOST_COST = 0.8
# The accuracy that may be lost, if the teacher's probabilities are true.
EXPECTED_LOSS = 0.01
# With no model to ask, n-grams may lose this much against the embedding that they spare.
EXPECTED_LOSS_ALONE = 0.0025
AGREEMENT_CONFIDENCE = 0.9
# This share of ordinary rows is given up in order to pass on unlike ones.
UNLIKE_SHARES: dict[Reads, float] = {"ngrams": 0.05, "embedding": 0.03}
FIRST_STAGE_BUDGETS = (0.1, 0.2, 0.35, 0.5)


@dataclass(frozen=True)
class ChosenThresholds:
    gates: tuple[StageThresholds, ...]
    share: float  # of the rows that the student answers
    agreement: float
    cost: float  # of a row, with the model's help
    cost_alone: float


@dataclass(frozen=True)
class _Trial:
    """One stage's answers to the rows."""

    gate: StageThresholds
    sureness: Floats  # below zero for a row that is unlike the others
    differs: Flags
    loss: Floats  # of accuracy, against the teacher
    harm: Floats  # what counts against the budget


def choose_gates(
    scores: Mapping[Reads, Floats],
    teacher: Guesses,
    familiar: Flags,
    agreement: float | None,
    *,
    multi_label: bool,
) -> ChosenThresholds:
    """The cheapest that keeps `agreement`; without one, that keeps the teacher's accuracy."""
    rows, trials = len(familiar), []
    for reads, own in scores.items():
        gate = _calibrated(reads, own, teacher, familiar, multi_label)
        guesses, is_like = gate.guesses(own), gate.is_like(own)
        differs = np.asarray((guesses.chosen != teacher.chosen).any(axis=1))
        loss = teacher.confidence - _chance_right(guesses.chosen, teacher, multi_label)
        sureness = np.where(is_like, gate.sureness(guesses), -1)
        trials.append(
            _Trial(gate, sureness, differs, loss, loss if agreement is None else 1.0 * differs)
        )
    if agreement is None:
        budget = EXPECTED_LOSS * rows
    else:  # the most differences that still show the agreement
        budget = float(binom.ppf(1 - AGREEMENT_CONFIDENCE, rows, 1 - agreement)) - 1
    best = min(_candidates(trials, budget), key=lambda choice: choice.cost)
    if best.cost > MOST_COST:
        gate = min(trials, key=lambda trial: trial.differs.sum()).gate
        best = ChosenThresholds((gate,), 0.0, 1.0, 1.0, COSTS[gate.reads])
    return _with_gate_alone(best, *trials) if best.gates[-1].reads == "embedding" else best


def _with_gate_alone(choice: ChosenThresholds, first: _Trial, last: _Trial) -> ChosenThresholds:
    """Alone, the n-grams need only be as good as the embedding, so they can take more rows."""
    against_last = replace(first, harm=first.loss - last.loss)
    alone = _in_turn([against_last], [EXPECTED_LOSS_ALONE * len(first.loss)])
    gate = choice.gates[0] if len(choice.gates) > 1 else first.gate
    gate = replace(gate, least_sureness_alone=alone.gates[0].least_sureness)
    cost = COSTS["ngrams"] + COSTS["embedding"] * (1 - alone.share)
    return replace(choice, gates=(gate, choice.gates[-1]), cost_alone=cost)


def _candidates(trials: list[_Trial], budget: float) -> Iterator[ChosenThresholds]:
    for trial in trials:
        yield _in_turn([trial], [budget])
    if len(trials) > 1:
        for first in FIRST_STAGE_BUDGETS:
            yield _in_turn(trials, [first * budget, budget])


def _in_turn(trials: list[_Trial], budgets: list[float]) -> ChosenThresholds:
    """Each stage takes its surest rows of those left, while all harm so far is in its budget."""
    left = np.ones(len(trials[0].sureness), dtype=bool)
    gates, harm, differing, cost = [], 0.0, 0, 0.0
    for trial, budget in zip(trials, budgets, strict=True):
        cost += COSTS[trial.gate.reads] * left.mean()
        rows = np.flatnonzero(left & (trial.sureness >= 0))
        rows = rows[np.argsort(-trial.sureness[rows], kind="stable")]
        ranked = trial.sureness[rows]
        # A threshold cannot part rows that are equally sure.
        fits = (harm + np.cumsum(trial.harm[rows]) <= budget) & (np.diff(ranked, append=-1) < 0)
        least = float(ranked[fits][-1]) if fits.any() else CLOSED
        taken = rows[ranked >= least]
        harm, differing = harm + trial.harm[taken].sum(), differing + trial.differs[taken].sum()
        left[taken] = False
        gates.append(replace(trial.gate, least_sureness=least))
    passed = float(left.mean())
    return ChosenThresholds(
        tuple(gates), 1 - passed, 1 - differing / len(left), cost + passed, cost
    )


def _chance_right(chosen: Flags, teacher: Guesses, multi_label: bool) -> Floats:
    """That these answers are right, if the teacher's probabilities are true."""
    chances = teacher.probabilities
    if not multi_label:
        return np.asarray((chances * chosen).sum(axis=1))
    odds = np.minimum(chances, 1 - chances) / np.maximum(chances, 1 - chances)
    return np.asarray(teacher.confidence * np.where(chosen == teacher.chosen, 1, odds).prod(axis=1))


def _calibrated(
    reads: Reads, scores: Floats, teacher: Guesses, familiar: Flags, multi_label: bool
) -> StageThresholds:
    """Against the teacher's probabilities and not its labels, so that its doubt is kept."""
    least_likeness = np.quantile(scores[:, LIKENESS], UNLIKE_SHARES[reads], method="lower")
    least_familiarity = np.quantile(scores[:, FAMILIARITY], 1 - familiar.mean(), method="lower")
    straight, bent, offset = fit_logits(terms_of(scores), teacher.probabilities, each=multi_label)
    gate = StageThresholds(
        reads, (straight, bent, offset), None, float(least_familiarity), float(least_likeness)
    )
    if not multi_label:
        return gate
    guesses = replace(gate, whole_set=(1.0, 0.0)).guesses(scores)
    odds, right = (
        whole_set_log_odds(guesses.probabilities),
        _chance_right(guesses.chosen, teacher, True),
    )
    return replace(gate, whole_set=fit_logits([odds], right, each=True))
