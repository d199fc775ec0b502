"""The log-softmax of a fit's inner loops. On their small arrays, SciPy's checks cost more."""

import numpy as np

from linc.inference.arrays import Floats


def log_softmax(logits: Floats) -> Floats:
    """(rows, labels) logits -> log-probabilities of the same shape."""
    shifted = logits - logits.max(axis=1, keepdims=True)
    return np.asarray(shifted - np.log(np.exp(shifted).sum(axis=1, keepdims=True)))
