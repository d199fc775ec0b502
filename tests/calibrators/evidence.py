import numpy as np

from calibrators.evidence import Evidence
from linc.inference.guesses import Guesses


def evidence_of(probabilities, targets):
    one_hot = np.eye(probabilities.shape[1], dtype=bool)
    guesses = Guesses(
        probabilities, probabilities.max(axis=1), one_hot[probabilities.argmax(axis=1)]
    )
    return Evidence.of(guesses, one_hot[targets], targets >= 0, np.arange(len(targets)))


def ranked(confidence, correct):
    """Two labels, of which the first is always the answer."""
    return evidence_of(np.column_stack([confidence, 1 - confidence]), 1 * ~correct)
