"""Evidence as it is stored: small enough to keep for every version and every evaluation."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from pydantic import BaseModel

from calibrators.arrays import Flags, Floats
from calibrators.evidence import Evidence
from calibrators.metrics import entropy
from service.reading.arrays import Array

# Besides a row's true and given labels. The others share what is left, evenly.
LIKELIEST_KEPT = 6


class RawOutcomes(BaseModel):
    """What the model said before calibration, for the report's charts."""

    confidence: Array
    correct: Array
    entropy: Array

    @classmethod
    def of(cls, raw: Evidence) -> "RawOutcomes":
        spread = entropy(raw.probabilities).astype(np.float16)
        return cls(
            confidence=raw.confidence.astype(np.float16), correct=raw.correct, entropy=spread
        )


class _Stored(BaseModel):
    labels: list[str]
    multi_label: bool
    truth: Array
    chosen: Array
    log_probabilities: Array  # NaN where left out
    log_confidence: Array
    familiar: Array
    texts: Array
    weights: Array
    carried: Array
    raw: RawOutcomes | None
    looks: list[int] = []
    ways: dict[str, str] = {}
    fallen_ways: list[str] = []


@dataclass(frozen=True)
class Outcomes:
    labels: list[str]
    multi_label: bool
    evidence: Evidence
    raw: RawOutcomes | None = None
    knows_texts: bool = True  # else a later evaluation may repeat its rows unnoticed
    looks: list[int] = field(default_factory=list)  # its size at earlier fits of a growing pool
    # With a student these outcomes are of the two together, and `ways` has those of each alone.
    ways: Mapping[str, "Outcomes"] = field(default_factory=dict)
    fallen_ways: list[str] = field(default_factory=list)  # in an evaluation, below their estimates

    def way(self, answer_with: str) -> "Outcomes":
        return self.ways.get(answer_with, self)

    def dump(self) -> str:
        evidence = self.evidence
        likeliest = np.argsort(-evidence.probabilities, axis=1)[:, :LIKELIEST_KEPT]
        kept = evidence.truth | evidence.chosen
        np.put_along_axis(kept, likeliest, True, axis=1)
        copied = ("truth", "chosen", "familiar", "texts", "weights", "carried")
        return _Stored(
            labels=self.labels,
            multi_label=self.multi_label,
            log_probabilities=_logs(np.where(kept, evidence.probabilities, np.nan), np.float16),
            log_confidence=_logs(evidence.confidence, np.float32),
            raw=self.raw,
            looks=self.looks,
            ways={name: each.dump() for name, each in self.ways.items()},
            fallen_ways=self.fallen_ways,
            **{name: getattr(evidence, name) for name in copied},
        ).model_dump_json()

    @classmethod
    def load(cls, document: str) -> "Outcomes":
        values = json.loads(document)
        if "targets" in values:
            return _from_format_1(values)
        stored = _Stored(**values)
        known = np.exp(stored.log_probabilities.astype(float))
        evidence = Evidence(
            stored.truth,
            stored.chosen,
            np.nan_to_num(known) if stored.multi_label else _filled_in(known),
            np.exp(stored.log_confidence.astype(float)),
            stored.familiar,
            stored.texts,
            stored.weights,
            stored.carried,
        )
        ways = {name: cls.load(each) for name, each in stored.ways.items()}
        return cls(
            stored.labels,
            stored.multi_label,
            evidence,
            stored.raw,
            looks=stored.looks,
            ways=ways,
            fallen_ways=stored.fallen_ways,
        )

    def under(self, labels: Sequence[str], renames: Mapping[str, str]) -> Evidence:
        """The evidence in the columns of a later version. A label that is gone has none."""
        moves = np.array([renames.get(name, name) for name in self.labels])[:, None] == labels
        evidence = self.evidence
        truth, chosen = evidence.truth @ moves, evidence.chosen @ moves
        # Without their columns, a wrong answer and the truth might come out alike.
        lost = ~evidence.correct & ~truth.any(axis=1) & ~chosen.any(axis=1)
        chosen[lost, 0] = True
        probabilities = np.minimum(evidence.probabilities @ moves, 1)
        return replace(evidence, truth=truth, chosen=chosen, probabilities=probabilities)


def _logs(values: Floats, kind: type[np.floating[Any]]) -> Floats:
    """Rounded down, so that a row still reaches a threshold that was drawn from it."""
    with np.errstate(divide="ignore", over="ignore"):
        exact = np.log(values)
        near = exact.astype(kind)
        return np.where(near > exact, np.nextafter(near, kind(-np.inf)), near)


def _filled_in(known: Floats) -> Floats:
    unknown = np.isnan(known)
    left = np.maximum(1 - np.nansum(known, axis=1), 0) / np.maximum(unknown.sum(axis=1), 1)
    return np.where(unknown, left[:, None], known)


class _Answers1(BaseModel):
    predicted: Array
    confidence: Array
    probability_of_truth: Array
    entropy: Array


class _Stored1(BaseModel):
    labels: list[str]
    targets: Array
    calibrated: _Answers1
    raw: _Answers1 | None
    familiar: Array
    distinct: Array


def _from_format_1(values: dict[str, Any]) -> Outcomes:
    stored = _Stored1(**values)
    answers, count = stored.calibrated, len(stored.targets)

    def one_hot(labels: np.ndarray) -> Flags:
        return np.asarray(labels[:, None] == np.arange(len(stored.labels)))

    truth, chosen = one_hot(stored.targets), one_hot(answers.predicted)
    known = np.full(truth.shape, np.nan)
    known[chosen], known[truth] = answers.confidence, answers.probability_of_truth
    evidence = Evidence(
        truth,
        chosen,
        _filled_in(known),
        answers.confidence,
        stored.familiar,
        np.cumsum(stored.distinct),
        np.ones(count),
        np.zeros(count, dtype=bool),
    )
    raw = None
    if before := stored.raw:
        correct = before.predicted == stored.targets
        raw = RawOutcomes(confidence=before.confidence, correct=correct, entropy=before.entropy)
    return Outcomes(stored.labels, False, evidence, raw, knows_texts=False)
