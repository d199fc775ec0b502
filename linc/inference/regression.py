"""A stage's weights: from what it reads of a row to its scores."""

from dataclasses import dataclass, field

import numpy as np

from linc.inference.arrays import Floats, Integers, in_blocks
from linc.inference.features import Features, embedding_kernel

# Two columns of outputs follow the labels'. Both fade to zero far from all rows.
FURTHER_OUTPUTS = 2
FAMILIARITY = -2  # taught 1 on the rows that the teacher finds familiar
LIKENESS = -1  # taught 1 on every row


def _nothing() -> Floats:
    return np.empty((0, 0), np.float32)


@dataclass(frozen=True)
class Regression:
    """A fitted regression: primal weights for the n-grams, and dual ones for the embedding.

    It is too sure of the rows that it learned from. Where those are a whole pile, no promise would
    hold on that pile. So it recognises them, and gives them the scores of a fit without them.
    """

    ngram_weights: Floats  # (COLUMNS, outputs)
    offsets: Floats  # (outputs,)
    landmarks: Floats = field(default_factory=_nothing)  # (rows, dimensions)
    landmark_weights: Floats = field(default_factory=_nothing)  # (rows, outputs)
    learned_keys: Integers = field(default_factory=lambda: np.empty(0, np.uint64))  # sorted
    held_out_scores: Floats = field(default_factory=_nothing)  # (learned rows, labels)

    def scores(self, rows: Features) -> Floats:
        """Predict (rows, outputs): a score for each label, then the further outputs."""
        scores = rows.ngrams @ self.ngram_weights + self.offsets
        if self.landmarks.size:
            for block in in_blocks(np.arange(len(rows))):
                kernel = embedding_kernel(rows.embedding[block], self.landmarks)
                scores[block] += kernel @ self.landmark_weights
        if len(self.learned_keys):
            keys = rows.ngrams.keys()
            places = np.searchsorted(self.learned_keys, keys) % len(self.learned_keys)
            is_learned = self.learned_keys[places] == keys
            scores[is_learned, :-FURTHER_OUTPUTS] = self.held_out_scores[places[is_learned]]
        return np.asarray(scores)
