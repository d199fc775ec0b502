"""Labels seen as their parents. A parent's probability is the sum of its labels'."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from calibrators.arrays import Flags
from calibrators.classifier import Guesses
from calibrators.evidence import Evidence, carried_over


@dataclass(frozen=True)
class Parents:
    names: list[str]  # sorted
    members: Flags  # (labels, parents)

    @classmethod
    def of(cls, labels: Sequence[str], parent_of: Mapping[str, str]) -> Self:
        """A label that `parent_of` leaves out is its own parent."""
        parents = [parent_of.get(label, label) for label in labels]
        names = sorted(set(parents))
        return cls(names, np.array(parents)[:, None] == np.array(names))

    def guesses(self, of_labels: Guesses) -> Guesses:
        """The likeliest parent, which need not be that of the likeliest label."""
        probabilities = np.minimum(of_labels.probabilities @ self.members, 1)
        return Guesses.from_probabilities(probabilities, None)

    def evidence(self, of_labels: Evidence) -> Evidence:
        """The same rows, right wherever the parent is."""
        guesses = self.guesses(of_labels.guesses)
        evidence = replace(
            of_labels,
            truth=of_labels.truth @ self.members,
            chosen=guesses.chosen,
            probabilities=guesses.probabilities,
            confidence=guesses.confidence,
        )
        carried = evidence.carried
        if not carried.any():
            return evidence
        # An earlier version's answer keeps the rank that its label's confidence was given.
        ranked = carried_over(
            of_labels[carried], of_labels.confidence[~carried], guesses.confidence[~carried]
        )
        confidence = guesses.confidence.copy()
        confidence[carried] = np.maximum(ranked.confidence, confidence[carried])
        return replace(evidence, confidence=confidence)
