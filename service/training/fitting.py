"""Readings -> A, b, and each row's answer from a fit without it. It blocks, and needs no model."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import compress

import numpy as np

from calibrators import metrics
from calibrators.arrays import Flags, Integers
from calibrators.crossfit import Fold, fold_classifiers, out_of_fold, outer_folds
from calibrators.evidence import Evidence
from calibrators.method import Fit, FitData, MethodSpec
from calibrators.novelty import Novelty, fit_novelty, landmark_rows
from linc.schemas.calibration import Candidate, Suspect
from service.evidence.figures import answered_with
from service.reading.rows import Row, truth_matrix
from service.store.members import Role
from service.training.draft import Draft, declared_labels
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


def fit_and_hold_out(
    spec: MethodSpec, draft: Draft, data: FitData, rows: Sequence[Row], shown: Sequence[Row]
) -> Fitted:
    """`rows` are those of `data`, or none if its rows have no labels."""
    method, labels = partial(spec.fit, **draft.options), sorted(draft.verbalizers)
    if not rows:
        return Fitted(method(data))
    fits = np.array([row.plays(Role.CURRENT) for row in rows])
    learned = data if fits.all() else data.take(fits)
    fitted = Fitted(method(learned))
    fitted.folds = fit_folds(spec, draft, data, rows, shown)
    if not (held_out := hold_out(fitted.folds, draft, data, rows)):
        return fitted

    novelty, familiar = fit_novelty(learned)
    fitted.novelty = StoredNovelty(
        centre=novelty.likeness.centre, least_similarity=novelty.least_similarity, by_label=True
    )
    fitted.detector = novelty
    fitted.landmarks = [rows[i] for i in np.flatnonzero(fits)[landmark_rows(learned.groups)]]
    fitted.held_out = replace(held_out, familiar=_by_group(familiar, learned.groups, data.groups))
    own = fitted.held_out if fits.all() else fitted.held_out[fits]
    for fit in (fitted.fit, *fitted.fit.rivals):
        tuned = answered_with(own, np.exp(fit.tuning_scores), draft.multi_label)
        summary = metrics.summarise(tuned, multi_label=draft.multi_label)
        fitted.candidates.append(
            Candidate(method=fit.method, accuracy=summary["accuracy"], nll=summary["nll"])
        )
    current = [row for row in rows if row.plays(Role.CURRENT)]
    fitted.suspects = _suspects(own, current, labels, draft.multi_label)
    return fitted


def fit_folds(
    spec: MethodSpec, draft: Draft, data: FitData, rows: Sequence[Row], shown: Sequence[Row]
) -> list[Fold]:
    """None at all if too few rows are fitted."""
    fits = np.array([row.plays(Role.CURRENT) for row in rows], dtype=bool)
    if not fits.any() or len(np.unique(outer_folds(data)[fits])) < 2:
        return []
    method, labels = partial(spec.fit, **draft.options), sorted(draft.verbalizers)
    known = {*declared_labels(draft.settings), *(label for row in shown for label in row.labels)}
    return fold_classifiers(method, data, fits, np.isin(labels, list(known)))


def hold_out(
    folds: Sequence[Fold], draft: Draft, data: FitData, rows: Sequence[Row]
) -> Evidence | None:
    """The answers alone, with every row taken as familiar."""
    if not folds:
        return None
    truth = truth_matrix(rows, sorted(draft.verbalizers))
    return Evidence.of(out_of_fold(folds, data), truth, np.ones(len(rows), bool), data.groups)


def _by_group(values: Flags, groups: Integers, wanted: Integers) -> Flags:
    of_group = np.ones(wanted.max() + 1, dtype=bool)
    of_group[groups] = values
    return of_group[wanted]


def _suspects(
    evidence: Evidence, rows: Sequence[Row], labels: Sequence[str], multi_label: bool
) -> list[Suspect]:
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
