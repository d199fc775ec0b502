"""How often answers were right, by how sure they were."""

import numpy as np

from calibrators.metrics import accuracy_interval
from linc.inference.arrays import Flags, Floats
from linc.schemas.findings import ConfidenceGroup, EntropyBin, PrecisionPoint

MOST_POINTS = 100
ENTROPY_BINS = 20
# Bins of equal width would hold two or three rows each at the unsure end, and show only noise.
FEWEST_ROWS_A_GROUP, MOST_GROUPS = 25, 10


def precision_curve(confidence: Floats, correct: Flags) -> list[PrecisionPoint]:
    right = np.cumsum(correct[np.argsort(-confidence, kind="stable")])
    counts = np.unique(np.ceil(np.arange(1, MOST_POINTS + 1) * len(right) / MOST_POINTS))
    return [
        PrecisionPoint(share=count / len(right), precision=right[count - 1] / count)
        for count in counts.astype(int)
    ]


def reliability(confidence: Floats, correct: Flags) -> list[ConfidenceGroup]:
    """Groups of equal size, the least sure first."""
    count = min(max(len(correct) // FEWEST_ROWS_A_GROUP, 1), MOST_GROUPS)
    return [
        ConfidenceGroup(
            rows=len(rows),
            confidence=confidence[rows].mean(),
            accuracy=correct[rows].mean(),
            interval=accuracy_interval(correct[rows].mean(), len(rows)),
        )
        for rows in np.array_split(np.argsort(confidence, kind="stable"), count)
    ]


def entropy_histogram(entropies: Floats, correct: Flags, most: float) -> list[EntropyBin]:
    """Bins of equal width, from 0 to `most` bits."""
    edges = np.linspace(0, most, ENTROPY_BINS + 1)
    within = np.clip(entropies, 0, most)
    right, _ = np.histogram(within[correct], edges)
    wrong, _ = np.histogram(within[~correct], edges)
    return [
        EntropyBin(low=edges[i], high=edges[i + 1], right=right[i], wrong=wrong[i])
        for i in range(ENTROPY_BINS)
    ]
