"""Chooses a student's cascade: its stages, and the thresholds (gate) at which each answers a row.

It goes by the rows' leave-one-out scores and the teacher's answers. No person's label takes part,
so the gates can be tested on those labels afterwards.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np
from scipy.stats import binom

from calibrators.novelty import FAR_SHARE
from calibrators.students.calibration import fit_logits
from linc.inference.arrays import Flags, Floats
from linc.inference.cascade import CLOSED, StageThresholds, logit_terms
from linc.inference.features import Reads
from linc.inference.guesses import Guesses, whole_set_log_odds
from linc.inference.regression import FAMILIARITY, LIKENESS

# The cost of a row at each stage, where the model's pass costs 1.
COSTS: dict[Reads, float] = {"ngrams": 0.002, "embedding": 0.08}
# A student that saves less than a fifth of the time is not worth its mistakes.
MOST_COST = 0.8
# The accuracy that may be lost, if the teacher's probabilities are true.
EXPECTED_LOSS = 0.01
# They are not quite: where a good student differs from an unsure teacher, it is right about as
# often. So one from a large pile may use this much, if it then answers nearly all the rows.
EXPECTED_LOSS_IF_NEARLY_ALL, NEARLY_ALL = 0.02, 0.95
# With no model to ask, n-grams may lose this much against the embedding that they spare.
EXPECTED_LOSS_ALONE = 0.01
AGREEMENT_CONFIDENCE = 0.9
# This share of ordinary rows is given up in order to pass on unlike ones.
UNLIKE_SHARES: dict[Reads, float] = {"ngrams": 0.05, "embedding": 0.03}
# The shares of the budget that are tried for the first of two stages.
FIRST_STAGE_BUDGETS = (0.1, 0.2, 0.35, 0.5)


@dataclass(frozen=True)
class TeacherAnswers:
    """What a version said of the unlabelled rows that the model read."""

    guesses: Guesses
    familiar: Flags
    multi_label: bool
    other_column: int | None = None  # of the label that it gives to rows far from all examples


@dataclass(frozen=True)
class ChosenThresholds:
    """A cascade's gates, and how it did on the rows that chose them."""

    gates: tuple[StageThresholds, ...]
    share: float  # of the rows that the student answers
    agreement: float  # the share of rows that get the teacher's answer
    cost: float  # of a row, with the model's help
    cost_alone: float


@dataclass(frozen=True)
class _Trial:
    """One stage's leave-one-out answers. The arrays are (rows,)."""

    gate: StageThresholds
    sureness: Floats  # below zero for a row that is unlike the others
    differs: Flags  # from the teacher's answer
    loss: Floats  # the accuracy that is expected to be lost, against the teacher
    harm: Floats  # what counts against the budget: `loss`, or `differs` if agreement is asked for


def choose_gates(
    scores: Mapping[Reads, Floats],
    teacher: TeacherAnswers,
    agreement: float | None,
    *,
    from_large_pile: bool = False,
) -> ChosenThresholds:
    """Choose the cheapest cascade that keeps `agreement` with the teacher, or else its accuracy.

    `scores` has each possible stage's leave-one-out scores, (rows, outputs). If no cascade saves
    enough time, every gate stays closed, and the student answers only when it is alone.
    """
    trials = []
    for reads, stage_scores in scores.items():
        gate = calibrated_gate(reads, stage_scores, teacher)
        guesses = gate.guesses(stage_scores)
        sureness = np.where(gate.is_like(stage_scores), gate.sureness(guesses), -1)
        differs = np.asarray((guesses.chosen != teacher.guesses.chosen).any(axis=1))
        loss = teacher.guesses.confidence - _chance_right(guesses.chosen, teacher)
        harm = loss if agreement is None else differs.astype(float)
        trials.append(_Trial(gate, sureness, differs, loss, harm))

    budget = _harm_budget(len(teacher.familiar), agreement)
    best = _cheapest(trials, budget)
    if from_large_pile and agreement is None:
        bolder = _cheapest(trials, EXPECTED_LOSS_IF_NEARLY_ALL * len(teacher.familiar))
        if bolder.share >= NEARLY_ALL:
            best = bolder
    if best.cost > MOST_COST:
        gate = min(trials, key=lambda trial: trial.differs.sum()).gate
        best = ChosenThresholds(
            (gate,), share=0.0, agreement=1.0, cost=1.0, cost_alone=COSTS[gate.reads]
        )
    if best.gates[-1].reads == "embedding":
        ngrams, embedding = trials
        return _with_threshold_alone(best, ngrams, embedding)
    return best


def _harm_budget(rows: int, agreement: float | None) -> float:
    """Return the total harm that a cascade may do on `rows` rows."""
    if agreement is None:
        return EXPECTED_LOSS * rows
    # The most differences with which a one-sided binomial test still shows the agreement.
    return float(binom.ppf(1 - AGREEMENT_CONFIDENCE, rows, 1 - agreement)) - 1


