"""Scores for orders of the demonstrations (Lu et al., ACL 2022). The highest wins."""

import math
from itertools import permutations

import numpy as np

from linc.inference.arrays import Floats, Integers
from linc.inference.guesses import entropy

MAX_ORDERS = 24


def candidate_orders(count: int, seed: int) -> list[tuple[int, ...]]:
    """List every order of `count` items, or draw 24. The given order is first, so it wins a tie."""
    if math.factorial(count) <= MAX_ORDERS:
        return list(permutations(range(count)))
    random = np.random.default_rng(seed)
    orders = [tuple(range(count))]
    while len(orders) < MAX_ORDERS:
        order = tuple(random.permutation(count).tolist())
        if order not in orders:
            orders.append(order)
    return orders


def global_entropy(probabilities: Floats) -> float:
    """The entropy of the histogram of predicted labels over a probing set."""
    return float(entropy(np.bincount(probabilities.argmax(axis=1)) / len(probabilities)))


def local_entropy(probabilities: Floats) -> float:
    """The mean entropy of each probing row's label probabilities."""
    return float(entropy(probabilities).mean())


def validation_accuracy(probabilities: Floats, targets: Integers) -> float:
    return float(np.mean(probabilities.argmax(axis=1) == targets))
