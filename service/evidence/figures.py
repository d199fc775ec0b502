"""Evidence as the figures that users are shown."""

from dataclasses import replace

import numpy as np

from calibrators import metrics
from calibrators.evidence import Evidence
from calibrators.readings import Readings
from linc.inference.arrays import Flags, Floats
from linc.inference.guesses import Guesses
from linc.schemas.calibration import LabelScores, Metrics, Scores
from linc.schemas.common import Basis
from linc.schemas.prediction import Confusion
from service.evidence.outcomes import Outcomes

MOST_CONFUSIONS = 50


def answered_with(evidence: Evidence, probabilities: Floats, multi_label: bool = False) -> Evidence:
    """The same rows, had they been given these probabilities."""
    top = probabilities.argmax(axis=1)[:, None] == np.arange(probabilities.shape[1])
    chosen = probabilities >= 0.5 if multi_label else top
    guesses = Guesses(probabilities, probabilities.max(axis=1), chosen)
    answers = Evidence.of(guesses, evidence.truth, evidence.familiar, evidence.texts)
    return replace(answers, weights=evidence.weights)


def before_calibration(outcomes: Outcomes, places: Flags, rows: Readings) -> Outcomes | None:
    """The outcomes at `places`, had the model's own probabilities in `rows` been the answers."""
    if not rows.has_labels or outcomes.facts["forfeited"][places].all():
        return None
    raw = answered_with(outcomes.evidence[places], rows.features("label_probability"))
    return replace(outcomes, evidence=raw, facts=outcomes.facts[places])


def metrics_of(outcomes: Outcomes, basis: Basis, raw: Outcomes | None = None) -> Metrics:
    calibrated = _scores(outcomes)
    return Metrics(
        estimated_by=basis,
        examples=len(outcomes.evidence),
        ece_floor=metrics.calibration_error_floor(outcomes.unforfeited.confidence),
        raw=_scores(raw) if raw else None,
        calibrated=calibrated,
        majority_accuracy=metrics.majority_accuracy(outcomes.unforfeited),
        micro_f1=calibrated.micro_f1,
        by_label=by_label(outcomes),
    )


def _scores(outcomes: Outcomes) -> Scores:
    """A forfeited row counts as wrong in the accuracy. The other figures need its true outcome."""
    summary = metrics.summarise(outcomes.unforfeited, multi_label=outcomes.multi_label)
    summary["accuracy"] = outcomes.evidence.accuracy
    texts = outcomes.evidence.deduplicated_and_full[0].counts.sum()
    return Scores(
        **summary, accuracy_interval=metrics.accuracy_interval(summary["accuracy"], texts)
    )


def by_label(outcomes: Outcomes) -> list[LabelScores]:
    evidence = outcomes.unforfeited
    return [
        LabelScores(
            label=label,
            examples=count,
            precision=right / given if given else None,
            recall=right / true if true else None,
            f1=2 * right / (true + given) if true + given else None,
        )
        for label, count, right, true, given in zip(
            outcomes.labels,
            evidence.truth.sum(axis=0),
            *metrics.label_tallies(evidence),
            strict=True,
        )
    ]


def confusions(outcomes: Outcomes) -> list[Confusion]:
    """A label that was missed, with one that was given in its place. The commonest first."""
    labels, evidence = outcomes.labels, outcomes.unforfeited
    wrong = evidence[~evidence.correct]
    counts = (1.0 * (wrong.truth & ~wrong.chosen)).T @ (wrong.chosen & ~wrong.truth)
    mistakes = [
        Confusion(label=labels[true], predicted=labels[given], count=int(counts[true, given]))
        for true, given in np.argwhere(counts)
    ]
    return sorted(mistakes, key=lambda mistake: -mistake.count)[:MOST_CONFUSIONS]
