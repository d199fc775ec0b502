"""From the chosen evidence and a request's goals, to the rules by which rows are decided."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

from pydantic import BaseModel

from calibrators.promises.coverage import coverage_threshold
from linc.inference.parents import Parents
from linc.inference.policy import DecisionPolicy, Promise
from linc.schemas.calibration import VersionDetails
from linc.schemas.common import Basis, Notice
from linc.schemas.prediction import AnswerWith, Guarantee, RecallGuarantee
from service.errors import InvalidInput
from service.evidence.advice import (
    of_parents,
    precision_advice,
    precision_statement,
    recall_advice,
    recall_statement,
)
from service.evidence.choice import ChosenEvidence
from service.evidence.notices import drift_warnings, majority_warnings, refuted_warning
from service.evidence.promising import Precision, Recall, as_served, best_target, promise_of
from service.prompts.defaults import MOST_AUTO_SHOTS
from service.prompts.labels import listed
from service.prompts.spellings import respellings


@dataclass(frozen=True)
class Goals:
    """What a request asks to be promised, under the names of its options."""

    target_precision: float | None = None
    target_recall: float | None = None
    positive_label: str | None = None
    coverage: float | None = None
    confidence_level: float = 0.9
    answer_with: AnswerWith = "auto"

    @classmethod
    def of(cls, request: BaseModel) -> Self:
        return cls(**{name: value for name, value in request if name in cls.__annotations__})


class DecisionRules(BaseModel):
    """Plain JSON, so that a batch can keep those that it was submitted under."""

    policy: DecisionPolicy
    guarantee: Guarantee | None
    recall_guarantee: RecallGuarantee | None
    warnings: list[Notice]
    answer_with: AnswerWith | None = None  # None: as the request says
    parent_policy: DecisionPolicy = DecisionPolicy()
    parent_guarantee: Guarantee | None = None

    @property
    def promises_anything(self) -> bool:
        stated = (self.guarantee, self.recall_guarantee, self.parent_guarantee)
        return any(each and each.status == "met" for each in stated)


def parents_of(version: VersionDetails) -> Parents | None:
    parent_of = version.config.parents
    return Parents.of(sorted(version.labels), parent_of) if parent_of else None


def rules_for(version: VersionDetails, chosen: ChosenEvidence, goals: Goals) -> DecisionRules:
    label, level = check_goals(version, goals), goals.confidence_level
    policy, parent_policy = DecisionPolicy(label=label), DecisionPolicy()
    guarantee = recall_guarantee = parent_guarantee = None
    warnings = drift_warnings(chosen.drift)

    if goals.target_precision:
        claim = Precision(goals.target_precision, label)
        precision, guarantee = _precision(version, sorted(version.labels), chosen, claim, level)
        policy = replace(policy, precision=precision)
    if goals.target_precision and (parents := parents_of(version)):
        by_parent, claim = chosen.by_parent(parents), Precision(goals.target_precision, None)
        precision, parent_guarantee = _precision(version, parents.names, by_parent, claim, level)
        parent_guarantee.statement = of_parents(parent_guarantee.statement)
        parent_policy = DecisionPolicy(precision=precision)
    if goals.target_recall and label is not None:
        sought = Recall(goals.target_recall, label, version.config.multi_label)
        recall, basis = promise_of(sought, chosen, level)
        policy = replace(policy, recall=recall)
        recall_guarantee = recall_guarantee_of(recall, basis)
        name = sorted(version.labels)[label]
        recall_guarantee.statement = recall_statement(recall, goals.target_recall, name)
    stated = (guarantee, recall_guarantee, parent_guarantee)
    if any(each and each.status == "refuted" for each in stated):
        warnings.append(refuted_warning())

    best_first = chosen.best_first
    if goals.coverage:
        found = [coverage_threshold(each, goals.coverage) for each in best_first]
        thresholds = [threshold for threshold in found if threshold is not None]
        policy = replace(policy, set_threshold=thresholds[0] if thresholds else 0.0)
        if not thresholds:
            detail = "There are too few examples for that coverage, so every label is in each set."
            warnings.append(Notice(code="too_few_examples", detail=detail))
    if best_first and not version.config.multi_label:
        warnings += majority_warnings(
            best_first[0], sorted(version.labels), policy, goals.target_precision, goals.coverage
        )
    return DecisionRules(
        policy=policy,
        guarantee=guarantee,
        recall_guarantee=recall_guarantee,
        warnings=warnings,
        answer_with=goals.answer_with,
        parent_policy=parent_policy,
        parent_guarantee=parent_guarantee,
    )


def _precision(
    version: VersionDetails,
    columns: Sequence[str],
    chosen: ChosenEvidence,
    claim: Precision,
    level: float,
) -> tuple[Promise, Guarantee]:
    """The promise that rows are decided by, and the same as users are told it."""
    promise, basis = promise_of(claim, chosen, level)
    promise = as_served(claim, chosen, promise, basis)
    guarantee = guarantee_of(promise, basis)
    guarantee.unreliable_labels = [columns[column] for column in promise.refused_labels]
    if promise.more_examples and basis == "cross_validation":
        # Some of the rows to come may become demonstrations.
        guarantee.more_examples += max(MOST_AUTO_SHOTS - version.config.shots, 0)
    if promise.status == "unattainable":
        guarantee.best_target = best_target(claim, chosen, level)
    guarantee.advice = precision_advice(promise, guarantee.more_examples, guarantee.best_target)
    name = None if claim.label is None else columns[claim.label]
    guarantee.statement = precision_statement(guarantee, claim.target, name)
    return promise, guarantee


def guarantee_of(promise: Promise, basis: Basis) -> Guarantee:
    """A promise of precision as users are told it, but for its words and its refused labels."""
    return Guarantee(**vars(promise), basis=basis, accepted_share=promise.share)


def recall_guarantee_of(promise: Promise, basis: Basis) -> RecallGuarantee:
    return RecallGuarantee(
        **vars(promise), basis=basis, flagged_share=promise.share, advice=recall_advice(promise)
    )


def check_goals(version: VersionDetails, goals: Goals) -> int | None:
    """Refuse goals that do not go together. Returns the column of `positive_label`."""
    if goals.coverage and version.config.multi_label:
        raise not_for_several_labels("`coverage`")
    if goals.positive_label is None:
        if goals.target_recall:
            raise InvalidInput(
                "positive_label_needed",
                "`target_recall` needs `positive_label`: the label to find.",
            )
        return None
    if not (goals.target_recall or goals.target_precision):
        raise InvalidInput(
            "target_needed", "`positive_label` needs `target_recall` or `target_precision`."
        )
    return place_of(goals.positive_label, sorted(version.labels))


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
