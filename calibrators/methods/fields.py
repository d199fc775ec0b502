"""Sources for `wide` from a row's other fields, such as another model's label and confidence."""

import numpy as np

from calibrators.methods.sources import Source
from linc.inference.arrays import Floats, Integers, one_hot

# In rows: a value that this many rows have is trusted halfway.
RIDGE_PENALTY = 10.0


def field_sources(
    features: Floats, votes: Integers, targets: Integers, label_count: int
) -> list[Source]:
    """Make a source of each vote, and one more that learns what the fields' values say.

    `features` is (rows, columns), and all zero for a row that lacks the fields. Each row of
    `votes`, (votes, labels), has the column that speaks for each label. A vote needs no examples of
    a label, and the regression finds a model's habitual confusions.
    """
    sources = []
    for columns in votes:
        weights = one_hot(columns, features.shape[1]).astype(np.float64)
        weights -= weights.mean(axis=0)
        weights /= np.sqrt(label_count - 1) / label_count  # the spread of a whole vote
        sources.append(Source.linear(weights, np.zeros(label_count), features))
    return [*sources, _regression(features, targets, label_count)]


def _regression(features: Floats, targets: Integers, label_count: int) -> Source:
    """Ridge regression with no intercept, so that a row without the fields scores zero."""
    truth = one_hot(targets, label_count).astype(np.float64)
    truth -= truth.mean(axis=0)
    gram = features.T @ features + RIDGE_PENALTY * np.eye(features.shape[1])
    solved = np.linalg.solve(gram, features.T)
    weights = (solved @ truth).T
    leverage = np.einsum("ij,ji->i", features, solved)[:, None]
    left_out = (features @ weights.T - leverage * truth) / (1 - leverage)
    # Not the scores' own spread, which would blow up those of fields that say nothing.
    spread = np.sqrt(label_count - 1) / label_count
    return Source(weights / spread, np.zeros(label_count), lambda rows: left_out[rows] / spread)
