"""Keeps a poor label from being accepted on the strength of the others."""

from dataclasses import replace

import numpy as np
from scipy.stats import binom

from calibrators.evidence import Evidence
from linc.inference.policy import Promise

# The chance of refusing any label that does reach the target.
FALSE_REFUSALS = 0.05


def without_refuted_labels(promise: Promise, evidence: Evidence, target: float) -> Promise:
    """Refuse each label whose own accepted rows are wrong too often for it to reach `target`.

    Each label gets an exact binomial test, and they share one risk (Bonferroni).
    """
    if promise.threshold is None:
        return promise
    accepted = evidence.familiar & (evidence.confidence >= promise.threshold)
    given = evidence.chosen & (accepted & evidence.distinct)[:, None]
    rows, mistakes = given.sum(axis=0), given[~evidence.correct].sum(axis=0)
    p_values = binom.sf(mistakes - 1, rows, 1 - target)
    refuted = np.flatnonzero(p_values * np.count_nonzero(rows) < FALSE_REFUSALS)
    refuted = refuted[mistakes[refuted] > 0]
    if not len(refuted):
        return promise
    accepted &= ~evidence.chosen[:, refuted].any(axis=1)
    share = float(np.average(accepted, weights=evidence.weights))
    return replace(promise, share=share, automated=share, refused_labels=tuple(refuted.tolist()))
