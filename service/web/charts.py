"""The report's charts, each an SVG in a data URL. They hold numbers only, never a user's text."""

import base64
import io

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from calibrators.evidence import Evidence
from linc.inference.guesses import entropy
from service.evidence.curves import precision_curve, reliability
from service.evidence.outcomes import Outcomes, RawOutcomes

BEFORE = "#b45309"
AFTER = "#1d4ed8"
GUIDE = "#6b7280"
WRONG = "#d1d5db"


def draw_charts(outcomes: Outcomes) -> dict[str, str]:
    """Draw the charts, by name: reliability and entropy before and after, and precision."""
    evidence = outcomes.evidence
    entropies = entropy(evidence.probabilities, multi_label=outcomes.multi_label)
    calibrated = RawOutcomes(
        confidence=evidence.confidence, correct=evidence.correct, entropy=entropies
    )
    most_entropy = entropies.max() if outcomes.multi_label else np.log2(len(outcomes.labels))
    charts = {}
    if outcomes.raw:
        charts["reliability_before"] = _reliability_diagram(outcomes.raw, BEFORE)
        charts["entropy_before"] = _entropy_histogram(outcomes.raw, most_entropy, BEFORE)
    charts["reliability_after"] = _reliability_diagram(calibrated, AFTER)
    charts["entropy_after"] = _entropy_histogram(calibrated, most_entropy, AFTER)
    charts["precision"] = _precision_chart(evidence)
    return charts


def _reliability_diagram(answers: RawOutcomes, colour: str) -> str:
    figure, axes = _new_chart("Stated confidence", "Share right")
    groups = reliability(answers.confidence.astype(float), answers.correct)
    confidences = [group.confidence for group in groups]
    accuracies = [group.accuracy for group in groups]
    low, high = np.transpose([group.interval for group in groups])
    axes.plot([0, 1], [0, 1], "--", color=GUIDE, linewidth=1)
    axes.vlines(confidences, low, high, color=colour, alpha=0.4, linewidth=3, clip_on=False)
    axes.scatter(confidences, accuracies, color=colour, clip_on=False)
    axes.set(xlim=(0, 1), ylim=(0, 1))
    _in_percent(axes)
    return _data_url(figure)


def _entropy_histogram(answers: RawOutcomes, most_entropy: float, colour: str) -> str:
    figure, axes = _new_chart("Entropy (bits)", "Rows")
    axes.hist(
        [answers.entropy[answers.correct], answers.entropy[~answers.correct]],
        bins=np.linspace(0, most_entropy + 0.01, 21).tolist(),
        stacked=True,
        color=[colour, WRONG],
        label=["right", "wrong"],
    )
    axes.legend(frameon=False)
    return _data_url(figure)


def _precision_chart(evidence: Evidence) -> str:
    figure, axes = _new_chart("Share accepted, surest first", "Precision observed")
    curve = precision_curve(evidence.confidence, evidence.correct)
    axes.plot([point.share for point in curve], [point.precision for point in curve], color=AFTER)
    axes.set(xlim=(0, 1), ylim=(min(0.5, axes.get_ylim()[0]), 1.01))
    _in_percent(axes)
    return _data_url(figure)


def _new_chart(x_label: str, y_label: str) -> tuple[Figure, Axes]:
    figure = Figure(figsize=(4.2, 3.2), layout="constrained")
    axes = figure.subplots()
    axes.set(xlabel=x_label, ylabel=y_label)
    axes.spines[["top", "right"]].set_visible(False)
    return figure, axes


def _data_url(figure: Figure) -> str:
    svg = io.BytesIO()
    figure.savefig(svg, format="svg", metadata={"Date": None, "Creator": None})
    return "data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode()


def _in_percent(axes: Axes) -> None:
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(PercentFormatter(1, decimals=0))
