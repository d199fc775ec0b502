"""What a method is: a function from `FitData` to a `Fit`."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np

from calibrators.classifier import Classifier
from calibrators.readings import Readings
from linc.inference.arrays import Flags, Floats, Integers, Targets


@dataclass(frozen=True)
class FitData:
    """The labelled rows that a method learns from."""

    rows: Readings
    targets: Targets
    groups: Integers  # (rows,): equal for rows with the same text
    first_probe: Integers  # (labels,): the probe that is each label's first token, or -1
    content_free: Readings | None = None  # readings of inputs that say nothing
    names: Readings | None = None  # readings of each label's own words given as the input
    background: Readings | None = None  # readings of off-topic texts
    seed: int = 0
    # (rows,): true for a random sample, false for rows that somebody chose. None: all are sampled.
    sampled: Flags | None = None
    # (votes, labels): the columns of `rows.fields` in which another model speaks for each label
    votes: Integers = field(default_factory=lambda: np.empty((0, 0), dtype=int))

    @property
    def multi_label(self) -> bool:
        return self.targets.ndim == 2

    @property
    def label_count(self) -> int:
        return len(self.first_probe)

    @property
    def typical(self) -> Flags:
        """The rows that stand for those to come: the sampled ones, or all if there are none."""
        if self.sampled is None or not self.sampled.any():
            return np.ones(len(self.targets), dtype=bool)
        return self.sampled

    def take(self, rows: Integers | Flags) -> "FitData":
        return replace(
            self,
            rows=self.rows[rows],
            targets=self.targets[rows],
            groups=self.groups[rows],
            sampled=None if self.sampled is None else self.sampled[rows],
        )


@dataclass(frozen=True)
class Fit:
    """A fitted classifier, with what is needed to compare it with others."""

    method: str
    classifier: Classifier
    # (rows, labels): log-probabilities of rows that A and b did not learn from. They took part in
    # tuning, so they serve for choosing among methods and are never reported as metrics.
    tuning_scores: Floats
    options: dict[str, float | int | str] = field(default_factory=dict)
    # Gives the fits that `auto` passed over. One that could not have won is made only when asked.
    rivals: Callable[[], list["Fit"]] = list

    def predict(self, rows: Readings) -> Floats:
        """Return log-probabilities, (rows, labels)."""
        return self.classifier.log_probabilities(rows.features(*self.classifier.kinds))


Method = Callable[[FitData], Fit]


@dataclass(frozen=True)
class MethodSpec:
    """What a method needs and reads, so that nothing else has to know it by name."""

    fit: Callable[..., Fit]  # takes `FitData`, and its options by name
    needs: Literal["nothing", "rows", "labels"]
    reads_widely: bool = False  # probes, embedding, n-grams and feature fields
    # The further prompts a row that it will pay for to read whole labels. None: any number.
    continuations: int | None = None
    reads_content_free: Callable[[Mapping[str, Any]], bool] = lambda options: False
    takes_options: bool = False
    takes_several_labels: bool = False
    without_labels: str | None = None  # the method to use in its place when there are no examples
    too_costly: Callable[[int, int, Mapping[str, Any]], bool] = lambda rows, labels, options: False
