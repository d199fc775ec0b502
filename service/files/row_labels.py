"""Reads each row's labels, and who gave them, for examples and for a pool alike."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from operator import itemgetter
from typing import Any

from linc.schemas.common import MAX_EXAMPLES, spell
from linc.spellings import plain_spelling
from service.errors import InvalidInput
from service.files import label_columns
from service.files.cells import Absent, as_text, is_blank, is_empty
from service.files.labels import (
    mark,
    numbers_in,
    paths_in,
    split_names,
    unquoted_list,
    written_out,
)
from service.files.table import CellReader, Record, Table, as_input

# The values by which Prodigy, Label Studio and Argilla say that a row's label does not count.
VERDICTS = {
    "answer": {"reject", "ignore"},
    "was_cancelled": {"true", "1"},
    "status": {"discarded"},
}


@dataclass(frozen=True)
class LabelOptions:
    columns: Sequence[str] = ()  # one that holds the labels, or one for each label
    separator: str | None = None
    declared: Sequence[str] = ()
    declared_in_order: bool = False  # the user gave them, so a list of 0 and 1 can follow them
    multi_label: bool | None = None  # the task's setting, where it has one
    # With `multi_label`, whether these say that no label applies, or that the row is not labelled.
    empty_cell_means_none: bool = True
    empty_list_means_none: bool = True


@dataclass(frozen=True, slots=True)
class RowLabels:
    names: list[Any] | None  # None where the row is not labelled
    by_model: bool = False
    is_cancelled: bool = False  # by a labelling tool's verdict
    fault: str | None = None

    def renamed(self, new_names: Mapping[str, str]) -> "RowLabels":
        if not (self.names and new_names):
            return self
        names = [new_names.get(str(spell(name)).strip(), name) for name in self.names]
        return replace(self, names=names)


class LabelReader:
    """Reads the columns that `options` name. What a cell means may depend on the cells under it."""

    def __init__(self, table: Table, options: LabelOptions, text_columns: Sequence[str]) -> None:
        self._options = options
        self._declared = set(map(plain_spelling, options.declared))
        self._parents: dict[str, tuple[str, ...]] = {}
        self.indexes = [
            index for name in options.columns for index in label_columns.repeats_of(table, name)
        ]
        self._readers: list[CellReader] = [itemgetter(index) for index in self.indexes]
        for name in options.columns:
            if not table.columns_called(name) and (read := table.reader(name)):
                self._readers.append(read)
        self._marked: dict[str, int] = {}
        if len(options.columns) > 1 and label_columns.hold_marks(table, self.indexes):
            self._marked = {name.strip(): table.column(name) or 0 for name in options.columns}
        first = self.indexes[0] if self.indexes else None
        self._author_index = label_columns.author_column(table, first)
        self._is_predicted = first is not None and label_columns.is_predicted(table, first)
        self._verdicts = _verdict_readers(table, options.columns, text_columns)
        self._has_lists = table.has_lists
        self._has_unquoted_lists = self._has_indicators = False
        if not self._marked:
            self._look_at_column(table)

    def _look_at_column(self, table: Table) -> None:
        has_unquoted_lists, lengths, only_indicators = False, set(), True
        for record in islice(table.records(), MAX_EXAMPLES):
            for cell in self._cells(record):
                value = written_out(cell)
                numbers = numbers_in(value) or numbers_in(self._split(value))
                if numbers and all(0 <= number <= 1 for number in numbers):
                    lengths.add(len(numbers))
                elif value != []:
                    only_indicators = False
                if numbers and len(set(numbers)) < len(numbers) and set(numbers) <= {0, 1}:
                    self._has_indicators = True  # no list of names repeats one
                if not numbers and "," in (unquoted_list(value) or ""):
                    has_unquoted_lists = True
        self._has_unquoted_lists = has_unquoted_lists or bool(self._options.multi_label)
        self._has_indicators = self._has_indicators or (only_indicators and len(lengths) == 1)
        if self._has_indicators:
            self._check_indicators(lengths)

    def _check_indicators(self, lengths: set[int]) -> None:
        if not self._options.declared_in_order or lengths != {len(self._options.declared)}:
            raise InvalidInput(
                "indicator_labels",
                "The labels are lists of 0 and 1, and nothing says which label each place is for. "
                "Write the labels' names in the file, or give each label a column. For a new task, "
                "name one for each place, in order, with --labels (`?labels=` over HTTP).",
            )

    def _cells(self, record: Record) -> list[Any]:
        cells = (read(record.cells) for read in self._readers)
        return [as_input(cell) for cell in cells if not is_blank(cell)]

    def _split(self, value: Any) -> Any:
        if self._options.separator and isinstance(value, str):
            return split_names(value, self._options.separator, self._declared)
        return value

    def is_gap_in_export(self, record: Record) -> bool:
        """Tell whether a row without labels is one that our own export left unlabelled."""
        if self._author_index is None:
            return self._is_predicted
        return is_empty(record.cells[self._author_index])

    def could_hold_several(self, record: Record) -> bool:
        """Tell whether a row without labels is written in a form for any number of them."""
        return bool(self._options.separator or len(self._readers) > 1 or self._cells(record))

    def _says_no_label_applies(self, record: Record) -> bool:
        """Tell whether a row without labels means that. Tools write `[]` for a row nobody saw."""
        cells = [read(record.cells) for read in self._readers]
        if (self._marked or self._has_indicators) and not all(map(is_empty, cells)):
            return True  # it has a 0 for each
        if not self._options.multi_label:
            return False
        if self._cells(record):
            has_author = self._author_index is not None and not self.is_gap_in_export(record)
            return has_author or self._options.empty_list_means_none
        if self.is_gap_in_export(record) or not self._options.empty_cell_means_none:
            return False
        # JSON has `[]` to say so, and a sheet has only its empty cells.
        is_null = all(cell is None or isinstance(cell, Absent) for cell in cells)
        return all(map(is_empty, cells)) and not (self._has_lists and is_null)

    def read(self, record: Record) -> RowLabels:
        for read, verdicts in self._verdicts:
            if as_text(read(record.cells)).strip().casefold() in verdicts:
                return RowLabels(None, is_cancelled=True)
        by_model = self._is_predicted
        if self._author_index is not None:
            author = as_text(record.cells[self._author_index]).strip().casefold()
            by_model = author == "model" or (by_model and not author)
        try:
            names = self._names(record)
        except ValueError as error:
            return RowLabels(None, by_model, fault=str(error))
        if not names and not self._says_no_label_applies(record):
            return RowLabels(None, by_model)
        return RowLabels(names, by_model)

    def _names(self, record: Record) -> list[Any]:
        if self._marked:
            marks = {name: mark(record.cells[index]) for name, index in self._marked.items()}
            if unclear := [name for name, is_on in marks.items() if is_on is None]:
                raise ValueError(f"{unclear[0]!r} is not 1, 0, yes, no, x or empty")
            return sorted(name for name, is_on in marks.items() if is_on)
        return [name for cell in self._cells(record) for name in self._names_in(cell)]

    def _names_in(self, cell: Any) -> list[Any]:
        if isinstance(cell, str) and plain_spelling(cell) in self._declared:
            return [cell]
        value = written_out(cell)
        if self._has_indicators:
            return self._by_position(numbers_in(value) or numbers_in(self._split(value)) or [])
        if numbers_in(value) and isinstance(cell, str) and self._options.multi_label is False:
            return [cell]  # a range, such as [0, 10]
        inside = unquoted_list(value)
        if inside is not None and self._has_unquoted_lists:
            return split_names(inside, self._options.separator or ",", self._declared)
        names = []
        for parents, name in paths_in(self._split(value)):
            if parents and self._parents.setdefault(name, parents) != parents:
                raise ValueError(f"{name!r} is under two different parents, so rename one")
            names.append(name)
        return names

    def _by_position(self, numbers: list[float]) -> list[Any]:
        declared = self._options.declared
        if len(numbers) != len(declared) or not set(numbers) <= {0, 1}:
            raise ValueError(f"The label is not a list of {len(declared)} zeros and ones")
        return [name for name, number in zip(declared, numbers, strict=True) if number]


def _verdict_readers(
    table: Table, columns: Sequence[str], text_columns: Sequence[str]
) -> list[tuple[CellReader, set[str]]]:
    """Look for a verdict in the row itself, and at each step of a path to the label."""
    steps = columns[0].split(".")
    prefixes = ["".join(f"{step}." for step in steps[:count]) for count in range(len(steps))]
    found = []
    for prefix in prefixes:
        for key, verdicts in VERDICTS.items():
            name = prefix + key
            is_usable = (
                name not in (*columns, *text_columns) and len(table.columns_called(name)) < 2
            )
            # A `status` of the row itself is more likely a ticket's than a labeller's.
            if is_usable and name != "status" and (read := table.reader(name)):
                found.append((read, verdicts))
    return found
