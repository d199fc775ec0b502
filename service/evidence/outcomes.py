"""How a version answered some labelled rows. It has no text, and is small enough to keep."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from pydantic import BaseModel

from calibrators.evidence import Evidence, seen_by_parent
from linc.inference.arrays import Flags, Floats, Integers
from linc.inference.guesses import entropy
from linc.inference.parents import Parents
from service.data.naming import Naming
from service.reading.arrays import Array

# Besides a row's true and given labels. The others share what is left, evenly.
LIKELIEST_KEPT = 6

# What is known of each row besides its outcome.
ROW_FACTS = np.dtype(
    [
        ("number", "<i4"),  # in the record; 0 for a row of a test
        ("fingerprint", "<i8"),  # 0 where it is not known
        ("arrived", "<i4"),
        ("forfeited", "?"),  # it counts as wrong for want of a label, or of a fair answer
        ("edited", "?"),  # it has been corrected, undone or erased, so the fit did without it
        ("newcomer", "?"),  # of a population that has not taken over
    ]
)


def row_facts(count: int, **columns: Any) -> np.ndarray:
    facts = np.zeros(count, dtype=ROW_FACTS)
    for name, values in columns.items():
        facts[name] = values
    return facts


class RawOutcomes(BaseModel):
    """What the model said before calibration, for the report's charts."""

    confidence: Array
    correct: Array
    entropy: Array

    @classmethod
    def of(cls, raw: Evidence) -> Self:
        return cls(
            confidence=raw.confidence.astype(np.float16),
            correct=raw.correct,
            entropy=entropy(raw.probabilities).astype(np.float16),
        )


@dataclass(frozen=True)
class Outcomes:
    labels: list[str]
    categories: Sequence[str]  # of those labels
    multi_label: bool
    evidence: Evidence
    facts: np.ndarray  # of ROW_FACTS
    # With a student, `evidence` is of the two together, and this is of each alone.
    alone: Mapping[str, Evidence] = field(default_factory=dict)
    drifted_alone: Sequence[str] = ()  # in a test, those of them that did worse than estimated
    raw: RawOutcomes | None = None
    looks: Sequence[int] = ()  # how many of its first rows each earlier look had

    @property
    def fingerprints(self) -> list[int]:
        return list(self.facts["fingerprint"].tolist())

    @property
    def unforfeited(self) -> Evidence:
        return self.evidence[~self.facts["forfeited"]]

    def answering(self, answer_with: str) -> "Outcomes":
        return replace(self, evidence=self.alone.get(answer_with, self.evidence))

    def by_parent(self, parents: Parents) -> "Outcomes":
        evidence = seen_by_parent(self.evidence, parents)
        return Outcomes(parents.names, parents.names, False, evidence, self.facts, looks=self.looks)

    def under(self, labels: Sequence[str], naming: Naming) -> Evidence:
        """The evidence in the columns of another version. A label that it lacks has no column."""
        names = [naming.name_of(category) for category in self.categories]
        moves = np.array(names)[:, None] == np.array(labels)
        evidence = self.evidence
        truth, chosen = evidence.truth @ moves, evidence.chosen @ moves
        # Without their columns, a wrong answer and the truth might come out alike.
        lost = ~evidence.correct & ~truth.any(axis=1) & ~chosen.any(axis=1)
        chosen[lost, 0] = True
        probabilities = np.minimum(evidence.probabilities @ moves, 1)
        return replace(evidence, truth=truth, chosen=chosen, probabilities=probabilities)

    def dump(self, *, whole: bool = False) -> str:
        """With `whole`, every probability is kept. A parent's promise needs their exact sums."""
        likeliest = len(self.labels) if whole else LIKELIEST_KEPT
        packed = {
            "evidence": _StoredEvidence.of(self.evidence, likeliest),
            "alone": {
                name: _StoredEvidence.of(each, likeliest) for name, each in self.alone.items()
            },
            "facts": {name: self.facts[name] for name in ROW_FACTS.names or ()},
        }
        return _StoredOutcomes(**vars(self) | packed).model_dump_json()

    @classmethod
    def load(cls, document: str) -> Self:
        stored = _StoredOutcomes.model_validate_json(document)
        evidence = stored.evidence.unpacked(stored.multi_label)
        unpacked: dict[str, Any] = {
            "evidence": evidence,
            "alone": {
                name: each.unpacked(stored.multi_label) for name, each in stored.alone.items()
            },
            "facts": row_facts(len(evidence), **stored.facts),
        }
        return cls(**dict(stored) | unpacked)


def places_of(keys: Integers) -> dict[int, int]:
    """By row number or fingerprint, the first place that has it. Zero is no key."""
    unique, first = np.unique(keys, return_index=True)
    return {key: place for key, place in zip(unique.tolist(), first.tolist(), strict=True) if key}


class _StoredEvidence(BaseModel):
    truth: Array
    chosen: Array
    log_probabilities: Array  # NaN where left out
    log_confidence: Array
    familiar: Array
    texts: Array
    weights: Array
    carried: Array

    @classmethod
    def of(cls, evidence: Evidence, likeliest_kept: int) -> Self:
        kept: Flags = evidence.truth | evidence.chosen
        likeliest = np.argsort(-evidence.probabilities, axis=1)[:, :likeliest_kept]
        np.put_along_axis(kept, likeliest, True, axis=1)
        return cls(
            log_probabilities=_logs(np.where(kept, evidence.probabilities, np.nan), np.float16),
            log_confidence=_logs(evidence.confidence, np.float32),
            **{name: getattr(evidence, name) for name in _COPIED},
        )

    def unpacked(self, multi_label: bool) -> Evidence:
        known = np.exp(self.log_probabilities.astype(float))
        return Evidence(
            probabilities=np.nan_to_num(known) if multi_label else _filled_in(known),
            confidence=np.exp(self.log_confidence.astype(float)),
            **{name: getattr(self, name) for name in _COPIED},
        )


_COPIED = ("truth", "chosen", "familiar", "texts", "weights", "carried")


class _StoredOutcomes(BaseModel):
    labels: list[str]
    categories: list[str]
    multi_label: bool
    evidence: _StoredEvidence
    facts: dict[str, Array]
    alone: dict[str, _StoredEvidence]
    drifted_alone: list[str]
    raw: RawOutcomes | None
    looks: list[int]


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
