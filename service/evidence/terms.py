"""From the chosen evidence and a request's targets, to the terms on which rows are decided."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Protocol

from cachetools import LRUCache
from pydantic import BaseModel

from calibrators.policy import DecisionPolicy
from calibrators.promises.coverage import coverage_threshold
from calibrators.promises.precision import precision_promise
from calibrators.promises.promise import Promise, Test, after_looks, rows_needed
from calibrators.promises.recall import recall_promise
from linc.schemas.common import Notice
from linc.schemas.prediction import AnswerWith, Guarantee, RecallGuarantee
from service.errors import Conflict, InvalidInput
from service.evidence.choice import Standing, standing_of
from service.evidence.notices import drift_warnings, lost_promise_warnings, majority_warnings
from service.prompts.defaults import MOST_AUTO_SHOTS
from service.prompts.labels import listed
from service.prompts.spellings import respellings
from service.versions.cache import CachedVersion
from service.versions.document import Version

TERMS_KEPT = 32
# Editing disputed rows also makes the mistakes that remain look less confident than new ones are.
RISK_AFTER_EDITS = 0.5


class Targets(Protocol):
    @property
    def target_precision(self) -> float | None: ...

    confidence_level: float
    positive_label: str | None
    target_recall: float | None


class Terms(BaseModel):
    """Plain JSON, so that a batch can keep those that it was submitted under."""

    policy: DecisionPolicy
    guarantee: Guarantee | None
    recall_guarantee: RecallGuarantee | None
    warnings: list[Notice]


async def serving_terms(
    cached: CachedVersion, targets: Targets, coverage: float | None, way: AnswerWith = "auto"
) -> Terms:
    """What `/predict` does with these targets, as the version stands now."""
    if way == "student" and not cached.version.student:
        raise Conflict(
            "no_student",
            f"Version {cached.number} has no student. POST /tasks/{cached.task}/distill makes one.",
        )
    asked = targets.target_precision, targets.target_recall, coverage, way
    key = (*asked, targets.confidence_level, targets.positive_label)
    known: LRUCache[object, Terms] = cached.derived.setdefault("terms", LRUCache(TERMS_KEPT))
    if (terms := known.get(key)) is None:
        terms = known[key] = await asyncio.to_thread(_terms_in_way, cached, targets, coverage, way)
    return terms


def _terms_in_way(
    cached: CachedVersion, targets: Targets, coverage: float | None, way: AnswerWith
) -> Terms:
    terms = terms_for(cached.version, standing_of(cached, way), targets, coverage)
    if cached.version.student and way != "model" and terms.guarantee:
        of_model = terms_for(cached.version, standing_of(cached, "model"), targets).guarantee
        terms.warnings += lost_promise_warnings(terms.guarantee, of_model)
    return terms


def terms_for(
    version: Version, standing: Standing, targets: Targets, coverage: float | None = None
) -> Terms:
    label, level = check_targets(version, targets, coverage), targets.confidence_level
    precision = recall = guarantee = recall_guarantee = set_threshold = None
    warnings = drift_warnings(standing)

    if target := targets.target_precision:
        test = partial(precision_promise, target=target, label=label)
        precision, basis = _promise(test, standing, target, level, 0.0)
        more = precision.more_examples
        if more and basis == "cross_validation":  # some rows may become demonstrations
            more += max(MOST_AUTO_SHOTS - version.details.config.shots, 0)
        guarantee = Guarantee(
            **vars(replace(precision, more_examples=more)),
            basis=basis,
            accepted_share=precision.share,
        )
    if (target := targets.target_recall) and label is not None:
        test = partial(recall_promise, target=target, label=label)
        recall, basis = _promise(test, standing, target, level, 1.0)
        recall_guarantee = RecallGuarantee(**vars(recall), basis=basis, flagged_share=recall.share)
    if coverage:
        found = (
            coverage_threshold(each, coverage)
            for each in (standing.fresh, standing.estimate)
            if each
        )
        set_threshold = next((threshold for threshold in found if threshold is not None), None)
        if set_threshold is None:
            set_threshold = 0.0
            detail = "There are too few examples for that coverage, so every label is in each set."
            warnings.append(Notice(code="too_few_examples", detail=detail))

    policy = DecisionPolicy(precision, recall, label, set_threshold)
    if (evidence := standing.fresh or standing.estimate) and not version.multi_label:
        warnings += majority_warnings(
            evidence, version.labels, policy, targets.target_precision, coverage
        )
    return Terms(
        policy=policy, guarantee=guarantee, recall_guarantee=recall_guarantee, warnings=warnings
    )


def _promise(
    test: Test, standing: Standing, target: float, level: float, share_without: float
) -> tuple[Promise, str]:
    """Fresh rows are the better evidence. Where they are too few, cross-validation stands in."""
    needed = rows_needed(target, level)
    promise = Promise("too_few_examples", None, share_without, 0.0, needed, needed)
    if standing.fresh:
        promise = after_looks(test, standing.fresh, standing.looks, level)
        if promise.status != "too_few_examples" or not standing.estimate:
            return promise, "held_out"
    if standing.estimate:
        if (standing.estimate.carried & ~standing.estimate.correct).any():
            level = 1 - (1 - level) * RISK_AFTER_EDITS
        looks = [*standing.estimate_looks, len(standing.estimate)]
        return after_looks(test, standing.estimate, looks, level), "cross_validation"
    if standing.fall:  # seen on a relative of this version, which has had no test of its own
        return replace(promise, status="unattainable"), "held_out"
    return promise, "cross_validation"


def check_targets(version: Version, targets: Targets, coverage: float | None = None) -> int | None:
    """Returns the place of `positive_label` among the version's labels."""
    if coverage and version.multi_label:
        raise not_for_several_labels("`coverage`")
    if targets.positive_label is None:
        if targets.target_recall:
            raise InvalidInput(
                "positive_label_needed",
                "`target_recall` needs `positive_label`: the label to find.",
            )
        return None
    if not (targets.target_recall or targets.target_precision):
        raise InvalidInput(
            "target_needed", "`positive_label` needs `target_recall` or `target_precision`."
        )
    return place_of(targets.positive_label, version.labels)


def place_of(positive_label: str, labels: Sequence[str]) -> int:
    name = respellings([positive_label], labels).get(positive_label, positive_label)
    if name not in labels:
        raise InvalidInput(
            "unknown_label", f"`positive_label` is {name!r}, which is not among {listed(labels)}."
        )
    return labels.index(name)


def not_for_several_labels(option: str) -> InvalidInput:
    return InvalidInput(
        "not_for_multi_label", f"{option} is for tasks with one label a row. Leave it out."
    )
