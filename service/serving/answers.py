"""Responses -> each row's part of the answer."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from calibrators.arrays import Flags, Floats
from calibrators.metrics import entropy
from calibrators.parents import Parents
from calibrators.policy import DecisionPolicy
from service.errors import InvalidInput, ServiceError
from service.evidence.rules import DecisionRules
from service.files.blocks import Block
from service.serving.stages import Responses
from service.versions.document import Version

Columns = dict[str, list[Any]]
NO_LABEL_SHOWN = InvalidInput(
    "no_label_shown",
    "No label is among the tokens that the server shows. Calibrate with method `wide`.",
)


def describe_error(error: ServiceError) -> dict[str, str]:
    return {"code": error.code, "detail": error.detail}


def block_of(version: Version, found: Responses, rules: DecisionRules, top_k: int | None) -> Block:
    """The rows among `failures` have values too, which mean nothing."""
    labels, guesses = version.labels, found.guesses
    decided = rules.policy.decide(guesses, found.familiar)
    columns = _describe(guesses.probabilities, labels, top_k, version.multi_label)
    columns["confidence"] = guesses.confidence.tolist()
    columns["truncated"] = found.truncated.tolist()
    columns["unfamiliar"] = (~found.familiar).tolist()
    columns["answered_by"] = ["student" if own else "model" for own in found.by_student.tolist()]
    if version.multi_label:
        columns["labels"] = _likeliest_first(guesses.chosen, guesses.probabilities, labels)
    if decided.refusals:
        columns["reason"] = decided.refusals
        columns["accepted"] = [reason is None for reason in decided.refusals]
    if decided.flagged is not None:
        columns["flagged"] = decided.flagged.tolist()
    if decided.sets is not None:
        columns["prediction_set"] = _likeliest_first(decided.sets, guesses.probabilities, labels)
    if version.parents:
        columns |= _parent_columns(version.parents, found, rules.parent_policy)
    block = Block(len(found.by_student), columns)
    if (read := found.read) and read.rows.has_labels:
        shown = np.flatnonzero(~read.label_not_shown.all(axis=1))
        raw = _describe(read.rows[shown].features("label_probability"), labels, top_k)
        rows = (dict(zip(raw, row, strict=True)) for row in zip(*raw.values(), strict=True))
        block.put("raw", found.by_model[shown].tolist(), rows)
    return block


def _parent_columns(parents: Parents, found: Responses, policy: DecisionPolicy) -> Columns:
    guesses = parents.guesses(found.guesses)
    columns: Columns = {
        "parent": [parents.names[column] for column in guesses.chosen.argmax(axis=1).tolist()],
        "parent_confidence": guesses.confidence.tolist(),
    }
    if refusals := policy.decide(guesses, found.familiar).refusals:
        columns["parent_accepted"] = [reason is None for reason in refusals]
    return columns


def failures(version: Version, found: Responses) -> dict[int, ServiceError]:
    """The rows that the model gave no answer to, and why."""
    if not (read := found.read):
        return {}
    blind = read.label_not_shown.all(axis=1) & ("probe" not in version.kinds)
    places = found.by_model.tolist()
    return {
        places[index]: read.error(index, "this row") if read.failed[index] else NO_LABEL_SHOWN
        for index in np.flatnonzero(blind | read.failed).tolist()
    }


def _likeliest_first(members: Flags, chances: Floats, labels: Sequence[str]) -> list[list[str]]:
    rankings = np.argsort(np.where(members, -chances, 1), axis=1, kind="stable")
    sizes = members.sum(axis=1)
    pairs = zip(rankings[:, : sizes.max()].tolist(), sizes.tolist(), strict=True)
    return [[labels[place] for place in ranking[:size]] for ranking, size in pairs]


def _describe(
    probabilities: Floats, labels: Sequence[str], top_k: int | None, multi_label: bool = False
) -> Columns:
    names = np.array(labels, dtype=object)
    likeliest = names[probabilities.argmax(axis=1)].tolist()
    if top_k == 1:  # what a large file asks for
        tops = zip(likeliest, probabilities.max(axis=1).tolist(), strict=True)
        shown = [{label: chance} for label, chance in tops]
    elif top_k:
        rankings = np.argsort(-probabilities, axis=1, kind="stable")[:, :top_k]
        values = np.take_along_axis(probabilities, rankings, axis=1).tolist()
        shown = [*map(dict, map(zip, names[rankings].tolist(), values))]
    else:
        shown = [dict(zip(labels, row, strict=True)) for row in probabilities.tolist()]
    bits = entropy(probabilities, multi_label=multi_label).tolist()
    return {"label": likeliest, "probabilities": shown, "entropy": bits}
