"""A promise covers only rows like its sample. This withdraws it from rows that plainly are not."""

from dataclasses import replace

from calibrators.evidence import Evidence
from linc.inference.likeness import Impression, is_less_familiar, is_unlike, unlike_warning
from linc.inference.policy import DecisionPolicy, Promise
from linc.schemas.prediction import Guarantee, RecallGuarantee
from service.evidence.advice import (
    of_parents,
    precision_advice,
    precision_statement,
    recall_statement,
)
from service.evidence.choice import ChosenEvidence
from service.evidence.rules import DecisionRules, guarantee_of, recall_guarantee_of


def impression_of(evidence: Evidence) -> Impression:
    distinct = evidence.distinct
    return Impression(evidence.familiar[distinct], evidence.confidence[distinct])


def rules_for_rows(rules: DecisionRules, chosen: ChosenEvidence, rows: Impression) -> DecisionRules:
    """`rules`, less any promise that does not cover the rows which gave this impression."""

    def sample_of(guarantee: Guarantee | RecallGuarantee | None) -> Impression | None:
        if guarantee is None or guarantee.status != "met":
            return None
        evidence = chosen.resting_on(guarantee.basis)
        if evidence is None:  # a batch's promise is older than the evidence
            return None
        return impression_of(evidence)

    def is_uncovered(guarantee: Guarantee | None) -> bool:
        sample = sample_of(guarantee)
        return bool(sample and is_unlike(sample, rows))

    judged = rules
    if rules.guarantee and is_uncovered(rules.guarantee):
        policy, guarantee = _without_precision(rules.policy, rules.guarantee)
        judged = judged.model_copy(update={"policy": policy, "guarantee": guarantee})
    if rules.parent_guarantee and is_uncovered(rules.parent_guarantee):
        policy, guarantee = _without_precision(rules.parent_policy, rules.parent_guarantee)
        guarantee.statement = of_parents(guarantee.statement)
        judged = judged.model_copy(update={"parent_policy": policy, "parent_guarantee": guarantee})
    # More rows of the label that is sought would lower the confidence, and harm no recall.
    sample = sample_of(rules.recall_guarantee)
    if sample and is_less_familiar(sample, rows):
        judged = _without_recall(judged)
    if judged is rules:
        return rules
    return judged.model_copy(update={"warnings": [*rules.warnings, unlike_warning(rows)]})


def _withdrawn(promise: Promise, share: float) -> Promise:
    return Promise("unlike_examples", None, share, 0.0, promise.min_examples)


def _without_precision(policy: DecisionPolicy, met: Guarantee) -> tuple[DecisionPolicy, Guarantee]:
    assert policy.precision
    promise = _withdrawn(policy.precision, share=0.0)
    guarantee = guarantee_of(promise, met.basis)
    guarantee.advice = precision_advice(promise, 0, None)
    guarantee.statement = precision_statement(guarantee)
    return replace(policy, precision=promise), guarantee


def _without_recall(rules: DecisionRules) -> DecisionRules:
    assert rules.recall_guarantee
    assert rules.policy.recall
    promise = _withdrawn(rules.policy.recall, share=1.0)
    guarantee = recall_guarantee_of(promise, rules.recall_guarantee.basis)
    guarantee.statement = recall_statement(promise)
    policy = replace(rules.policy, recall=promise)
    return rules.model_copy(update={"policy": policy, "recall_guarantee": guarantee})
