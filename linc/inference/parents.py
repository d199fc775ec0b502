"""Labels seen as their parents. A parent's probability is the sum of its labels'."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from linc.inference.arrays import Flags
from linc.inference.guesses import Guesses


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
