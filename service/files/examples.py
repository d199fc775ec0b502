"""A file's labelled rows, with the line that each came from."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from linc.schemas.common import MAX_EXAMPLES, MAX_TEXT_CHARACTERS, Example, spell
from service.errors import InvalidInput
from service.files.formats import too_many_rows
from service.files.labels import labels_in, mark
from service.files.reading import open_table
from service.files.table import Record, Table, columns_for, is_empty, plain_title

EXAMPLE_BY_INDEX = re.compile(r"\bexamples\[(\d+)\]")

Fault = tuple[str, str]  # a code, and what is wrong


@dataclass(frozen=True)
class ExampleFile:
    path: Path
    text_column: str | None = None
    label_columns: Sequence[str] = ()  # one that holds the labels, or one for each label
    label_separator: str | None = None
    encoding: str | None = None
    sheet: str | None = None
    skip_unlabelled: bool = False  # a row whose label cell is empty is no example


@dataclass
class Examples:
    rows: list[dict[str, Any]] = field(default_factory=list)
    places: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    unlabelled: int = 0  # rows that were skipped

    def by_line(self, message: str) -> str:
        """The service's message, with each row that it names by index named as in the file."""

        def place(found: re.Match[str]) -> str:
            index = int(found[1])
            return self.places[index] if index < len(self.places) else found[0]

        return EXAMPLE_BY_INDEX.sub(place, message)


def read_examples(
    file: ExampleFile, fields: Sequence[str], multi_label: bool | None = None
) -> Examples:
    """`multi_label` is the task's setting, where it has one. A refusal names every bad row."""
    column_of = columns_for(fields, file.text_column)
    table, label_columns = _open(file, list(column_of.values()), multi_label)
    found = Examples(warnings=[table.warning] if table.warning else [])
    marks = {}
    if len(label_columns) > 1:
        marks = {name.strip(): table.column(name) or 0 for name in label_columns}
        if not file.label_columns:
            found.warnings.append(f"Each of these columns was read as a label: {', '.join(marks)}.")
    else:
        column_of["label"] = label_columns[0]
    faults: dict[Fault, list[str]] = defaultdict(list)
    places_of_id = defaultdict(list)
    none_allowed = multi_label or file.label_separator
    is_json = "json" in file.path.suffix.lower()
    for record, values in table.inputs(column_of):
        if marks:
            values["label"] = sorted(name for name, at in marks.items() if mark(record.cells[at]))
        else:
            cell = record.cells[table.column(column_of["label"]) or 0]
            if file.skip_unlabelled and is_empty(cell) and not record.problem:
                found.unlabelled += 1
                continue
            values["label"] = _label(values.get("label"), file.label_separator, multi_label)
            # JSON has `[]` for no labels. A sheet has only the empty cell.
            if none_allowed and is_empty(cell) and not (cell is None and is_json):
                values["label"] = []
        for fault in _faults(record, values, column_of, marks, multi_label):
            faults[fault].append(record.place)
        if "id" in values:
            places_of_id[str(spell(values["id"]))].append(record.place)
        found.rows.append(values)
        found.places.append(record.place)
        if len(found.rows) > MAX_EXAMPLES:
            raise too_many_rows(MAX_EXAMPLES)
    for name, places in places_of_id.items():
        if len(places) > 1:
            faults["duplicate_id", f"The id {name[:40]!r} is in several rows"] += places
    if faults:
        raise _unusable(file.path, faults)
    if not (found.rows or found.unlabelled):
        raise InvalidInput("no_rows", f"{file.path.name} has no rows under its header.")
    if multi_label is None:
        found.warnings += _perhaps_unlabelled(found)
    return found


