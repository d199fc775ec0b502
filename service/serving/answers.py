"""Responses -> each row's part of the answer."""

import numpy as np

from linc.inference.predictions import describe, parent_columns, prediction_columns
from service.errors import InvalidInput, ServiceError
from service.evidence.rules import DecisionRules
from service.files.blocks import Block
from service.serving.stages import Responses
from service.versions.document import Version

NO_LABEL_SHOWN = InvalidInput(
    "no_label_shown",
    "No label is among the tokens that the server shows. Calibrate with method `wide`.",
)


def describe_error(error: ServiceError) -> dict[str, str]:
    return {"code": error.code, "detail": error.detail}


def block_of(version: Version, found: Responses, rules: DecisionRules, top_k: int | None) -> Block:
    """The rows among `failures` have values too, which mean nothing."""
    labels, guesses = version.labels, found.guesses
    columns = prediction_columns(
        labels, guesses, found.familiar, rules.policy, top_k, multi_label=version.multi_label
    )
    columns["truncated"] = found.truncated.tolist()
    columns["answered_by"] = ["student" if own else "model" for own in found.by_student.tolist()]
    if version.parents:
        columns |= parent_columns(version.parents, guesses, found.familiar, rules.parent_policy)
    block = Block(len(found.by_student), columns)
    if (read := found.read) and read.rows.has_labels:
        shown = np.flatnonzero(~read.label_not_shown.all(axis=1))
        raw = describe(read.rows[shown].features("label_probability"), labels, top_k)
        rows = (dict(zip(raw, row, strict=True)) for row in zip(*raw.values(), strict=True))
        block.put("raw", found.by_model[shown].tolist(), rows)
    return block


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
