"""Predictions as columns, for the command line's files and for a batch's CSV."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from service.files.blocks import Block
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

    def cells(self, block: Block) -> Iterator[tuple[Any, ...]]:
        columns = {name: block[name] for name in self.fields}
        if "error" in columns:
            columns["error"] = [error and error["detail"] for error in columns["error"]]
        chances = (
            [each and each.get(label) for each in block["probabilities"]]
            for label in self.probabilities_of
        )
        return zip(*columns.values(), *chances, strict=True)

    def beside(self, records: Sequence[Record], block: Block) -> Iterator[list[Any]]:
        pairs = zip(records, self.cells(block), strict=True)
        return ([*record.cells, *ours] for record, ours in pairs)


def word_errors_for_file(records: Sequence[Record], block: Block) -> None:
    for record, error in zip(records, block.fields.get("error", ()), strict=False):
        if error and record.problem:
            error.update(code="unreadable_row", detail=record.problem)
        elif error and error["code"] == "missing_field":
            error["detail"] = f"There is no text in {record.place}."


def fields_after_error(*, multi_label: bool, flagging: bool, student: bool = False) -> list[str]:
    """They follow `error`, because programs read the columns up to there by their places."""
    return [
        *["labels"] * multi_label,
        *["flagged"] * flagging,
        "truncated",
        *["answered_by"] * student,
    ]
