"""Turns the rows of a request into new entries for the record."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace

from service.data.naming import Naming
from service.data.record import Label, Record, Row, SetKind
from service.data.texts import fingerprint, numbered_id


@dataclass
class Arrival:
    """Collects them in `entries`, which is appended to the record once the request succeeds."""

    numbers: Iterator[int]  # reserved: one for each set and each row
    secret: str
    naming: Naming
    suggestible: Collection[str] | None = None  # the labels of the version being built on
    entries: Record = field(default_factory=Record)

    def new_set(self, kind: SetKind) -> int:
        number = next(self.numbers)
        self.entries.row_sets[number] = kind
        return number

    def add_row(self, row: Row, row_set: int, origin: int | None = None) -> Row:
        number = next(self.numbers)
        self.entries.rows[number] = replace(
            row,
            number=number,
            row_set=row_set,
            origin=origin or number,
            fingerprint=fingerprint(self.secret, row.normalised_hash),
        )
        return self.entries.rows[number]

    def add_label(self, stored: Row, sent: Row, row_set: int) -> None:
        label = Label(
            number=row_set,
            row=stored.number,
            row_set=row_set,
            categories=self.naming.categories_of(sent.labels),
            by_model=sent.by_model,
            blind=is_new_label(sent.labels, self.suggestible),
        )
        self.entries.labels.append(label)

    def add_examples(
        self, kind: SetKind, sent: Sequence[Row], examples: Sequence[Row], in_pool: Sequence[Row]
    ) -> None:
        """A row with the id of one of `examples` corrects it. Any other is a new example.

        `in_pool` are the pool's rows with those ids. One with the same text gets the label too.
        """
        row_set = self.new_set(kind)
        by_id = {row.id: row for row in examples}
        twins = {(row.id, row.normalised_hash): row for row in in_pool}
        for row in _under_stored_ids(sent, examples):
            known, twin = by_id.get(row.id), twins.get((row.id, row.normalised_hash))
            stored = known or twin
            if stored is None:
                stored = self.add_row(row, row_set)
            elif known and (
                known.fields != row.fields or row.columns.keys() - known.columns.keys()
            ):
                stored = self.add_row(_with_known_features(row, known), row_set, known.origin)
            self.add_label(stored, row, row_set)
            if twin and twin.number != stored.number:
                self.add_label(twin, row, row_set)

    def add_demonstrations(self, sent: Sequence[Row], taken: set[str]) -> int:
        """They are examples of their own, under ids that are not `taken`. Returns their set."""
        row_set = self.new_set("demonstrations")
        for row in sent:
            stored = self.add_row(replace(row, id=numbered_id(row.id, taken)), row_set)
            taken.add(stored.id)
            self.add_label(stored, row, row_set)
        return row_set


def is_new_label(labels: Sequence[str], suggestible: Collection[str] | None) -> bool:
    """Whether a row is being moved to one label, which the version could not have suggested."""
    return suggestible is not None and len(labels) == 1 and labels[0] not in suggestible


def _with_known_features(row: Row, known: Row) -> Row:
    """A feature field can be filled in, but not changed: that could be done to match the label."""
    if row.cells is None:
        return row
    kept = {name: known.columns[name] for name in row.cells.keys() & known.columns.keys()}
    return replace(row, cells=row.cells | kept | row.fields)


def _under_stored_ids(sent: Sequence[Row], examples: Sequence[Row]) -> list[Row]:
    """A row that came without an id corrects every copy of its text. Further repeats are new."""
    named = {row.id for row in sent if not row.place}
    copies = defaultdict(list)
    for example in examples:
        if example.id not in named:
            copies[example.normalised_hash].append(example)
    last_sent = {row.normalised_hash: row for row in sent if row.place}

    taken = named | {example.id for example in examples}
    rows = []
    for row in sent:
        if not row.place:
            rows.append(row)
            continue
        waiting = copies[row.normalised_hash]
        count = len(waiting) if row is last_sent[row.normalised_hash] else 1
        if waiting:
            rows += [replace(row, id=copy.id, fields=copy.fields) for copy in waiting[:count]]
            del waiting[:count]
        else:
            rows.append(replace(row, id=numbered_id(row.id, taken)))
            taken.add(rows[-1].id)
    return rows