def _with_threshold_alone(
    choice: ChosenThresholds, ngrams: _Trial, embedding: _Trial
) -> ChosenThresholds:
    """Give the n-gram stage its threshold for when there is no model to ask.

    It then need only be nearly as good as the embedding stage, so it can take more rows. If it can
    take them all, the student needs no embedder.
    """
    against_embedding = replace(ngrams, harm=ngrams.loss - embedding.loss)
    budget = EXPECTED_LOSS_ALONE * len(ngrams.loss)
    ngram_gate = choice.gates[0] if len(choice.gates) > 1 else ngrams.gate
    if against_embedding.harm.sum() <= budget:
        gates = (replace(ngram_gate, answers_all_alone=True), choice.gates[-1])
        return replace(choice, gates=gates, cost_alone=COSTS["ngrams"])
    alone = _cascade([against_embedding], [budget])
    ngram_gate = replace(ngram_gate, least_sureness_alone=alone.gates[0].least_sureness)
    cost = COSTS["ngrams"] + COSTS["embedding"] * (1 - alone.share)
    return replace(choice, gates=(ngram_gate, choice.gates[-1]), cost_alone=cost)


def _cheapest(trials: list[_Trial], budget: float) -> ChosenThresholds:
    return min(_candidates(trials, budget), key=lambda choice: choice.cost)


def _candidates(trials: list[_Trial], budget: float) -> Iterator[ChosenThresholds]:
    """Yield each stage by itself, then both with each split of the budget."""
    for trial in trials:
        yield _cascade([trial], [budget])
    if len(trials) > 1:
        for first_share in FIRST_STAGE_BUDGETS:
            yield _cascade(trials, [first_share * budget, budget])


def _cascade(trials: list[_Trial], budgets: list[float]) -> ChosenThresholds:
    """Set each stage's threshold in turn, as low as keeps all harm so far within its budget."""
    waiting = np.ones(len(trials[0].sureness), dtype=bool)
    gates = []
    harm = 0.0
    cost = 0.0
    differences = 0
    for trial, budget in zip(trials, budgets, strict=True):
        cost += COSTS[trial.gate.reads] * waiting.mean()
        rows = np.flatnonzero(waiting & (trial.sureness >= 0))
        rows = rows[np.argsort(-trial.sureness[rows], kind="stable")]
        sureness = trial.sureness[rows]
        within_budget = harm + np.cumsum(trial.harm[rows]) <= budget
        # A threshold cannot separate rows that are equally sure.
        surer_than_next = np.diff(sureness, append=-1) < 0
        thresholds = sureness[within_budget & surer_than_next]
        threshold = float(thresholds[-1]) if len(thresholds) else CLOSED
        gates.append(replace(trial.gate, least_sureness=threshold))

        answered = rows[sureness >= threshold]
        harm += trial.harm[answered].sum()
        differences += trial.differs[answered].sum()
        waiting[answered] = False
    model_share = float(waiting.mean())
    return ChosenThresholds(
        tuple(gates),
        share=1 - model_share,
        agreement=1 - differences / len(waiting),
        cost=cost + model_share,
        cost_alone=cost,
    )


def _chance_right(chosen: Flags, teacher: TeacherAnswers) -> Floats:
    """(rows,): the chance that `chosen` is right, if the teacher's probabilities are true."""
    probabilities = teacher.guesses.probabilities
    if not teacher.multi_label:
        return np.asarray((probabilities * chosen).sum(axis=1))
    # Each label that differs from the teacher's multiplies the chance by the odds of that answer.
    less_likely = np.minimum(probabilities, 1 - probabilities)
    more_likely = np.maximum(probabilities, 1 - probabilities)
    factors = np.where(chosen == teacher.guesses.chosen, 1, less_likely / more_likely)
    return np.asarray(teacher.guesses.confidence * factors.prod(axis=1))


def calibrated_gate(reads: Reads, scores: Floats, teacher: TeacherAnswers) -> StageThresholds:
    """Calibrate a stage's scores, and set its thresholds for unlike text. The gate is still closed.

    It learns the teacher's probabilities and not its labels, so that the teacher's doubt is kept.
    """
    least_likeness = np.quantile(scores[:, LIKENESS], UNLIKE_SHARES[reads], method="lower")
    unfamiliar_share = 1 - teacher.familiar.mean()
    least_familiarity = np.quantile(scores[:, FAMILIARITY], unfamiliar_share, method="lower")
    linear_weight, log_weight, offset = fit_logits(
        logit_terms(scores), teacher.guesses.probabilities, sigmoid=teacher.multi_label
    )
    gate = StageThresholds(
        reads,
        line=(linear_weight, log_weight, offset),
        whole_set=None,
        least_familiarity=float(least_familiarity),
        least_likeness=float(least_likeness),
    )
    if teacher.other_column is not None:
        least_not_far = np.quantile(scores[:, LIKENESS], FAR_SHARE, method="lower")
        gate = replace(gate, other=(teacher.other_column, float(least_not_far)))
    if not teacher.multi_label:
        return gate
    uncalibrated = replace(gate, whole_set=(1.0, 0.0)).guesses(scores)
    log_odds = whole_set_log_odds(uncalibrated.probabilities)
    chance_right = _chance_right(uncalibrated.chosen, teacher)
    return replace(gate, whole_set=fit_logits([log_odds], chance_right, sigmoid=True))
