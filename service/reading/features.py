"""A row's `feature_fields` as numbers. They go to the calibrator, and never into the prompt."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np
from pydantic import BaseModel, Field

from calibrators.readings import Readings
from linc.inference.arrays import Floats, Integers, one_hot
from linc.schemas.common import MAX_NAME_CHARACTERS, Notice, spell
from linc.spellings import plain_spelling
from service.data.naming import Naming
from service.prompts.labels import listed

Values = Mapping[str, Any]  # a row's columns, by name

# A field holds labels, or numbers, if this share of its values do. The others count as missing.
MOSTLY = 0.8
# A rarer value teaches nothing, and might be somebody's name.
FEWEST_ROWS_A_CATEGORY, MOST_CATEGORIES = 3, 50
# A number is read as its rank among the examples', shared between the nearest of these.
LEVELS = {"low": 0.0, "middle": 0.5, "high": 1.0}


class CategoryField(BaseModel):
    name: str
    columns: list[str]  # what each stands for. If it `holds_labels`, the task's, in sorted order
    column_of: dict[str, int]  # by plain spelling
    holds_labels: bool

    def encode(self, rows: Sequence[Values]) -> Floats:
        found = [self.column_of.get(_spelling(row.get(self.name)), -1) for row in rows]
        return one_hot(np.array(found, dtype=int), len(self.columns)).astype(np.float64)


class NumberField(BaseModel):
    name: str
    values: list[float] = Field(min_length=1)  # rising
    ranks: list[float]  # of those values, from 0 to 1

    def encode(self, rows: Sequence[Values]) -> Floats:
        """(rows, levels). A row's add up to one, or are all zero if it has no number."""
        numbers = np.array([_number(row.get(self.name)) for row in rows])
        ranks = np.interp(numbers, self.values, self.ranks)
        shares = [np.interp(ranks, list(LEVELS.values()), unit) for unit in np.eye(len(LEVELS))]
        return np.where(np.isnan(numbers)[:, None], 0.0, np.transpose(shares))


class FieldCoding(BaseModel):
    """Its columns are the categories', the numbers', and then each label at each number's levels.

    The last let a model's label count for more where the model said that it was sure.
    """

    categories: list[CategoryField] = []
    numbers: list[NumberField] = []

    @property
    def label_fields(self) -> list[CategoryField]:
        return [each for each in self.categories if each.holds_labels]

    def column_names(self) -> list[str]:
        names = [f"{x.name}={value}" for x in self.categories for value in x.columns]
        names += [f"{x.name}={level}" for x in self.numbers for level in LEVELS]
        for field, number, level in product(self.label_fields, self.numbers, LEVELS):
            names += [f"{field.name}={label} & {number.name}={level}" for label in field.columns]
        return names

    def encode(self, rows: Sequence[Values]) -> Floats:
        categories = {each.name: each.encode(rows) for each in self.categories}
        numbers = [each.encode(rows) for each in self.numbers]
        blocks = [np.empty((len(rows), 0)), *categories.values(), *numbers]
        for field, levels in product(self.label_fields, numbers):
            blocks += [categories[field.name] * level[:, None] for level in levels.T]
        return np.hstack(blocks)

    def votes(self, label_count: int) -> Integers:
        """(votes, labels): the groups of columns in which each column stands for a label."""
        starts, end = [], 0
        for field in self.categories:
            if field.holds_labels:
                starts.append(end)
            end += len(field.columns)
        end += len(LEVELS) * len(self.numbers)
        starts += range(end, len(self.column_names()), label_count)
        return np.asarray(np.array(starts, dtype=int)[:, None] + np.arange(label_count))

    def added_to(self, read: Readings, rows: Sequence[Values]) -> Readings:
        if not (self.categories or self.numbers):
            return read
        return replace(read, fields=self.encode(rows))


def choose_coding(
    names: Sequence[str], rows: Sequence[Values], labels: Sequence[str], naming: Naming
) -> FieldCoding:
    """From the examples' values alone, and not their labels. A field with none is left out."""
    # The other model may go on using a label's earlier name.
    spellings = {category: naming.name_of(category) for category in naming.names}
    spellings |= {label: label for label in labels}
    label_of = {plain_spelling(x): labels.index(y) for x, y in spellings.items() if y in labels}

    coding = FieldCoding()
    for name in names:
        counts = Counter(filter(None, (_spelling(row.get(name)) for row in rows)))
        numbers = np.array([_number(row.get(name)) for row in rows])
        numbers, enough = numbers[~np.isnan(numbers)], max(MOSTLY * counts.total(), 1)
        common = [x for x, n in counts.most_common(MOST_CATEGORIES) if n >= FEWEST_ROWS_A_CATEGORY]
        if sum(counts[spelling] for spelling in label_of) >= enough:
            coding.categories.append(
                CategoryField(
                    name=name, columns=list(labels), column_of=label_of, holds_labels=True
                )
            )
        elif len(numbers) >= enough:
            coding.numbers.append(_number_field(name, numbers))
        elif common:
            column_of = {value: column for column, value in enumerate(common)}
            coding.categories.append(
                CategoryField(name=name, columns=common, column_of=column_of, holds_labels=False)
            )
    return coding


def _number_field(name: str, numbers: Floats) -> NumberField:
    values = np.unique(np.quantile(numbers, np.linspace(0, 1, 101), method="nearest"))
    below, up_to = (np.searchsorted(np.sort(numbers), values, side) for side in ("left", "right"))
    ranks = (below + up_to) / (2 * len(numbers))
    return NumberField(name=name, values=values.tolist(), ranks=ranks.tolist())


def _spelling(value: Any) -> str:
    """Empty where there is no value that a field could hold."""
    text = spell(value)
    is_usable = isinstance(text, str) and len(text) <= MAX_NAME_CHARACTERS
    return plain_spelling(text) if is_usable else ""


def _number(value: Any) -> float:
    """NaN where there is none. A sheet may show 0.9 as `90%` or as `0,9`."""
    text = _spelling(value).replace(",", ".")
    try:
        number = float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
    except ValueError:
        return math.nan
    return number if math.isfinite(number) else math.nan


def feature_values(value: Any, names: Sequence[str]) -> dict[str, Any]:
    """Those of an input's feature fields that have a value: a short text, a number or a boolean."""
    if not isinstance(value, Mapping):
        return {}
    return {name: value[name] for name in names if _spelling(value.get(name))}


def missing_feature_warnings(rows: Sequence[Values], names: Sequence[str]) -> list[Notice]:
    missing = [name for name in names if rows and not any(name in row for row in rows)]
    if not missing:
        return []
    detail = (
        f"No row has {listed(missing)}, which this version learned to use. Without it the answers "
        "are less accurate, and fewer are accepted."
    )
    return [Notice(code="feature_fields_missing", detail=detail)]
