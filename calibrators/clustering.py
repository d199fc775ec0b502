"""Sorts rows into groups by their vectors, with no labels and nothing left to chance."""

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import squareform

from linc.inference.arrays import Floats, Integers

NEIGHBOURS = 10


def groups_of(vectors: Floats, count: int) -> list[Integers]:
    """Return the rows of up to `count` groups, each with its most typical row first.

    `vectors` is (rows, dimensions), each of length one. Every row first moves to the mean of its
    nearest neighbours, which draws stray rows in to a topic. Ward's method then joins the rows.
    """
    vectors = vectors.astype(np.float32)
    if len(vectors) <= count:
        return list(np.arange(len(vectors))[:, None])
    # More neighbours than a group has rows would blur the groups into each other.
    neighbours = min(NEIGHBOURS, len(vectors) // count + 1, len(vectors) - 1)
    tree = linkage(_distances(_mean_of_nearest(vectors, neighbours)), method="ward")
    group_of_row = fcluster(tree, count, criterion="maxclust")

    groups: list[Integers] = []
    for group in np.unique(group_of_row):
        rows = np.flatnonzero(group_of_row == group)
        likeness = vectors[rows] @ vectors[rows].mean(axis=0)
        groups.append(rows[np.argsort(-likeness, kind="stable")])
    return groups


def _mean_of_nearest(vectors: Floats, count: int) -> Floats:
    means = np.empty_like(vectors)
    for row, similarities in enumerate(vectors @ vectors.T):
        nearest = np.argpartition(-similarities, count)[:count]
        means[row] = vectors[nearest].mean(axis=0)
    return means


def _distances(points: Floats) -> Floats:
    """As `scipy.spatial.distance.pdist`, but by a matrix product, which is many times as fast."""
    lengths = np.square(points).sum(axis=1)
    squares = points @ points.T
    squares *= -2
    squares += lengths
    squares += lengths[:, None]
    return np.asarray(np.sqrt(np.maximum(squareform(squares, checks=False), 0)))