def _open(
    file: ExampleFile, texts: list[str], multi_label: bool | None
) -> tuple[Table, Sequence[str]]:
    """The table and its label columns."""

    def having(labels: Sequence[str]) -> Table:
        most = None if file.skip_unlabelled else MAX_EXAMPLES
        return open_table(file.path, [*texts, *labels], file.encoding, file.sheet, most)

    if file.label_columns:
        return having(file.label_columns), file.label_columns
    # Our own output for several labels a row has both, and `label` is only the likeliest.
    refusals = {}
    for name in ("labels", "label") if multi_label else ("label", "labels"):
        table = _unless_missing(having, [name])
        if isinstance(table, Table):
            return table, [name]
        refusals[name] = table
    table = _unless_missing(having, [])
    if isinstance(table, Table) and len(marked := _marked_columns(table, texts)) > 1:
        return table, marked
    advice = "For a column for each label, repeat --label-column."
    raise InvalidInput("missing_column", f"{refusals['label']} {advice}")


def _unless_missing(
    having: Callable[[Sequence[str]], Table], labels: Sequence[str]
) -> Table | InvalidInput:
    try:
        return having(labels)
    except InvalidInput as error:
        if error.code != "missing_column":
            raise
        return error


def _marked_columns(table: Table, texts: Sequence[str]) -> list[str]:
    """All the other columns, if each holds mostly marks. Else one of them may be the label."""
    known = {"", "id", *map(plain_title, texts)}
    others = {at: title for at, title in enumerate(table.header) if plain_title(title) not in known}
    seen = Counter(
        (at, mark(record.cells[at]) is not None)
        for record in table.records()
        for at in others
        if not is_empty(record.cells[at])
    )
    marked = seen and all(seen[at, True] >= seen[at, False] for at in others)
    return list(others.values()) if marked else []


def _label(cell: Any, separator: str | None, multi_label: bool | None) -> Any:
    label = labels_in(cell, separator)
    if isinstance(label, list) and len(label) == 1 and isinstance(label[0], str | int | float):
        return label[0]
    numbers = label and isinstance(label, list) and all(isinstance(n, int | float) for n in label)
    return cell if numbers and multi_label is False else label  # a range, such as [0, 10]


def _faults(
    record: Record,
    values: dict[str, Any],
    column_of: dict[str, str],
    marks: dict[str, int],
    multi_label: bool | None,
) -> Iterator[Fault]:
    if record.problem:
        yield "unreadable_row", record.problem
        return
    for name, column in column_of.items():
        value = values.get(name)
        if value is None:
            yield "missing_field", f"{column!r} is empty"
        elif name != "label" and isinstance(value, list | dict):
            yield "invalid_field", f"{column!r} is not a text"
        elif name != "label" and len(str(value)) > MAX_TEXT_CHARACTERS:
            yield "text_too_long", f"{column!r} has over {MAX_TEXT_CHARACTERS} characters"
    for name, at in marks.items():
        if mark(record.cells[at]) is None:
            yield "invalid_field", f"{name!r} is not 1, 0, yes, no, x or empty"
    label = values["label"]
    if multi_label is False and isinstance(label, list) and len(label) != 1:
        yield "invalid_field", f"The task takes one label a row, not {len(label) or 'none'}"
    try:
        Example.model_validate({"id": values.get("id"), "label": [] if label is None else label})
    except ValidationError as error:
        yield "invalid_field", f"The {error.errors()[0]['loc'][0]} is not one short line of text"


def _unusable(path: Path, faults: dict[Fault, list[str]]) -> InvalidInput:
    count = len({place for places in faults.values() for place in places})
    causes = [
        # The parser's own sentence names its line.
        cause if code == "unreadable_row" else f"{cause}: {', '.join(places)}."
        for (code, cause), places in faults.items()
    ]
    rows, them = ("1 row", "it") if count == 1 else (f"{count} rows", "them")
    return InvalidInput(
        next(iter(faults))[0],
        f"{path.name} has {rows} that cannot be used. Mend or delete {them}. {' '.join(causes)}",
    )


def _perhaps_unlabelled(found: Examples) -> list[str]:
    """Labelling tools export a row that nobody has looked at with an empty list."""
    sizes = [len(row["label"]) if isinstance(row["label"], list) else 1 for row in found.rows]
    empty = [place for place, size in zip(found.places, sizes, strict=True) if not size]
    if not empty or max(sizes) > 1:
        return []
    return [
        f"No label was taken as the right answer for {', '.join(empty)}. "
        "If those are only not labelled yet, delete them and calibrate again."
    ]
