"""Gives the rows of a request their task's spelling of each label."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from linc.schemas.common import Notice
from service.data.record import Row
from service.prompts.labels import shortened
from service.prompts.spellings import respellings
from service.reading.rows import ROWS_IN_A_MESSAGE


def renamed(row: Row, names: Mapping[str, str]) -> Row:
    if names.keys().isdisjoint(row.labels):
        return row
    return replace(row, labels=tuple(sorted({names.get(label, label) for label in row.labels})))


def spelt_alike(rows: Sequence[Row], known: Collection[str]) -> tuple[list[Row], list[Notice]]:
    changes = respellings((label for row in rows for label in row.labels), known)
    pairs = [f"{old!r} as {new!r}" for old, new in changes.items()]
    detail = (
        "Some labels were spelt in several ways, and count as one: "
        f"{shortened(pairs, ROWS_IN_A_MESSAGE)}."
    )
    remedy = "To keep them apart, declare each in `labels`."
    warnings = [Notice(code="similar_labels", detail=detail, remedy=remedy)] if changes else []
    return [renamed(row, changes) for row in rows], warnings
