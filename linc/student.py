"""A student that has left the service.

>>> student = Student.load("tickets.student")  # doctest: +SKIP
>>> student.predict(["I was billed twice."], target_precision=0.95).predictions[0].accepted
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import repeat
from os import PathLike
from typing import Any, Self

import numpy as np

from linc.errors import LincError
from linc.inference.arrays import Floats, Integers
from linc.inference.cascade import Cascade, StudentAnswers
from linc.inference.embedder import Embed, checked_embedder
from linc.inference.excerpt import Fields
from linc.inference.features import Features, Ngrams, plain_text
from linc.inference.inputs import bare_texts, id_of, read_fields
from linc.inference.likeness import Impression, is_unlike, unlike_warning
from linc.inference.parents import Parents
from linc.inference.policy import DecisionPolicy
from linc.inference.predictions import parent_columns, prediction_columns
from linc.inference.student_file import Description, Rules, Target, read_student_file
from linc.rows import rows_of
from linc.schemas.common import Usage
from linc.schemas.prediction import Guarantee, Predictions

# It bounds the memory that the n-grams take.
ROWS_AT_ONCE = 20_000


class Student:
    """Answers as the service does with `answer_with="student"`, with no server.

    Its promises are those that stood when it was exported, at a confidence level of 90%.
    """

    def __init__(self, about: Description, cascade: Cascade, embed: Embed | None = None) -> None:
        self.task, self.version, self.exported_at = about.task, about.version, about.exported_at
        self.labels = list(about.labels)
        self._about = about
        self._cascade = cascade
        self._embed = checked_embedder(about.embedder, embed) if about.embedder else None

    @classmethod
    def load(cls, path: str | PathLike[str], *, embed: Embed | None = None) -> Self:
        """Read a file from `linc export --student`.

        A student that reads an embedding gets it from `embed`, a function from a list of texts to
        their vectors, or else from sentence-transformers. A student of n-grams needs neither.
        """
        return cls(*read_student_file(path), embed)

    def predict(
        self,
        inputs: Iterable[Any],
        *,
        target_precision: float | None = None,
        coverage: float | None = None,
        top_k: int | None = None,
    ) -> Predictions:
        """Label texts, dictionaries of fields or a data frame. `top_k=1` is the quickest."""
        about = self._about
        if top_k is not None and top_k < 1:
            raise LincError("`top_k` must be at least 1.", "invalid_request")
        if coverage is not None and about.multi_label:
            detail = "`coverage` is for tasks with one label a row. Leave it out."
            raise LincError(detail, "not_for_multi_label")
        precision = _find(about.precisions, target_precision, "target_precision")
        sets = _find(about.coverages, coverage, "coverage")

        if not (isinstance(inputs, list) and set(map(type, inputs)) == {str}):
            inputs = rows_of(inputs, "inputs")
        rows, errors = _read(inputs, about.reading.fields)
        texts, truncated = about.reading.texts_of(rows)
        found = self._answer(texts)

        rules = Rules(policy=DecisionPolicy(), guarantee=None, warnings=[])
        if precision:
            rules = self._rules_for_rows(precision, rows, found)
        policy, warnings = rules.policy, [*about.warnings, *rules.warnings]
        if sets:
            policy = replace(policy, set_threshold=sets.rules.policy.set_threshold)
            warnings += sets.rules.warnings

        predictions: list[dict[str, Any]] = []
        if rows:
            columns = prediction_columns(
                about.labels,
                found.guesses,
                found.familiar,
                policy,
                top_k,
                multi_label=about.multi_label,
            )
            if about.parents:
                parents = Parents.of(about.labels, about.parents)
                columns |= parent_columns(
                    parents, found.guesses, found.familiar, rules.parent_policy
                )
            columns["truncated"] = truncated.tolist()
            columns["answered_by"] = ["student"] * len(rows)
            values = zip(*columns.values(), strict=True)
            predictions = [*map(dict, map(zip, repeat([*columns]), values))]
        return Predictions.model_validate(
            {
                "task": about.task,
                "version": about.version,
                "method": about.method,
                "model": about.model,
                "calibration": about.calibration and about.calibration.model_dump(),
                "guarantee": rules.guarantee and rules.guarantee.model_dump(),
                "parent_guarantee": rules.parent_guarantee and rules.parent_guarantee.model_dump(),
                "predictions": _one_for_each_input(inputs, predictions, errors),
                "warnings": [notice.model_dump() for notice in warnings],
                "usage": Usage(),
            }
        )

    def _answer(self, texts: list[str]) -> StudentAnswers:
        found = StudentAnswers.blank(len(texts), len(self._about.labels))
        for start in range(0, len(texts), ROWS_AT_ONCE):
            part = self._answer_part(texts[start : start + ROWS_AT_ONCE])
            rows = np.arange(start, start + len(part.familiar))
            found.guesses.put(rows, part.guesses)
            found.familiar[rows] = part.familiar
        return found

    def _answer_part(self, texts: list[str]) -> StudentAnswers:
        def embed(rows: Integers) -> Floats:
            assert self._embed
            return self._embed([texts[index] for index in rows])

        features = Features(Ngrams.of([*map(plain_text, texts)]), np.empty((len(texts), 0)))
        return self._cascade.answer(features, alone=True, embed=embed)

    def _rules_for_rows(self, asked: Target, rows: list[Fields], found: StudentAnswers) -> Rules:
        """Withdraw a promise from rows that, taken together, are plainly unlike its sample."""
        if not asked.if_unlike:
            return asked.rules
        by_text = {tuple(row.values()): index for index, row in enumerate(rows)}
        places = np.array(list(by_text.values()), dtype=int)
        impression = Impression(found.familiar[places], found.guesses.confidence[places])

        def is_uncovered(guarantee: Guarantee | None) -> bool:
            if guarantee is None or guarantee.status != "met":
                return False
            stored = self._about.samples[guarantee.basis]
            return is_unlike(
                Impression(np.array(stored.familiar), np.array(stored.confidence)), impression
            )

        rules, withdrawn = asked.rules.model_copy(), asked.if_unlike
        if is_uncovered(rules.guarantee):
            rules.policy, rules.guarantee = withdrawn.policy, withdrawn.guarantee
        if is_uncovered(rules.parent_guarantee):
            rules.parent_policy = withdrawn.parent_policy
            rules.parent_guarantee = withdrawn.parent_guarantee
        if rules != asked.rules:
            rules.warnings = [*rules.warnings, unlike_warning(impression)]
        return rules


def _find(targets: Sequence[Target], asked: float | None, option: str) -> Target | None:
    if asked is None:
        return None
    for each in targets:
        if math.isclose(each.target, asked):
            return each
    raise LincError(
        f"A student's file has no threshold for `{option}` at {asked}. It has one for each whole "
        "percentage from 0.5 to 0.99, for 0.995 and 0.999, and for its task's own target.",
        "invalid_request",
    )


def _read(inputs: list[Any], names: list[str]) -> tuple[list[Fields], dict[int, LincError]]:
    """The inputs that can be read, and by place what is wrong with the others."""
    if (texts := bare_texts(inputs, names)) is not None:
        return texts, {}
    rows, errors = [], {}
    for place, value in enumerate(inputs):
        try:
            rows.append(read_fields(value, names, f"inputs[{place}]"))
        except LincError as error:
            errors[place] = error
    return rows, errors


def _one_for_each_input(
    inputs: list[Any], answered: list[dict[str, Any]], errors: dict[int, LincError]
) -> list[dict[str, Any]]:
    predictions, rest = [], iter(answered)
    for place, value in enumerate(inputs):
        prediction: dict[str, Any]
        if error := errors.get(place):
            prediction = {"error": {"code": error.code, "detail": error.detail}}
        else:
            prediction = next(rest)
        if type(value) is not str:
            prediction["id"] = id_of(value)
        predictions.append(prediction)
    return predictions
