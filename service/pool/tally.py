"""From guesses and a random sample to shares, for a whole pool or any part of it."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from calibrators.promises.shares import Observed, Share, share_of
from linc.inference.arrays import Flags, Floats, Integers
from linc.inference.guesses import Guesses
from linc.inference.parents import Parents
from linc.schemas.shares import LabelShare
from service.data.record import Label, Row
from service.pool.view import PoolView


@dataclass(frozen=True)
class ReadRows:
    rows: Sequence[Row]
    labels: Sequence[str]  # in their declared order
    guesses: Guesses


@dataclass(frozen=True)
class Part:
    """The whole pool, or one group of its rows."""

    size: int
    places: Integers  # among the rows that were read: a random part of its own
    by_people: Sequence[Label]  # the labels that people gave to any of its rows


class Tally:
    """It counts each label as its parent. With no parents, each label is its own."""

    def __init__(
        self,
        view: PoolView,
        read: ReadRows,
        parent_of: Mapping[str, str],
        whole: Part,
        level: float,
    ) -> None:
        self._view, self._parent_of, self._level = view, parent_of, level
        self._declared = self._counted_as(read.labels)
        parents = Parents.of(sorted(read.labels), parent_of)
        self._names = parents.names
        self._guesses = parents.guesses(read.guesses) if parent_of else read.guesses

        self._sampled, self._measured = np.zeros((2, len(read.rows)), dtype=bool)
        self._has_it, self._lacks_it = np.zeros((2, len(read.rows), len(self._names)), dtype=bool)
        self._note_sample(read.rows)
        self._whole = whole
        self._of_whole = self._found(whole, [None] * len(self._names))

    def measured(self, part: Part) -> int:
        return int(self._measured[part.places].sum())

    def shares(self, part: Part) -> list[LabelShare]:
        """In the declared order. There are no intervals until the pool has a random label."""
        found = self._of_whole if part is self._whole else self._found(part, self._of_whole)
        has_intervals = self._measured.any()
        estimates = np.array([each.estimate for each in found])
        if not has_intervals:
            estimates = self._guesses.probabilities[part.places].mean(axis=0)

        # Whatever the sample says, the rows that people have labelled are what they are.
        given = (self._counted_as(self._view.names(label)) for label in part.by_people)
        counts = Counter(name for names in given for name in names)
        least = np.array([counts[name] for name in self._names]) / part.size
        most = least + 1 - len(part.by_people) / part.size
        estimates = np.clip(estimates, least, most)
        if not self._view.scheme.multi_label:
            estimates = _adding_up_to_one(estimates, least)

        described = {}
        for name, share, estimate, *bounds in zip(
            self._names, found, estimates, least, most, strict=True
        ):
            low, high = np.clip([share.low, share.high], *bounds)
            interval = (min(low, estimate), max(high, estimate)) if has_intervals else None
            described[name] = LabelShare(label=name, share=estimate, interval=interval)
        return [described[name] for name in self._declared]

    def _counted_as(self, labels: Iterable[str]) -> list[str]:
        return list(dict.fromkeys(self._parent_of.get(label, label) for label in labels))

    def _note_sample(self, rows: Sequence[Row]) -> None:
        """Nothing is sure of an erased or unlabelled row. A correction leaves both labels open."""
        by_number = {each.row.number: each for each in self._view.sample()}
        for place, row in enumerate(rows):
            if (each := by_number.get(row.number)) is None:
                continue
            self._sampled[place], self._measured[place] = True, each.has_label
            if each.has_label and not each.row.erased:
                answer, today = self._view.answers.get(row.number), each.row.labels
                if answer and answer.is_persons_label:
                    today = self._view.names(answer)
                first, latest = self._marks(each.row.labels), self._marks(today)
                self._has_it[place], self._lacks_it[place] = first & latest, ~first & ~latest

    def _marks(self, labels: Iterable[str]) -> Flags:
        return np.isin(self._names, self._counted_as(labels))

    def _found(self, part: Part, of_whole: Sequence[Share | None]) -> list[Share]:
        places = part.places
        guessed, sampled = self._guesses.chosen[places], self._sampled[places]
        has_it, lacks_it = self._has_it[places], self._lacks_it[places]
        found = []
        for column, whole in enumerate(of_whole):
            observed = Observed(guessed[:, column], sampled, has_it[:, column], lacks_it[:, column])
            found.append(share_of(observed, max(part.size, len(places)), self._level, whole))
        return found


def _adding_up_to_one(estimates: Floats, least: Floats) -> Floats:
    """Scale what each has beyond the `least` that it can be."""
    beyond = estimates - least
    if beyond.sum() <= 0:
        return estimates
    return np.asarray(least + beyond * (1 - least.sum()) / beyond.sum())
