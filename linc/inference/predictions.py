"""Guesses -> the fields of `Prediction`, as a list for each field."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from linc.inference.arrays import Flags, Floats
from linc.inference.guesses import Guesses, entropy
from linc.inference.parents import Parents
from linc.inference.policy import DecisionPolicy

Columns = dict[str, list[Any]]


def prediction_columns(
    labels: Sequence[str],
    guesses: Guesses,
    familiar: Flags,
    policy: DecisionPolicy,
    top_k: int | None,
    *,
    multi_label: bool,
) -> Columns:
    decided = policy.decide(guesses, familiar)
    columns = describe(guesses.probabilities, labels, top_k, multi_label)
    columns["confidence"] = guesses.confidence.tolist()
    columns["unfamiliar"] = (~familiar).tolist()
    if multi_label:
        columns["labels"] = _likeliest_first(guesses.chosen, guesses.probabilities, labels)
    if decided.refusals:
        columns["reason"] = decided.refusals
        columns["accepted"] = [reason is None for reason in decided.refusals]
    if decided.flagged is not None:
        columns["flagged"] = decided.flagged.tolist()
    if decided.sets is not None:
        columns["prediction_set"] = _likeliest_first(decided.sets, guesses.probabilities, labels)
    return columns


def parent_columns(
    parents: Parents, of_labels: Guesses, familiar: Flags, policy: DecisionPolicy
) -> Columns:
    guesses = parents.guesses(of_labels)
    columns: Columns = {
        "parent": [parents.names[column] for column in guesses.chosen.argmax(axis=1).tolist()],
        "parent_confidence": guesses.confidence.tolist(),
    }
    if refusals := policy.decide(guesses, familiar).refusals:
        columns["parent_accepted"] = [reason is None for reason in refusals]
    return columns


def _likeliest_first(members: Flags, chances: Floats, labels: Sequence[str]) -> list[list[str]]:
    rankings = np.argsort(np.where(members, -chances, 1), axis=1, kind="stable")
    sizes = members.sum(axis=1)
    pairs = zip(rankings[:, : sizes.max()].tolist(), sizes.tolist(), strict=True)
    return [[labels[place] for place in ranking[:size]] for ranking, size in pairs]


def describe(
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
