"""Whether new rows, taken together, are like the sample that a promise rests on.

It needs no labels. A difference must be both sure and large, since many rows make any one sure.
"""

from dataclasses import dataclass

from scipy.stats import fisher_exact, mannwhitneyu

from calibrators.arrays import Flags, Floats

FEWEST_ROWS_TO_TELL = 50
SIGNIFICANCE = 0.005  # of each of the two tests
# In the share of rows that are unfamiliar.
LARGE_RISE = 0.12
# The chance that a row of the sample is surer than a new row. It is a half where they are alike.
LARGE_LEAD = 0.64


@dataclass(frozen=True)
class Impression:
    """What a classifier made of some rows, with each text once."""

    familiar: Flags
    confidence: Floats


def is_less_familiar(sample: Impression, rows: Impression) -> bool:
    """By Fisher's exact test."""
    if len(rows.familiar) < FEWEST_ROWS_TO_TELL:
        return False
    if sample.familiar.mean() - rows.familiar.mean() < LARGE_RISE:
        return False
    table = [[each.familiar.sum(), (~each.familiar).sum()] for each in (sample, rows)]
    return bool(fisher_exact(table, alternative="greater").pvalue < SIGNIFICANCE)


def is_less_sure(sample: Impression, rows: Impression) -> bool:
    """By the Mann-Whitney test."""
    if len(rows.confidence) < FEWEST_ROWS_TO_TELL:
        return False
    test = mannwhitneyu(sample.confidence, rows.confidence, alternative="greater")
    lead = test.statistic / (len(sample.confidence) * len(rows.confidence))
    return bool(lead >= LARGE_LEAD and test.pvalue < SIGNIFICANCE)
