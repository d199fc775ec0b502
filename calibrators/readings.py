"""Readings -> features. The same code runs when fitting and when predicting."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
from scipy.special import log_softmax

from linc.inference.arrays import Flags, Floats, Integers

FeatureKind = Literal[
    "label_probability", "label_log_probability", "probe", "embedding", "ngram", "field"
]


@dataclass(frozen=True)
class Readings:
    """What was read for some rows. A block that was not read has no columns."""

    labels: Floats  # (rows, labels): log-probability of each whole label
    probes: Floats  # (rows, probes): log-probability of each probe token
    embedding: Floats  # (rows, dimensions)
    ngrams: Floats = field(default_factory=lambda: np.empty((0, 0)))  # (rows, columns)
    # (rows, columns): from the row's other fields, which the model does not see
    fields: Floats = field(default_factory=lambda: np.empty((0, 0)))

    def __post_init__(self) -> None:
        if not self.has_ngrams:
            object.__setattr__(self, "ngrams", np.empty((len(self), 0), dtype=np.float32))
        if not self.has_fields:
            object.__setattr__(self, "fields", np.empty((len(self), 0)))

    def __len__(self) -> int:
        return len(self.probes)

    def __getitem__(self, rows: Integers | Flags | slice) -> "Readings":
        return Readings(
            self.labels[rows],
            self.probes[rows],
            self.embedding[rows],
            self.ngrams[rows],
            self.fields[rows],
        )

    @property
    def has_labels(self) -> bool:
        return bool(self.labels.shape[1])

    @property
    def has_embedding(self) -> bool:
        return bool(self.embedding.shape[1])

    @property
    def has_ngrams(self) -> bool:
        return bool(self.ngrams.shape[1])

    @property
    def has_fields(self) -> bool:
        return bool(self.fields.shape[1])

    def features(self, *kinds: FeatureKind) -> Floats:
        """Return the blocks `kinds` side by side, (rows, features).

        Probes are centred and labels normalised, so a constant added to a row's log-probabilities
        changes nothing.
        """
        blocks = [self._block(kind) for kind in kinds]
        return blocks[0] if len(blocks) == 1 else np.hstack(blocks)

    def _block(self, kind: FeatureKind) -> Floats:
        if kind == "embedding":
            return self.embedding
        if kind == "ngram":
            return self.ngrams
        if kind == "field":
            return self.fields
        if kind == "probe":
            return np.asarray(self.probes - self.probes.mean(axis=1, keepdims=True))
        normalised = np.asarray(log_softmax(self.labels, axis=1))
        return np.exp(normalised) if kind == "label_probability" else normalised


def concatenate(parts: Sequence[Readings]) -> Readings:
    return Readings(
        np.vstack([part.labels for part in parts]),
        np.vstack([part.probes for part in parts]),
        np.vstack([part.embedding for part in parts]),
        np.vstack([part.ngrams for part in parts]),
        np.vstack([part.fields for part in parts]),
    )
