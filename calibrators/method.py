"""What a method is: a function from `FitData` to a `Fit`."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

from calibrators.affine import Affine, Flags, Floats, Integers
from calibrators.features import Observations


@dataclass(frozen=True)
class FitData:
    rows: Observations
    targets: Integers  # (rows,): each row's label
    groups: Integers  # (rows,): equal for rows with the same text
    first_probe: Integers  # (labels,): the probe that is each label's first token, or -1
    content_free: Observations | None = None  # readings of inputs that say nothing
    names: Observations | None = None  # readings of each label's own words given as the input
    seed: int = 0

    @property
    def label_count(self) -> int:
        return len(self.first_probe)

    def take(self, rows: Integers | Flags) -> "FitData":
        return replace(
            self, rows=self.rows[rows], targets=self.targets[rows], groups=self.groups[rows]
        )


@dataclass(frozen=True)
class Fit:
    method: str
    affine: Affine
    # (rows, labels): log-probabilities of rows that A and b did not learn from. They took part in
    # tuning, so they serve for choosing among methods and are never reported as metrics.
    tuning_scores: Floats
    options: dict[str, float | int | str] = field(default_factory=dict)
    rivals: tuple["Fit", ...] = ()

    def predict(self, rows: Observations) -> Floats:
        return self.affine.log_probabilities(rows.features(*self.affine.kinds))


Method = Callable[[FitData], Fit]
