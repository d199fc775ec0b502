"""The report's charts, each an SVG in a data URL. They hold numbers only, never a user's text."""

import base64
import io
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from calibrators.metrics import entropy
from service.evidence.curves import precision_curve, reliability
from service.versions.outcomes import Outcomes, RawOutcomes

BEFORE, AFTER, GUIDE = "#b45309", "#1d4ed8", "#6b7280"


def draw_charts(outcomes: Outcomes) -> dict[str, str]:
    evidence = outcomes.evidence
    spread = entropy(evidence.probabilities, multi_label=outcomes.multi_label)
    calibrated = RawOutcomes(
        confidence=evidence.confidence, correct=evidence.correct, entropy=spread
    )
    widest = spread.max() if outcomes.multi_label else np.log2(len(outcomes.labels))
    charts: dict[str, str] = {}

    @contextmanager
    def chart(name: str, across: str, up: str) -> Iterator[Axes]:
        figure = Figure(figsize=(4.2, 3.2), layout="constrained")
        axes = figure.subplots()
        axes.set(xlabel=across, ylabel=up)
        axes.spines[["top", "right"]].set_visible(False)
        yield axes
        picture = io.BytesIO()
        figure.savefig(picture, format="svg", metadata={"Date": None, "Creator": None})
        charts[name] = "data:image/svg+xml;base64," + base64.b64encode(picture.getvalue()).decode()

    for stage, answers, colour in (("before", outcomes.raw, BEFORE), ("after", calibrated, AFTER)):
        if answers:
            with chart(f"reliability_{stage}", "Stated confidence", "Share right") as axes:
                _reliability(axes, answers.confidence.astype(float), answers.correct, colour)
            with chart(f"entropy_{stage}", "Entropy (bits)", "Rows") as axes:
                axes.hist(
                    [answers.entropy[answers.correct], answers.entropy[~answers.correct]],
                    bins=np.linspace(0, widest + 0.01, 21).tolist(),
                    stacked=True,
                    color=[colour, "#d1d5db"],
                    label=["right", "wrong"],
                )
                axes.legend(frameon=False)
    with chart("precision", "Share accepted, surest first", "Precision observed") as axes:
        curve = precision_curve(evidence.confidence, evidence.correct)
        axes.plot([each.share for each in curve], [each.precision for each in curve], color=AFTER)
        axes.set(xlim=(0, 1), ylim=(min(0.5, axes.get_ylim()[0]), 1.01))
        _in_percent(axes)
    return charts


def _reliability(axes: Axes, confidence: np.ndarray, correct: np.ndarray, colour: str) -> None:
    groups = reliability(confidence, correct)
    stated, right = [each.confidence for each in groups], [each.accuracy for each in groups]
    axes.plot([0, 1], [0, 1], "--", color=GUIDE, linewidth=1)
    low, high = np.transpose([each.interval for each in groups])
    axes.vlines(stated, low, high, color=colour, alpha=0.4, linewidth=3, clip_on=False)
    axes.scatter(stated, right, color=colour, clip_on=False)
    axes.set(xlim=(0, 1), ylim=(0, 1))
    _in_percent(axes)


def _in_percent(axes: Axes) -> None:
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(PercentFormatter(1, decimals=0))
