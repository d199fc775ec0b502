"""Predictions as columns, for the command line's files and for a batch's CSV."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from service.files.blocks import Block


@dataclass(frozen=True)
class PredictionColumns:
    fields: Sequence[str]
    probabilities_of: Sequence[str] = ()  # labels

    @property
    def titles(self) -> list[str]:
        return [*self.fields, *(f"probability_{label}" for label in self.probabilities_of)]

    def cells(self, block: Block) -> Iterator[tuple[Any, ...]]:
        columns = {name: block[name] for name in self.fields}
        if "error" in columns:
            columns["error"] = [error and error["detail"] for error in columns["error"]]
        chances = (
            [each and each.get(label) for each in block["probabilities"]]
            for label in self.probabilities_of
        )
        return zip(*columns.values(), *chances, strict=True)
