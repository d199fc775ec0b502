"""Predictions as columns, for the command line's files and for a batch's CSV."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class PredictionColumns:
    fields: Sequence[str]
    probabilities_of: Sequence[str] = ()  # labels

    @property
    def titles(self) -> list[str]:
        return [*self.fields, *(f"probability_{label}" for label in self.probabilities_of)]

    def cells(self, prediction: Mapping[str, Any]) -> list[Any]:
        """From the prediction's JSON, which lacks the newer fields if it was stored before them."""
        cells = [*map(prediction.get, self.fields)]
        if error := prediction.get("error"):
            cells[self.fields.index("error")] = error["detail"]
        if "truncated" not in prediction:
            cells[self.fields.index("truncated")] = False
        if self.probabilities_of:
            cells += map((prediction.get("probabilities") or {}).get, self.probabilities_of)
        return cells


def fields_after_error(*, multi_label: bool, flagging: bool, student: bool = False) -> list[str]:
    """They follow `error`, because programs read the columns up to there by their places."""
    return [
        *["labels"] * multi_label,
        *["flagged"] * flagging,
        "truncated",
        *["answered_by"] * student,
    ]
