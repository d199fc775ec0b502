"""A classifier's predictions for some rows, before anything is decided."""

from dataclasses import dataclass

import numpy as np

from linc.inference.arrays import Flags, Floats, Integers, one_hot


@dataclass(frozen=True)
class Guesses:
    """A classifier's predictions for some rows."""

    probabilities: Floats  # (rows, labels)
    confidence: Floats  # (rows,): the chance that `chosen` is exactly right
    chosen: Flags  # (rows, labels)

    @classmethod
    def blank(cls, rows: int, labels: int) -> "Guesses":
        return cls(np.zeros((rows, labels)), np.zeros(rows), np.zeros((rows, labels), dtype=bool))

    @classmethod
    def from_probabilities(
        cls, probabilities: Floats, whole_set: tuple[float, ...] | None
    ) -> "Guesses":
        """Choose each row's likeliest label; or with `whole_set`, every label that reaches 0.5."""
        if whole_set is None:
            chosen = one_hot(probabilities.argmax(axis=1), probabilities.shape[1])
            return cls(probabilities, probabilities.max(axis=1), chosen)
        slope, offset = whole_set
        confidence = sigmoid(slope * whole_set_log_odds(probabilities) + offset)
        return cls(probabilities, confidence, probabilities >= 0.5)

    def __getitem__(self, rows: Integers | Flags) -> "Guesses":
        return Guesses(self.probabilities[rows], self.confidence[rows], self.chosen[rows])

    def put(self, rows: Integers | Flags, found: "Guesses") -> None:
        """Overwrite `rows` with `found`, in place."""
        self.probabilities[rows] = found.probabilities
        self.confidence[rows] = found.confidence
        self.chosen[rows] = found.chosen

    def with_other_label(self, is_far: Flags, column: int) -> "Guesses":
        """Make `column` the likeliest label of the far rows, by the least that will do."""
        probabilities = self.probabilities.copy()
        probabilities[is_far] *= 0.49
        probabilities[is_far, column] += 0.51
        return Guesses.from_probabilities(probabilities, None)


def whole_set_log_odds(probabilities: Floats) -> Floats:
    """Return each row's log-odds that all its labels are right, if labels were independent."""
    chance = np.maximum(probabilities, 1 - probabilities).prod(axis=1)
    chance = np.clip(chance, 1e-9, 1 - 1e-9)
    return np.asarray(np.log(chance / (1 - chance)))


def sigmoid(logits: Floats) -> Floats:
    return np.asarray(np.exp(-np.logaddexp(0, -logits)))


def softmax(logits: Floats) -> Floats:
    """(rows, labels) -> (rows, labels)."""
    powers = np.exp(logits - logits.max(axis=1, keepdims=True))
    powers /= powers.sum(axis=1, keepdims=True)
    return np.asarray(powers)


def entropy(probabilities: Floats, *, multi_label: bool = False) -> Floats:
    """Each row's entropy, in bits. With several labels a row, the sum of each label's own."""
    bits = _bits(probabilities)
    if multi_label:
        bits += _bits(1 - probabilities)
    return np.asarray(bits.sum(axis=-1))


def _bits(chances: Floats) -> Floats:
    return np.asarray(0.0 - chances * np.log2(np.where(chances > 0, chances, 1)))
