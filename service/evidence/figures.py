"""Evidence as the figures that users are shown."""

from dataclasses import replace

import numpy as np

from calibrators import metrics
from calibrators.arrays import Floats
from calibrators.classifier import Guesses
from calibrators.evidence import Evidence
from calibrators.readings import Readings
from linc.schemas.calibration import LabelScores, Metrics, Scores
from linc.schemas.prediction import Confusion
from service.versions.outcomes import Outcomes

MOST_CONFUSIONS = 50


def answered_with(evidence: Evidence, probabilities: Floats, multi_label: bool = False) -> Evidence:
    """The same rows, had they been given these probabilities."""
    top = probabilities.argmax(axis=1)[:, None] == np.arange(probabilities.shape[1])
    chosen = probabilities >= 0.5 if multi_label else top
    guesses = Guesses(probabilities, probabilities.max(axis=1), chosen)
    answers = Evidence.of(guesses, evidence.truth, evidence.familiar, evidence.texts)
    return replace(answers, weights=evidence.weights)


def before_calibration(evidence: Evidence, rows: Readings) -> Evidence | None:
    return answered_with(evidence, rows.features("label_probability")) if rows.has_labels else None


def metrics_of(outcomes: Outcomes, basis: str, raw: Evidence | None = None) -> Metrics:
    def scores(evidence: Evidence) -> Scores:
        summary = metrics.summarise(evidence, multi_label=outcomes.multi_label)
        texts = evidence.deduplicated_and_full[0].counts.sum()
        interval = metrics.accuracy_interval(summary["accuracy"], texts)
        return Scores(**summary, accuracy_interval=interval)

    evidence = outcomes.evidence
    calibrated = scores(evidence)
    return Metrics(
        estimated_by=basis,
        examples=len(evidence),
        ece_floor=metrics.calibration_error_floor(evidence.confidence),
        raw=scores(raw) if raw else None,
        calibrated=calibrated,
        majority_accuracy=metrics.majority_accuracy(evidence),
        micro_f1=calibrated.micro_f1,
        by_label=by_label(outcomes),
    )


def by_label(outcomes: Outcomes) -> list[LabelScores]:
    evidence = outcomes.evidence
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
    labels, wrong = outcomes.labels, outcomes.evidence[~outcomes.evidence.correct]
    counts = (1.0 * (wrong.truth & ~wrong.chosen)).T @ (wrong.chosen & ~wrong.truth)
    mistakes = [
        Confusion(label=labels[true], predicted=labels[given], count=int(counts[true, given]))
        for true, given in np.argwhere(counts)
    ]
    return sorted(mistakes, key=lambda mistake: -mistake.count)[:MOST_CONFUSIONS]
