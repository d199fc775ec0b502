"""Predictions as columns, for the command line's files and for a batch's CSV."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from service.files.table import Record
from service.files.writing import free_name


@dataclass(frozen=True)
class PredictionColumns:
    fields: Sequence[str]
    probabilities_of: Sequence[str] = ()  # labels

    @property
    def titles(self) -> list[str]:
        return [*self.fields, *(f"probability_{label}" for label in self.probabilities_of)]

    def titles_after(self, header: Sequence[str]) -> list[str]:
        """The input's columns, then ours under names that it does not use."""
        taken = [*header, *(title.strip().casefold() for title in header)]
        return [*header, *(free_name(title, taken, "predicted_{}") for title in self.titles)]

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


def error_in_file(record: Record, error: Mapping[str, str]) -> Mapping[str, str]:
    """A row's error, in terms of the file that it came from."""
    if record.problem:
        return {"code": "unreadable_row", "detail": record.problem}
    if error["code"] == "missing_field":
        return {**error, "detail": f"There is no text in {record.place}."}
    return error


def fields_after_error(*, multi_label: bool, flagging: bool, student: bool = False) -> list[str]:
    """They follow `error`, because programs read the columns up to there by their places."""
    return [
        *["labels"] * multi_label,
        *["flagged"] * flagging,
        "truncated",
        *["answered_by"] * student,
    ]
