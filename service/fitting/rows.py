"""The rows that a fit works with: those that it learns from, and those that it only answers."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from linc.inference.arrays import Flags, Integers
from service.data.record import Row
from service.data.sample import Sample


@dataclass(frozen=True)
class FitRows:
    rows: list[Row]
    teaches: Flags
    is_random: Flags  # it is in the sample, on this label or another
    place_of_sampled: dict[int, int]  # by row number, where it stands with its scored label

    @property
    def examples(self) -> list[Row]:
        return [row for row, teaches in zip(self.rows, self.teaches, strict=True) if teaches]

    def groups(self) -> Integers:
        """For folds: repeats of a text go together, and so do a row and its rewordings."""
        first: dict[tuple[str, int], int] = {}
        links = []
        for index, row in enumerate(self.rows):
            for key in (("origin", row.origin), ("text", row.fingerprint)):
                links.append((index, first.setdefault(key, index)))
        if not links:
            return np.empty(0, dtype=int)
        size = len(self.rows)
        graph = coo_array((np.ones(len(links)), np.transpose(links)), shape=(size, size))
        return np.asarray(connected_components(graph, directed=False)[1], dtype=int)


def fit_rows(examples: Sequence[Row], sample: Sample, shown: Sequence[Row]) -> FitRows:
    """A row whose text the prompt shows, now or in another wording, is neither learned nor asked.

    A sampled row that has been corrected is there twice: as it is scored, and as it teaches.
    """
    shown_texts = {row.fingerprint for row in shown}
    shown_origins = {row.origin for row in examples if row.fingerprint in shown_texts}

    def is_usable(row: Row) -> bool:
        return not (row.erased or row.fingerprint in shown_texts or row.origin in shown_origins)

    def as_scored(row: Row) -> tuple[str, int, tuple[str, ...]]:
        return row.id, row.fingerprint, row.labels

    learned = [row for row in examples if is_usable(row)]
    sampled = [each.row for each in sample.rows if is_usable(each.row)]
    learned_as = set(map(as_scored, learned))
    # These go first, since a fold is chosen by the label of a group's first row.
    rows = [row for row in sampled if as_scored(row) not in learned_as] + learned
    place_of = {as_scored(row): place for place, row in enumerate(rows)}
    random_ids = {row.id for row in sampled}
    return FitRows(
        rows,
        teaches=np.arange(len(rows)) >= len(rows) - len(learned),
        is_random=np.array([row.id in random_ids for row in rows], dtype=bool),
        place_of_sampled={row.number: place_of[as_scored(row)] for row in sampled},
    )
