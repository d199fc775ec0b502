"""Fills the pages' templates."""

from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from calibrators.crossfit import FEWEST_ROWS_TO_CHOOSE
from linc.schemas.findings import Findings
from service.evidence.notices import DOMINANT_SHARE
from service.evidence.rules import DecisionRules, Goals
from service.tasks.manage import described
from service.versions.cache import CachedVersion

PRECISION_TARGETS = (0.9, 0.95, 0.99)
RECALL_TARGET = 0.9
RARE_LABELS_SHOWN = 10

_templates = Environment(
    loader=PackageLoader("service.web", "."), autoescape=True, undefined=StrictUndefined
)
_templates.filters["percent"] = lambda share: "\u2013" if share is None else f"{share:.0%}"
_templates.filters["names"] = lambda label: label if isinstance(label, str) else ", ".join(label)


def render_page(name: str, root_path: str) -> str:
    return _templates.get_template(name).render(root=root_path)


def render_report(cached: CachedVersion, findings: Findings, *, with_text: bool) -> str:
    from service.web.charts import draw_charts  # matplotlib is large, and seldom needed

    details, chosen = described(cached), cached.assessment.evidence()
    metrics, outcomes = findings.metrics, chosen.picture

    def rules(**goals: Any) -> DecisionRules:
        return cached.assessment.rules(Goals(**goals))

    values: dict[str, object] = {}
    if metrics and outcomes:
        promises = {target: rules(target_precision=target) for target in PRECISION_TARGETS}
        usual = next(x for x in findings.promises if x.target_precision == PRECISION_TARGETS[1])
        for warning in usual.warnings:
            if warning not in details.warnings:
                details.warnings.append(warning)
        skewed = metrics.majority_accuracy >= DOMINANT_SHARE
        rare = [
            row.label
            for row in sorted(metrics.by_label, key=lambda row: -row.examples)
            if skewed and 0 < row.examples < metrics.examples / 2 and row.label in details.labels
        ]
        values = {
            "charts": draw_charts(outcomes),
            "guarantees": {target: each.guarantee for target, each in promises.items()},
            "recall_target": RECALL_TARGET,
            "recalls": {
                label: rules(positive_label=label, target_recall=RECALL_TARGET).recall_guarantee
                for label in rare[:RARE_LABELS_SHOWN]
            },
            "by_label": sorted(metrics.by_label, key=lambda row: row.f1 or 0),
            "confusions": findings.confusions,
            "disputed": findings.disputed,
        }
    page = _templates.get_template("report.html")
    has_enough = outcomes and outcomes.evidence.text_count >= FEWEST_ROWS_TO_CHOOSE
    return page.render(
        details=details,
        metrics=outcomes and metrics,
        chosen=chosen,
        has_enough=has_enough,
        with_text=with_text,
        **values,
    )
