"""Answers to labelled rows that took no part in fitting or choosing."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property

import numpy as np
from scipy.stats import fisher_exact

from linc.inference.arrays import Flags, Floats, Integers
from linc.inference.guesses import Guesses
from linc.inference.parents import Parents


@dataclass(frozen=True)
class Evidence:
    truth: Flags  # (rows, labels)
    chosen: Flags  # (rows, labels): the answer given
    probabilities: Floats  # (rows, labels)
    confidence: Floats
    familiar: Flags
    texts: Integers  # equal for repeats of a text
    weights: Floats  # how many rows of the sample each stands for
    # The answer is an earlier version's, since this one could not give a fair one.
    carried: Flags

    @classmethod
    def of(cls, guesses: Guesses, truth: Flags, familiar: Flags, texts: Integers) -> "Evidence":
        count = len(truth)
        answers = guesses.chosen, guesses.probabilities, guesses.confidence
        return cls(truth, *answers, familiar, texts, np.ones(count), np.zeros(count, dtype=bool))

    def __len__(self) -> int:
        return len(self.truth)

    def __getitem__(self, rows: Integers | Flags | slice) -> "Evidence":
        return Evidence(*(getattr(self, part.name)[rows] for part in fields(self)))

    @property
    def guesses(self) -> Guesses:
        return Guesses(self.probabilities, self.confidence, self.chosen)

    @cached_property
    def correct(self) -> Flags:
        return np.asarray((self.chosen == self.truth).all(axis=1))

    @property
    def accuracy(self) -> float:
        return float(np.average(self.correct, weights=self.weights))

    @cached_property
    def distinct(self) -> Flags:
        """One row of each text."""
        first = np.zeros(len(self), dtype=bool)
        first[np.unique(self.texts, return_index=True)[1]] = True
        return first

    @property
    def text_count(self) -> int:
        return int(self.distinct.sum())

    @property
    def deduplicated_and_full(self) -> tuple["Evidence", ...]:
        """Each text once, then every row. A repeat may be a copy, or what traffic is like."""
        return (self,) if self.distinct.all() else (self[self.distinct], self)

    @property
    def counts(self) -> Floats:
        """The weights as numbers of independent rows, for tests and intervals.

        They add up to Kish's effective sample size, so a few heavy rows cannot vouch for many.
        """
        return np.asarray(self.weights * self.weights.sum() / np.square(self.weights).sum())

    @property
    def cautious_probabilities(self) -> Floats:
        """A fit made without a row that it got wrong may have grown far surer of that mistake."""
        mistaken = self.carried[:, None] & (self.chosen != self.truth)
        return np.where(mistaken, self.chosen, self.probabilities)


def pooled(parts: Sequence[Evidence]) -> Evidence:
    """The rows of all the parts, in order."""
    names = [part.name for part in fields(Evidence)]
    return Evidence(*(np.concatenate([getattr(each, name) for each in parts]) for name in names))


def standing_for(evidence: Evidence, strata: Integers, sampled: Integers) -> Evidence:
    """Weight the rows back to the sample, which had `sampled[s]` rows in stratum s."""
    return replace(evidence, weights=sampled[strata] / np.bincount(strata)[strata])


def carried_over(gone: Evidence, then: Floats, now: Floats) -> Evidence:
    """Earlier outcomes, each at the rank that it had among the rows that both versions score.

    `then` and `now` are those rows' confidences. Removing mistakes makes a fit surer of all else,
    so at their old confidence the mistakes would sink below any threshold.
    """
    confidence = gone.confidence
    if len(then) and len(now):
        rank = np.searchsorted(np.sort(then), gone.confidence, side="right") / len(then)
        confidence = np.quantile(now, rank, method="higher")
    return replace(gone, confidence=confidence, carried=np.ones(len(gone), dtype=bool))


def seen_by_parent(of_labels: Evidence, parents: Parents) -> Evidence:
    """The same rows, right wherever the parent is."""
    guesses, carried = parents.guesses(of_labels.guesses), of_labels.carried
    confidence = guesses.confidence.copy()
    # An earlier version's answer keeps the rank that its label's confidence was given.
    ranked = carried_over(of_labels[carried], of_labels.confidence[~carried], confidence[~carried])
    confidence[carried] = np.maximum(ranked.confidence, confidence[carried])
    return replace(
        of_labels,
        truth=of_labels.truth @ parents.members,
        chosen=guesses.chosen,
        probabilities=guesses.probabilities,
        confidence=confidence,
    )


def counted_wrong(evidence: Evidence, rows: Flags, multi_label: bool) -> Evidence:
    """The evidence with these rows' truth set so that their answers are wrong in every way."""
    wrong = ~evidence.chosen if multi_label else np.zeros_like(evidence.truth)
    return replace(evidence, truth=np.where(rows[:, None], wrong, evidence.truth))


def difference_p_value(first: Evidence, second: Evidence) -> float:
    """Fisher's exact test that two accuracies are the same, with repeats counted either way."""

    def wrong_and_right(evidence: Evidence) -> Integers:
        return np.bincount(evidence.correct, evidence.counts, minlength=2).round().astype(int)

    tables = ([wrong_and_right(x), wrong_and_right(y)] for x, y in _counted_alike(first, second))
    return min(float(fisher_exact(table).pvalue) for table in tables)


def is_worse(before: Evidence, after: Evidence, significance: float) -> bool:
    """Whether `after` is less accurate, and the two-sided test says that this is no chance."""
    lower = any(y.accuracy < x.accuracy for x, y in _counted_alike(before, after))
    return lower and difference_p_value(before, after) < significance


def _counted_alike(first: Evidence, second: Evidence) -> list[tuple[Evidence, Evidence]]:
    """The pair with each text once, and the pair with every row."""
    return [(first.deduplicated_and_full[i], second.deduplicated_and_full[i]) for i in (0, -1)]
