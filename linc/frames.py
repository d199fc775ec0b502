"""Predictions as a pandas or polars frame. Each library is imported only when it is asked for."""

import json
from typing import TYPE_CHECKING, Any

from linc.columns import Kind, ResultColumns

if TYPE_CHECKING:
    import pandas
    import polars

Column = tuple[Kind, list[Any]]

PANDAS_TYPES = {"text": "string", "number": "float64", "integer": "Int64", "boolean": "boolean"}


def _columns(answer: dict[str, Any], probabilities: bool) -> dict[str, Column]:
    """Return the labelled file's columns, after `id` where the rows have one."""
    rows = answer["predictions"]

    def field(name: str) -> list[Any]:
        return [row[name] for row in rows]

    def is_given(name: str) -> bool:
        return any(value is not None for value in field(name))

    labels = sorted({label for row in rows for label in row["probabilities"] or ()})
    wanted = ResultColumns(
        multi_label=is_given("labels"),
        precision=answer["guarantee"] is not None,
        recall=answer["recall_guarantee"] is not None,
        coverage=is_given("prediction_set"),
        student="student" in field("answered_by"),
        parents=is_given("parent"),
        neighbours=is_given("neighbours"),
        probabilities_of=labels if probabilities else (),
    )
    columns: dict[str, Column] = {}
    ids = field("id")
    if any(isinstance(each, str) for each in ids):
        columns["id"] = "text", [None if each is None else str(each) for each in ids]
    elif is_given("id"):
        columns["id"] = "integer", ids
    for title, kind, values in zip(wanted.titles, wanted.kinds, wanted.values(field), strict=True):
        if kind == "json":
            kind, values = "text", [None if x is None else json.dumps(x) for x in values]
        columns[title] = kind, values
    return columns


def pandas_frame(answer: dict[str, Any], probabilities: bool) -> "pandas.DataFrame":
    import pandas

    return pandas.DataFrame(
        {
            title: pandas.Series(values, dtype=PANDAS_TYPES.get(kind, "object"))
            for title, (kind, values) in _columns(answer, probabilities).items()
        }
    )


def polars_frame(answer: dict[str, Any], probabilities: bool) -> "polars.DataFrame":
    import polars

    types = {
        "text": polars.String(),
        "number": polars.Float64(),
        "integer": polars.Int64(),
        "boolean": polars.Boolean(),
        "list": polars.List(polars.String),
    }
    return polars.DataFrame(
        [
            polars.Series(title, values, dtype=types[kind])
            for title, (kind, values) in _columns(answer, probabilities).items()
        ]
    )
