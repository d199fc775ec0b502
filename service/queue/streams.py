"""The queue's two streams: random rows that measure, and chosen ones that teach."""

from collections.abc import Iterator, Sequence
from itertools import chain, islice, pairwise

from service.data.draws import drawn_numbers, reach_of
from service.data.record import LAST_RANK, Row
from service.data.teaching import standing_labels
from service.pool.view import PoolView
from service.store.pool import PoolWriter

ROWS_A_QUERY = 100
# A text is asked about once. But so many repeats in one call would swamp the record.
MOST_REPEATS_PASSED = 2_000


class Streams:
    """For one call, under the pool's lock. No row that somebody holds is served."""

    def __init__(self, pool: PoolWriter, view: PoolView, labeller: str) -> None:
        self._pool, self._view, self._labeller = pool, view, labeller
        self.held = set(pool.holders())
        self.drawn = set(drawn_numbers(view.snapshot, view.pool.row_set))
        self._reach = reach_of(view.snapshot, view.pool.row_set)
        self._newly_drawn: list[int] = []
        self._served: list[Row] = []

        held_rows = pool.having("number", self.held, with_text=False)
        rows = view.snapshot.rows
        self._held_texts = {row.fingerprint for row in held_rows}
        self._answered_texts = {rows[number].fingerprint for number in view.answers}
        # A skipped random row goes to the other labellers, but not again to whoever skipped it.
        self._settled_texts = {
            rows[label.row].fingerprint
            for label in standing_labels(view.snapshot)
            if label.is_persons_label or (label.action == "skip" and label.labeller == labeller)
        }

    def put_off(self) -> Iterator[Row]:
        """The random rows that were drawn earlier, and still lack a person's label."""
        rows = [self._view.snapshot.rows[number] for number in self.drawn]
        for row in sorted(rows, key=lambda row: row.rank):
            if not row.erased and self._needs_asking(row):
                yield self._serve(row)

    def random(self) -> Iterator[Row]:
        """Go on through the random order. Rows that need no asking are drawn with the next."""
        passed: list[int] = []
        repeats = 0
        for row, following in pairwise(chain(self._undrawn(), [None])):
            assert row
            passed.append(row.number)
            is_asked = self._needs_asking(row)
            if (
                not is_asked
                and row.number not in self._view.answers
                and row.number not in self.held
            ):
                repeats += 1
                is_asked = repeats > MOST_REPEATS_PASSED
            if is_asked or following is None:
                self._newly_drawn += passed
                self.drawn.update(passed)
                self._reach = following.rank - 1 if following else LAST_RANK
                passed = []
            if is_asked:
                yield self._serve(row)

    def chosen(self, ranking: Sequence[int], count: int) -> Iterator[Row]:
        """Rows by `ranking`, and then any, whose text has been neither answered nor served."""
        wanted = [number for number in ranking if number not in self._view.answers]
        wanted = wanted[: 2 * count + len(self.held)]
        found = {row.number: row for row in self._pool.having("number", wanted, with_text=False)}
        ranked = (found[number] for number in wanted if number in found)
        most = len(self._view.answers) + len(self.held) + count + MOST_REPEATS_PASSED
        for row in chain(ranked, islice(self._from_the_end(), most)):
            is_known = (
                row.fingerprint in self._answered_texts or row.fingerprint in self._held_texts
            )
            if not is_known and row.number not in self.drawn:
                yield self._serve(row)

    def save(self) -> None:
        """Hold the rows that were served, and put the draw on record."""
        self._pool.hold([row.number for row in self._served], self._labeller)
        if self._newly_drawn:
            self._pool.add_draw(self._newly_drawn, self._reach, self._labeller)

    def _needs_asking(self, row: Row) -> bool:
        return (
            row.fingerprint not in self._settled_texts and row.fingerprint not in self._held_texts
        )

    def _serve(self, row: Row) -> Row:
        self._served.append(row)
        self.held.add(row.number)
        self._held_texts.add(row.fingerprint)
        return row

    def _undrawn(self) -> Iterator[Row]:
        above = self._reach
        while rows := self._pool.by_rank(above, ROWS_A_QUERY, with_text=False):
            yield from (row for row in rows if row.number not in self.drawn)
            above = rows[-1].rank

    def _from_the_end(self) -> Iterator[Row]:
        below = LAST_RANK
        while rows := self._pool.from_the_end(below, ROWS_A_QUERY, with_text=False):
            yield from rows
            below = rows[-1].rank
