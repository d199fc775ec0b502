"""Switches off one part of the rule in `service/data/sample.py`, to show that a check notices."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any
from unittest.mock import patch

from service.data.draws import drawn_numbers
from service.data.record import Label, Snapshot
from service.data.sample import persons_labels


def _latest_labels(snapshot: Snapshot, first: Iterable[Label]) -> dict[int, Label]:
    rows = {label.row for label in first}
    return {label.row: label for label in persons_labels(snapshot) if label.row in rows}


def _unanswered_rows(snapshot: Snapshot, pool: int) -> set[int]:
    return set(drawn_numbers(snapshot, pool)) - {label.row for label in persons_labels(snapshot)}


# For each part, what stands in for the code that keeps it.
PARTS: dict[str, dict[str, Any]] = {
    "chance comes first": {"service.data.sample.scored_labels": _latest_labels},
    "people are the truth": {
        "service.data.record.Label.is_persons_label": property(lambda x: x.action == "label"),
    },
    "a served row never drops out": {"service.data.draws.excused_rows": _unanswered_rows},
    "one population is scored": {
        "service.data.sample.takes_over": lambda *_: False,
        "service.fitting.assembly.newcomer_refutes": lambda *_: False,
    },
    "fresh rows can refute": {
        "service.evidence.promising.refutes": lambda *_: False,
        "service.evidence.choice._is_relative": lambda *_: False,
    },
    "every look is counted": {
        "service.data.looks.earlier_looks": lambda *_: [],
        "service.fitting.assembly.earlier_looks": lambda *_: [],
    },
}


@contextmanager
def switched_off(part: str) -> Iterator[None]:
    with ExitStack() as stack:
        for name, stand_in in PARTS[part].items():
            stack.enter_context(patch(name, stand_in))
        yield
