"""The columns that stand for predictions: in a labelled file, a database's table and a frame."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

Layout = Literal["file", "pool", "results"]
# `json` is a list of objects. The other lists hold texts.
Kind = Literal["text", "number", "integer", "boolean", "list", "json"]

KINDS: dict[str, Kind] = {
    "index": "integer",
    "id": "text",
    "label": "text",
    "labels": "list",
    "labelled_by": "text",
    "confidence": "number",
    "entropy": "number",
    "accepted": "boolean",
    "reason": "text",
    "prediction_set": "list",
    "error": "text",
    "flagged": "boolean",
    "truncated": "boolean",
    "answered_by": "text",
    "neighbours": "json",
    "unfamiliar": "boolean",
    "parent": "text",
    "parent_confidence": "number",
    "parent_accepted": "boolean",
}
PARENT_FIELDS = ("parent", "parent_confidence", "parent_accepted")
# Programs read these by their places, so a new column goes at the end.
ORDERS: dict[Layout, tuple[str, ...]] = {
    "file": (
        *("label", "confidence", "entropy", "accepted", "reason", "prediction_set", "error"),
        *("labels", "flagged", "truncated", "answered_by", "neighbours", "unfamiliar"),
        *PARENT_FIELDS,
    ),
    "pool": (
        *("label", "labelled_by", "confidence", "accepted", "reason", "flagged", "answered_by"),
        *("error", "unfamiliar", *PARENT_FIELDS),
    ),
    "results": (
        *("index", "id", "label", "confidence", "entropy", "accepted", "reason", "prediction_set"),
        *("error", "labels", "flagged", "truncated", "answered_by", "labelled_by", "unfamiliar"),
        *PARENT_FIELDS,
    ),
}
# For a column whose name the user's file has already. A pool's label may be a person's.
PREDICTED_PREFIX, POOL_PREFIX = "predicted_", "linc_"


@dataclass(frozen=True)
class ResultColumns:
    """What was asked of a prediction, from which its columns follow."""

    layout: Layout = "file"
    multi_label: bool = False
    precision: bool = False
    recall: bool = False
    coverage: bool = False
    student: bool = False
    parents: bool = False
    neighbours: bool = False
    probabilities_of: Sequence[str] = ()  # labels
    of_pool: bool = False
    by_people_only: bool = False

    @classmethod
    def of_batch(cls, terms: Mapping[str, Any], layout: Layout, **more: Any) -> "ResultColumns":
        """`terms` are as in a batch's `result`."""
        return cls(
            layout,
            multi_label=bool(terms.get("multi_label")),
            precision=bool(terms.get("guarantee")),
            recall=bool(terms.get("recall_guarantee")),
            student=bool(terms.get("student")),
            parents=bool(terms.get("parents")),
            of_pool=bool(terms.get("pool")),
            **more,
        )

    @property
    def fields(self) -> list[str]:
        """The prediction's fields that get a column."""
        is_fixed = self.layout == "results"
        is_wanted = {
            "labels": self.multi_label,
            "labelled_by": self.of_pool,
            "confidence": not self.by_people_only,
            "error": not self.by_people_only,
            "unfamiliar": not self.by_people_only,
            "accepted": self.precision or is_fixed,
            "reason": self.precision or is_fixed,
            "prediction_set": self.coverage or is_fixed,
            "flagged": self.recall,
            "answered_by": self.student,
            "neighbours": self.neighbours,
            "parent": self.parents,
            "parent_confidence": self.parents,
            "parent_accepted": self.parents and self.precision,
        }
        return [name for name in ORDERS[self.layout] if is_wanted.get(name, True)]

    @property
    def titles(self) -> list[str]:
        return [*self.fields, *(f"probability_{label}" for label in self.probabilities_of)]

    @property
    def kinds(self) -> list[Kind]:
        kinds = [KINDS[name] for name in self.fields]
        if self.layout == "pool" and self.multi_label:  # its `label` holds them all
            kinds[0] = "list"
        kinds.extend("number" for _ in self.probabilities_of)
        return kinds

    def titles_after(self, header: Sequence[str]) -> list[str]:
        """Return our titles, changed where the user's `header` has them already."""
        prefix = POOL_PREFIX if self.layout == "pool" else PREDICTED_PREFIX
        taken, titles = {title.strip().casefold() for title in header}, []
        for title in self.titles:
            while title.casefold() in taken:
                title = prefix + title
            titles.append(title)
        return titles

    def values(self, field: Callable[[str], list[Any]]) -> list[list[Any]]:
        """Return each column's values. `field` gives one field of every prediction."""
        columns = {name: field(name) for name in self.fields}
        if "error" in columns:
            columns["error"] = [error and error["detail"] for error in columns["error"]]
        probabilities = [
            [each and each.get(label) for each in field("probabilities")]
            for label in self.probabilities_of
        ]
        return [*columns.values(), *probabilities]


def without_prefix(title: str) -> str:
    """Return the field that one of our titles stands for."""
    name = title.strip().casefold()
    while name.startswith((PREDICTED_PREFIX, POOL_PREFIX)):
        name = name.partition("_")[2]
    return name
