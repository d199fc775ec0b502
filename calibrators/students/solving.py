"""From a student's rows and their targets to its stages' weights.

With few rows, each stage is a kernel ridge regression. With further rows, which the model has not
read, there is a second step: the embedding stage labels those, and the n-grams learn from them all.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from calibrators.students.logistic import fit_logistic
from calibrators.students.regression import Kernels, as_stored
from linc.inference.arrays import Flags, Floats, Integers, in_blocks
from linc.inference.cascade import Cascade, Stage, StageThresholds
from linc.inference.features import Features, Ngrams
from linc.inference.regression import FURTHER_OUTPUTS, Regression

FOLDS = 5


@dataclass(frozen=True)
class Material:
    """The rows that a student learns from."""

    rows: Features  # those that have targets: the model has read them, or people labelled them
    is_example: Flags  # which of them people labelled
    further: Features | None = None  # those that only the embedder has read


class Solver:
    """Fits stages to any targets for one set of rows, whose kernels are computed once."""

    def __init__(self, material: Material) -> None:
        self.material = material
        self.kernels = Kernels(material.rows)

    @cached_property
    def _ngrams(self) -> Ngrams:
        """Of the rows with targets, and then of the further rows."""
        assert self.material.further is not None
        return Ngrams.stacked([self.material.rows.ngrams, self.material.further.ngrams])

    @cached_property
    def _keys(self) -> Integers:
        return self._ngrams.keys()

    @cached_property
    def _fold_of_row(self) -> Integers:
        """By key, so that rows with the same n-grams are held out together. Examples have none."""
        folds = (self._keys % np.uint64(FOLDS)).astype(int)
        folds[np.flatnonzero(self.material.is_example)] = -1
        return folds

    def cascade(
        self,
        gates: Sequence[StageThresholds],
        targets: Floats,
        left_out: Flags,
        second_step: Regression | None,
    ) -> Cascade:
        """Fit each gate's stage without the rows `left_out`.

        The n-grams take their labels' scores from the `second_step`, if there was one.
        """
        stages = []
        for gate in gates:
            regression, _ = self.kernels.without(gate.reads, targets, left_out)
            if second_step and gate.reads == "ngrams":
                regression = _with_further_outputs(second_step, regression)
            stages.append(Stage(gate, regression))
        return Cascade(tuple(stages))

    def second_step(
        self, labeller: StageThresholds, targets: Floats, fold: int, examples_left_out: Flags
    ) -> Regression:
        """Have the embedding stage label the further rows, and fit the n-grams to all the rows.

        `labeller` calibrates that stage. Neither step learns from the unlabelled rows of `fold`,
        nor from `examples_left_out`, which has a flag for each row with targets.
        """
        further = self.material.further
        assert further is not None
        in_fold = self._fold_of_row == fold
        left_out = in_fold[: len(targets)] | examples_left_out
        is_learned = ~in_fold[len(targets) :]
        embedding_stage, _ = self.kernels.without("embedding", targets, left_out)
        wanted = np.zeros((len(self._ngrams), targets.shape[1] - FURTHER_OUTPUTS), np.float32)
        wanted[: len(targets)] = targets[:, :-FURTHER_OUTPUTS]
        for block in in_blocks(np.flatnonzero(is_learned)):
            guesses = labeller.guesses(embedding_stage.scores(further[block]))
            wanted[len(targets) + block] = guesses.probabilities
        rows = np.flatnonzero(np.concatenate([~left_out, is_learned]))
        return fit_logistic(self._ngrams, wanted, rows, sigmoid=labeller.whole_set is not None)

    def cross_fitted(self, labeller: StageThresholds, targets: Floats) -> Regression:
        """Take the second step once without each fold of the unlabelled rows, and average the fits.

        Each of those rows keeps its scores from the fit without it.
        """
        keys, fold_of_row = self._keys, self._fold_of_row
        no_example = np.zeros(len(targets), dtype=bool)
        scores = np.zeros((len(keys), targets.shape[1] - FURTHER_OUTPUTS), np.float32)
        fits = []
        for fold in range(FOLDS):
            held_out = fold_of_row == fold
            fit = self.second_step(labeller, targets, fold, no_example)
            scores[held_out] = self._ngrams[held_out] @ fit.ngram_weights + fit.offsets
            fits.append(fit)
        unlabelled = np.flatnonzero(fold_of_row >= 0)
        learned_keys, first = np.unique(keys[unlabelled], return_index=True)
        return Regression(
            as_stored(np.asarray(sum(fit.ngram_weights for fit in fits)) / FOLDS),
            np.mean([fit.offsets for fit in fits], axis=0),
            learned_keys=learned_keys,
            held_out_scores=as_stored(scores[unlabelled[first]]),
        )


def _with_further_outputs(of_labels: Regression, kernel: Regression) -> Regression:
    """Only a kernel regression fades far from all rows, so it goes on telling unlike text."""
    further = slice(-FURTHER_OUTPUTS, None)
    return replace(
        of_labels,
        ngram_weights=np.hstack([of_labels.ngram_weights, kernel.ngram_weights[:, further]]),
        offsets=np.concatenate([of_labels.offsets, kernel.offsets[further]]),
    )


def second_step_of(cascade: Cascade) -> Regression | None:
    """Return the part of a cascade that a second step gave it, if there was one."""
    regression = cascade.stages[0].regression
    if not len(regression.learned_keys):
        return None
    labels = slice(-FURTHER_OUTPUTS)
    return replace(
        regression,
        ngram_weights=regression.ngram_weights[:, labels],
        offsets=regression.offsets[labels],
    )


def rebuild(
    gates: Sequence[StageThresholds],
    labeller: StageThresholds | None,
    material: Material,
    targets: Floats,
) -> Cascade:
    """Refit a student from its stored rows, so that an erased row leaves no trace in it."""
    solver = Solver(material)
    second_step = solver.cross_fitted(labeller, targets) if labeller else None
    return solver.cascade(gates, targets, np.zeros(len(targets), dtype=bool), second_step)
