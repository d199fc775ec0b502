"""What a user sends to a pool, as entries: a request's `inputs`, or the rows of a file."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from linc.schemas.common import Notice
from service.files import label_columns
from service.files.ids import tidy_id
from service.files.output import unique_titles
from service.files.reading import open_table
from service.files.row_labels import LabelOptions, LabelReader, RowLabels
from service.files.source import Source
from service.files.table import Record, Table, columns_for

NO_LABELS = RowLabels(None)
# A row of a wider table is stored without the cells that it lacks, which may be nearly all.
MOST_COLUMNS_PADDED = 100


@dataclass(slots=True)
class Entry:
    place: str
    values: Any  # an input as for `/predict`
    cells: dict[str, Any] | None = None  # None: the values themselves
    problem: str | None = None
    labels: RowLabels = NO_LABELS


@dataclass(frozen=True)
class SentRows:
    entries: Callable[[], Iterable[Entry]]  # each call goes through the rows afresh
    titles: dict[str, str] = field(default_factory=dict)  # a file's, by column. They may repeat
    our_columns: Collection[str] = ()  # that one of our own exports added
    # The columns that say nothing of which row this is, once its text is known.
    unidentifying: Collection[str] = ()
    guessed_label_column: str | None = None  # that was read only because of its title
    warnings: Sequence[Notice] = ()


# Takes the template's fields, and what the task has settled about its labels.
RowSource = Callable[[list[str], LabelOptions], SentRows]


def listed_inputs(inputs: list[Any], read_labels: bool = False) -> RowSource:
    """An input's `label` is an answer only on request: programs send it as a column, too."""

    def entries(multi_label: bool) -> Iterator[Entry]:
        for index, value in enumerate(inputs):
            labels = _labels_of_input(value, multi_label) if read_labels else NO_LABELS
            yield Entry(f"inputs[{index}]", value, labels=labels)

    warnings = []
    if not read_labels and any(_labels_of_input(value, False).names for value in inputs):
        detail = "The inputs' `label` is kept as a column."
        remedy = 'Send `"read_labels": true` to count it.'
        warnings.append(Notice(code="labels_not_read", detail=detail, remedy=remedy))

    def source(fields: list[str], task: LabelOptions) -> SentRows:
        unidentifying = {*fields, *label_columns.LABEL_NAMES, "labelled_by"}
        read = partial(entries, bool(task.multi_label))
        return SentRows(read, unidentifying=unidentifying, warnings=warnings)

    return source


def _labels_of_input(value: Any, multi_label: bool) -> RowLabels:
    if not isinstance(value, Mapping) or value.get("label") in (None, ""):
        return NO_LABELS
    label = value["label"]
    names = label if isinstance(label, list) else [label]
    if not names and not multi_label:
        return NO_LABELS
    return RowLabels(names, by_model=value.get("labelled_by") == "model")


@dataclass(frozen=True)
class FileLabels:
    """What the user has said about the labels in a file."""

    are_read: bool = True
    columns: Sequence[str] = ()
    separator: str | None = None
    new_names: Mapping[str, str] = field(default_factory=dict)


def file_rows(file: Source, labels: FileLabels, fields: list[str], task: LabelOptions) -> SentRows:
    column_of = columns_for(fields, file.text_column)
    texts = list(column_of.values())
    table = open_table(file, [*texts, *labels.columns])
    columns = unique_titles(table.header)
    named = labels.columns or _usual_label_column(table, texts, task.multi_label)
    reader = None
    if named and labels.are_read:
        options = replace(task, columns=named, separator=labels.separator)
        reader = LabelReader(table, options, texts)
    is_ours = reader is not None and label_columns.has_our_predictions(table, reader.indexes)

    def labels_of(record: Record) -> RowLabels:
        if reader is None:
            return NO_LABELS
        found = reader.read(record)
        if found.by_model and is_ours:  # a classifier learns nothing from its own guesses
            return NO_LABELS
        return found.renamed(labels.new_names)

    def entries() -> Iterator[Entry]:
        for record, values in table.inputs(column_of):
            if "id" in values:
                values["id"] = tidy_id(values["id"])
            cells = dict(zip(columns, record.cells, strict=True))
            if len(columns) > MOST_COLUMNS_PADDED and not table.has_lists:
                cells = {column: cell for column, cell in cells.items() if cell is not None}
            yield Entry(record.place, values, cells, record.problem, labels_of(record))

    ours = label_columns.our_columns(table)
    unidentifying = ours | label_columns.row_number_columns(table)
    for name in (*texts, *named, *label_columns.LABEL_NAMES, "labelled_by"):
        unidentifying.update(label_columns.repeats_of(table, name))
    warnings = [Notice(code="file_header", detail=detail) for detail in table.warnings]
    if is_ours:
        detail = "The labels that a classifier wrote in this file are not taken as answers."
        remedy = "Where a person has checked one, write person in a column called labelled_by."
        warnings.append(Notice(code="predictions_not_read", detail=detail, remedy=remedy))
    return SentRows(
        entries,
        titles=dict(zip(columns, table.header, strict=True)),
        our_columns={columns[index] for index in ours},
        unidentifying={columns[index] for index in unidentifying},
        guessed_label_column=named[0] if named and not labels.columns else None,
        warnings=warnings,
    )


def _usual_label_column(table: Table, texts: list[str], multi_label: bool | None) -> list[str]:
    usual = label_columns.usual_label_column(table, multi_label)
    return [usual] if usual and usual not in texts else []
