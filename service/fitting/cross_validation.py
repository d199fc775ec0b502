"""Readings -> A, b, and each row's answer from a fit without it. It needs no model."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import compress

import numpy as np

from calibrators import metrics
from calibrators.crossfit import Fold, fold_classifiers, out_of_fold, outer_folds
from calibrators.evidence import Evidence
from calibrators.method import Fit
from calibrators.novelty import Novelty, fit_novelty, landmark_rows
from linc.inference.arrays import Flags, Floats, Integers
from linc.schemas.calibration import Candidate, Suspect
from service.data.record import Row
from service.evidence.figures import answered_with
from service.fitting.inputs import FitInputs
from service.fitting.settings import declared_labels, method_options, other_labels
from service.reading.rows import truth_matrix
from service.versions.document import StoredNovelty

MOST_SUSPECTS = 50
# A row is listed when another answer is this many times likelier than its own.
SUSPICIOUS_ODDS = 3


@dataclass
class Fitted:
    fit: Fit
    held_out: Evidence | None = None  # for every row, whether or not it may be scored
    novelty: StoredNovelty | None = None
    detector: Novelty | None = None  # what `novelty` stands for
    folds: list[Fold] = field(default_factory=list)
    landmarks: list[Row] = field(default_factory=list)
    candidates: list[Candidate] = field(default_factory=list)
    suspects: list[Suspect] = field(default_factory=list)


def fit_only(inputs: FitInputs, teaches: Flags) -> Fit:
    """The classifier that these of the rows give, without any cross-validation."""
    data = inputs.data if teaches.all() else inputs.data.take(teaches)
    return inputs.method.fit(data, **method_options(inputs.draft.settings))


def fit_and_hold_out(inputs: FitInputs) -> Fitted:
    draft, data, teaches = inputs.draft, inputs.data, inputs.rows.teaches
    fitted = Fitted(fit_only(inputs, teaches), folds=fit_folds(inputs, teaches))
    held_out = hold_out(inputs, fitted.folds)
    if held_out is None:
        return fitted

    learned, examples = data if teaches.all() else data.take(teaches), inputs.rows.examples
    other = draft.settings.other_label
    found = fit_novelty(learned, draft.labels.index(other) if other else None)
    novelty = fitted.detector = found.novelty
    fitted.novelty = StoredNovelty(
        centre=novelty.likeness.centre,
        least_similarity=novelty.least_similarity,
        by_label=True,
        background=tuple(found.background.tolist()),
        other=novelty.other,
    )
    fitted.landmarks = [examples[index] for index in landmark_rows(learned.groups)]
    similarity = _by_group(found.similarity, learned.groups, data.groups)
    guesses, familiar = novelty.judge(held_out.guesses, similarity)
    fitted.held_out = Evidence.of(guesses, held_out.truth, familiar, held_out.texts)

    own = fitted.held_out[teaches]
    for fit in (fitted.fit, *fitted.fit.rivals()):
        tuned = answered_with(own, np.exp(fit.tuning_scores), draft.multi_label)
        summary = metrics.summarise(tuned, multi_label=draft.multi_label)
        fitted.candidates.append(
            Candidate(method=fit.method, accuracy=summary["accuracy"], nll=summary["nll"])
        )
    fitted.suspects = _suspects(own, examples, draft.labels, draft.multi_label)
    return fitted


def fit_folds(inputs: FitInputs, teaches: Flags) -> list[Fold]:
    """A classifier for each fold, from the other folds' rows. None at all if too few teach."""
    draft, data = inputs.draft, inputs.data
    if not teaches.any() or len(np.unique(outer_folds(data)[teaches])) < 2:
        return []
    method = partial(inputs.method.fit, **method_options(draft.settings))
    known = [*declared_labels(draft.settings), *other_labels(draft.settings)]
    known += [label for row in inputs.shown for label in row.labels]
    return fold_classifiers(method, data, teaches, np.isin(draft.labels, known))


def hold_out(inputs: FitInputs, folds: Sequence[Fold]) -> Evidence | None:
    """Each row's answer from its fold's classifier, with every row taken as familiar."""
    if not folds:
        return None
    truth = truth_matrix(inputs.rows.rows, inputs.draft.labels)
    familiar = np.ones(len(truth), dtype=bool)
    return Evidence.of(out_of_fold(folds, inputs.data), truth, familiar, inputs.data.groups)


def _by_group(values: Floats, groups: Integers, wanted: Integers) -> Floats:
    """For each of the `wanted` groups, its value. Infinite where it has none."""
    of_group = np.full(wanted.max() + 1, np.inf)
    of_group[groups] = values
    return of_group[wanted]


def _suspects(
    evidence: Evidence, rows: Sequence[Row], labels: Sequence[str], multi_label: bool
) -> list[Suspect]:
    """The examples whose own label a fit on the other rows finds far less likely than another."""
    probabilities, truth = evidence.probabilities, evidence.truth
    if multi_label:  # by the one label that is disputed most
        own = np.where(truth, probabilities, 1 - probabilities).min(axis=1)
        other = 1 - own
    else:
        own, other = (probabilities * truth).sum(axis=1), evidence.confidence
    # A label's only row always looks wrong to a fit that has never seen that label.
    has_peers = ~(truth & (truth.sum(axis=0) == 1)).any(axis=1)
    disputed = np.flatnonzero((other > SUSPICIOUS_ODDS * own) & has_peers)
    return [
        Suspect(
            id=rows[index].id,
            label=", ".join(rows[index].labels),
            predicted=", ".join(compress(labels, evidence.chosen[index])),
            confidence=evidence.confidence[index],
        )
        for index in disputed[np.argsort((own - other)[disputed])][:MOST_SUSPECTS]
    ]
