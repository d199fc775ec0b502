"""Predictions as a list for each field, which is far quicker than an object for each row."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import Any, Self

from pydantic_core import from_json, to_json

from linc.schemas.prediction import Prediction

# A plain dictionary in the shape of `Prediction`, which spares validating every number.
Answer = dict[str, Any]
EMPTY_PREDICTION: Answer = Prediction().model_dump()
COUNT = re.compile(r'\{"count":(\d+)')


@dataclass(frozen=True)
class Block:
    """Consecutive predictions. A field that is left out has its default in every row."""

    count: int
    fields: dict[str, list[Any]] = field(default_factory=dict)

    @classmethod
    def of(cls, rows: Sequence[Mapping[str, Any]]) -> Self:
        defaults = {name: EMPTY_PREDICTION.get(name) for name in chain.from_iterable(rows)}
        fields = {name: [row.get(name, x) for row in rows] for name, x in defaults.items()}
        return cls(len(rows), fields)

    @classmethod
    def load(cls, text: str) -> Self:
        return cls(**from_json(text))

    def dump(self) -> str:
        return to_json({"count": self.count, "fields": self.fields}).decode()

    def __getitem__(self, name: str) -> list[Any]:
        return self.fields.get(name) or [EMPTY_PREDICTION.get(name)] * self.count

    def part(self, start: int, end: int) -> Self:
        fields = {name: values[start:end] for name, values in self.fields.items()}
        return type(self)(min(end, self.count) - start, fields)

    def put(self, name: str, places: Iterable[int], values: Iterable[Any]) -> None:
        column = self.fields[name] = self[name]
        for place, value in zip(places, values, strict=False):
            column[place] = value

    def rows(self, first_index: int | None = None) -> list[Answer]:
        if first_index is None:
            rows = [EMPTY_PREDICTION.copy() for _ in range(self.count)]
        else:
            rows = [{"index": first_index + i} | EMPTY_PREDICTION for i in range(self.count)]
        for name, values in self.fields.items():
            for row, value in zip(rows, values, strict=True):
                row[name] = value
        return rows


def rest_of_dump(text: str, skipped: int) -> tuple[int, str]:
    """How many rows follow the `skipped`, and their dump. A whole block is not even parsed."""
    counted = COUNT.match(text)
    assert counted
    count = max(int(counted[1]) - skipped, 0)
    if count and skipped:
        fields = {name: values[skipped:] for name, values in Block.load(text).fields.items()}
        text = Block(count, fields).dump()
    return count, text
