"""Responses -> each row's part of the answer."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from calibrators.arrays import Flags, Floats
from calibrators.metrics import entropy
from calibrators.policy import DecisionPolicy
from service.errors import InvalidInput, ServiceError
from service.reading.reader import ReadResult
from service.serving.cascade import Responses
from service.versions.document import Version

# Plain dictionaries in the shape of `Predictions`, which spares validating every number.
Answer = dict[str, Any]
Columns = dict[str, Sequence[Any]]
NO_LABEL_SHOWN = InvalidInput(
    "no_label_shown",
    "No label is among the tokens that the server shows. Calibrate with method `wide`.",
)


def failure(error: ServiceError) -> Answer:
    return {"error": {"code": error.code, "detail": error.detail}}


def fill_in(
    predictions: Sequence[Answer],
    version: Version,
    found: Responses,
    policy: DecisionPolicy,
    top_k: int | None,
) -> None:
    """A field at a time, which is several times as fast as a row at a time."""
    labels, guesses = version.labels, found.guesses
    decided = policy.decide(guesses, found.familiar)
    columns = _describe(guesses.probabilities, labels, top_k, version.multi_label)
    columns["confidence"] = guesses.confidence.tolist()
    columns["truncated"] = found.truncated.tolist()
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

    filled = list(predictions)
    if found.read:
        for index, extra in zip(found.by_model, _of_model(version, found.read, top_k), strict=True):
            predictions[index].update(extra)
            if "error" in extra:
                filled[index] = {}
    for name, values in columns.items():
        for prediction, value in zip(filled, values, strict=True):
            prediction[name] = value


def failures(version: Version, read: ReadResult) -> dict[int, ServiceError]:
    """The rows that the model gave no answer to, and why."""
    blind = np.flatnonzero(read.label_not_shown.all(axis=1) & ("probe" not in version.kinds))
    failed = np.flatnonzero(read.failed).tolist()
    return dict.fromkeys(blind.tolist(), NO_LABEL_SHOWN) | {
        index: read.error(index, "this row") for index in failed
    }


def _of_model(version: Version, read: ReadResult, top_k: int | None) -> list[Answer]:
    """What only the model's rows have: its own opinion, or an error."""
    extras: list[Answer] = [{} for _ in read.failed]
    if read.rows.has_labels:
        raw = _describe(read.rows.features("label_probability"), version.labels, top_k)
        for index in np.flatnonzero(~read.label_not_shown.all(axis=1)).tolist():
            extras[index] = {"raw": {name: values[index] for name, values in raw.items()}}
    for place, error in failures(version, read).items():
        extras[place] = failure(error)
    return extras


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
