"""The service's figures and promises, in words."""

import math
from collections.abc import Sequence

from pydantic import BaseModel

from linc.schemas.calibration import Calibration, Difference, LabelScores, Metrics
from linc.schemas.prediction import Evaluation, Guarantee, RecallGuarantee
from service.cli.output import print_table, say, shortened

CONFUSIONS_SHOWN = 5
LABELS_SHOWN = 20
FEWEST_ROWS_FOR_FIGURES = 30


def print_version(made: Calibration) -> None:
    kind = ", several a row" if made.config.multi_label else ""
    idle = "" if made.active else ". It is not active"
    say(
        f"{made.task}, version {made.version}: {len(made.labels)} labels{kind}, {made.method}{idle}"
    )
    say(made.verdict.text)
    if made.metrics and made.metrics.examples >= FEWEST_ROWS_FOR_FIGURES:
        _print_metrics(made.metrics, made.metrics.by_label)
    for each in made.field_accuracies:
        say(
            f"{each.field} alone is right on {each.accuracy:.0%} of {each.rows} rows, where this "
            f"version is right on {each.version_accuracy:.0%}."
        )
    if student := made.student:
        say(
            f"Its student learned from {student.rows} rows, and answers {student.share:.0%}. "
            f"The two together give the model's own label {student.agreement:.1%} of the time."
        )
        if student.accuracy_alone is not None and student.model_accuracy is not None:
            say(
                f"Alone, the student is right about {student.accuracy_alone:.0%} of the time, "
                f"and the model {student.model_accuracy:.0%}."
            )
    if made.comparison:
        say(f"Against the version before: {describe_difference(made.comparison)}")


def print_evaluation(found: Evaluation) -> None:
    _print_metrics(found.metrics, found.by_label)
    if found.drift and found.drift.drifted:
        say(f"That has drifted from the estimate of {found.drift.estimated_accuracy:.0%}.")
    guarantee, recall = found.serving_guarantee, found.serving_recall_guarantee
    for sentence in describe_promises(guarantee, recall, found.serving_parent_guarantee):
        say(sentence)
    if mistakes := found.confusions[:CONFUSIONS_SHOWN]:
        print_table(["label", "taken for", "rows"], [list(dict(m).values()) for m in mistakes])


def _print_metrics(metrics: Metrics, by_label: Sequence[LabelScores]) -> None:
    print_table(
        ["", "accuracy", "macro-F1", "ECE", "NLL"],
        [
            [name, scores.accuracy, scores.macro_f1, scores.ece, scores.nll]
            for name, scores in (("raw", metrics.raw), ("calibrated", metrics.calibrated))
            if scores
        ],
    )
    low, high = metrics.calibrated.accuracy_interval
    say(f"From {metrics.examples} unseen rows: expect {low:.0%} to {high:.0%} right.")
    if metrics.majority_accuracy is not None:
        say(f"Always giving the commonest answer would be {metrics.majority_accuracy:.0%} right.")
    # With one label a row it is the accuracy again.
    if metrics.micro_f1 and not math.isclose(metrics.micro_f1, metrics.calibrated.accuracy):
        say(f"Micro-F1, which counts each label of each row, is {metrics.micro_f1:.3f}.")
    if len(by_label) > LABELS_SHOWN:
        say(f"The {LABELS_SHOWN} weakest of {len(by_label)} labels (--json has them all):")
        by_label = sorted(by_label, key=lambda each: (not each.examples, each.f1 or 0))
    if by_label:
        print_table(
            ["label", "rows", "precision", "recall", "F1"],
            [[s.label, s.examples, s.precision, s.recall, s.f1] for s in by_label[:LABELS_SHOWN]],
        )


def describe_interval(interval: tuple[float, float] | None) -> str:
    return "unknown" if interval is None else f"{interval[0]:.1%} and {interval[1]:.1%}"


def describe_difference(found: Difference) -> str:
    if not found.examples or found.accuracy_change is None:
        return "they have no scored rows in common."
    sentence = (
        f"{found.fixed} fixed and {found.broken} broken of the {found.examples} rows that both "
        f"have, {found.accuracy_change * 100:+.1f} points"
    )
    if found.interval:
        sentence += f" (likely {found.interval[0] * 100:+.1f} to {found.interval[1] * 100:+.1f})"
    return sentence + "."


def describe_promises(*promises: Guarantee | RecallGuarantee | None) -> list[str]:
    return [f"{each.statement} {each.advice or ''}".strip() for each in promises if each]


def text_of(row: BaseModel, fields: Sequence[str] | None = None) -> str:
    """A stored row's fields, or these of them. They stand beside those that its schema names."""
    extra = row.model_extra or {}
    return shortened(" | ".join(str(extra[name]) for name in fields or extra))
