"""A file's labelled rows, with the line that each came from."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from pydantic import ValidationError

from linc.columns import KINDS, without_prefix
from linc.schemas.common import MAX_EXAMPLES, MAX_TEXT_CHARACTERS, Example, spell
from service.errors import InvalidInput, TooLarge
from service.files.cells import is_blank
from service.files.headers import missing_columns
from service.files.ids import tidy_id
from service.files.label_columns import USUAL_TITLES, marked_columns, usual_label_column
from service.files.reading import open_table
from service.files.row_labels import LabelOptions, LabelReader
from service.files.source import Source
from service.files.table import Record, Table, as_input, columns_for, plain_title

MAX_CHARACTERS = 100_000_000  # of all the examples, which are held in memory
MOST_UNREAD_CHARACTERS = 4_000_000  # so that they never push a request over its limit
PLACES_NAMED, GAPS_NAMED = 1_000, 20
SKIP_OPTION = "--skip-bad-rows (`?skip_bad_rows=true` over HTTP)"
# With more gaps than this, somebody chose which rows to label, and they are no random sample.
MOST_GAPS_IN_A_SAMPLE = 0.05

Fault = tuple[str, str]  # a code, and what is wrong


@dataclass
class Examples:
    rows: list[dict[str, Any]] = field(default_factory=list)
    places: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    unlabelled: int = 0  # rows that were left out for having no label
    unusable: int = 0  # rows that were left out for a fault

    @property
    def has_row_without_labels(self) -> bool:
        return any(row["label"] == [] for row in self.rows)

    def lines_of(self, rows: Sequence[str]) -> list[str]:
        """Return a notice's `rows`, with each that it names by index named by its line."""
        line_of = {f"examples[{index}]": line for index, line in enumerate(self.places)}
        return [line_of.get(row, row) for row in rows]


class _UnreadColumns:
    """The columns that the template does not name. They go along, for a later template to read."""

    def __init__(self, table: Table, column_of: dict[str, str], label_indexes: list[int]) -> None:
        used = {*label_indexes, *(table.column(name) for name in column_of.values())}
        taken = {"", "id", *column_of, *KINDS}
        self._places = {
            title.strip(): index
            for index, title in enumerate(table.header)
            if index not in used and without_prefix(title) not in taken
        }
        self._noted: list[tuple[dict[str, Any], dict[str, str]]] = []
        self._characters = 0

    def note(self, record: Record, row: dict[str, Any]) -> None:
        if self._places and self._characters <= MOST_UNREAD_CHARACTERS:
            own = {title: record.cells[index] for title, index in self._places.items()}
            cells = {title: "" if is_blank(x) else as_input(x) for title, x in own.items()}
            flat = {title: x for title, x in cells.items() if not isinstance(x, list | dict)}
            self._noted.append((row, flat))
            self._characters += len(str(flat))

    def add_to_rows(self) -> list[str]:
        """Returns a warning if they are too large to go along."""
        if self._characters > MOST_UNREAD_CHARACTERS:
            return ["The columns that the template does not name are too large to be stored."]
        for row, cells in self._noted:
            row.update(cells)
        return []


def read_examples(
    source: Source,
    fields: Sequence[str],
    options: LabelOptions,
    *,
    features: Sequence[str] = (),
    skip_unlabelled: bool = False,
    skip_bad_rows: bool = False,
    as_sample: bool = True,
) -> Examples:
    """Read the rows as `/calibrate` takes them. A refusal names every bad row.

    Rows that are to be scored `as_sample` cannot be the labelled part of a file.
    """
    column_of = columns_for(fields, source.text_column)
    text_columns = list(column_of.values())
    table, label_columns = _open(source, text_columns, options)
    if clashes := set(map(plain_title, features)) & set(map(plain_title, label_columns)):
        raise InvalidInput(
            "invalid_feature_fields",
            f"The column {clashes.pop()!r} holds the labels, so it cannot be a feature field too.",
        )
    were_guessed = not options.columns
    options = replace(options, columns=label_columns, empty_cell_means_none=not skip_unlabelled)
    reader = LabelReader(table, options, text_columns)
    found = Examples(warnings=list(table.warnings))
    if len(label_columns) > 1 and were_guessed:
        titles = ", ".join(title.strip() for title in label_columns)
        found.warnings.append(f"Each of these columns was read as a label: {titles}.")
    faults: dict[Fault, list[str]] = defaultdict(list)
    cancelled, gaps, characters = [], [], 0
    unread = _UnreadColumns(table, column_of, reader.indexes)
    for record, values in table.inputs(column_of, features):
        labels = reader.read(record)
        if labels.is_cancelled:
            cancelled.append(record.place)
            continue
        names = labels.names
        if names is None and not (record.problem or labels.fault):
            if skip_unlabelled or reader.is_gap_in_export(record):
                found.unlabelled += 1
                continue
            if values.keys() & column_of.keys():
                gaps.append(record)
        if "id" in values:
            values["id"] = tidy_id(values["id"])
        if labels.by_model:
            values["labelled_by"] = "model"
        values["label"] = names[0] if names and len(names) == 1 else names
        if labels.fault:
            faults["invalid_field", labels.fault].append(record.place)
        else:
            for fault in _faults(record, values, column_of, label_columns[0], options.multi_label):
                faults[fault].append(record.place)
        unread.note(record, values)
        found.rows.append(values)
        found.places.append(record.place)
        characters += len(str(values))
        _check_size(len(found.rows), characters)
    advice = ""
    if options.multi_label is None and any(map(reader.could_hold_several, gaps)):
        advice = " If an empty list or cell means that no label applies, pass --multi-label."
    if as_sample and is_partly_labelled(len(found.rows) - len(gaps), len(gaps)):
        raise _partly_labelled(source.path.name, [gap.place for gap in gaps], advice)
    faults |= _repeated_ids(found)
    if faults:
        _leave_out(found, faults, source.path.name, advice, is_allowed=skip_bad_rows)
    if not (found.rows or (found.unlabelled and skip_unlabelled)):
        raise InvalidInput("no_rows", f"{source.path.name} has no labelled rows under its header.")
    if found.unlabelled and not skip_unlabelled:
        found.warnings.append(f"{found.unlabelled} rows have no label yet, and were left out.")
    if cancelled:
        found.warnings.append(
            f"The labelling tool marked these as rejected or ignored, so they were left out: "
            f"{_listed(cancelled)}."
        )
    found.warnings += _given_by_a_model(found) + unread.add_to_rows()
    if as_sample and not skip_unlabelled:
        found.warnings += _perhaps_chosen(found)
    return found


def is_partly_labelled(labelled: int, unlabelled: int) -> bool:
    return unlabelled > max(1, MOST_GAPS_IN_A_SAMPLE * (labelled + unlabelled))


def _partly_labelled(file_name: str, places: list[str], advice: str) -> InvalidInput:
    detail = (
        f"{file_name} has {len(places)} rows with no label, so its labelled rows are not a random "
        "sample, and figures from them would not hold. Label those rows, or give the file to "
        "`linc pool`, which keeps the labels as answers."
    )
    return InvalidInput(
        "missing_field", f"{detail}{advice} They are: {_listed(places, GAPS_NAMED)}."
    )


def _perhaps_chosen(found: Examples) -> list[str]:
    """Warn of an export in which people labelled only some rows. It does not say how they chose."""
    by_people = sum("labelled_by" not in row for row in found.rows)
    others = found.unlabelled + len(found.rows) - by_people
    if not (by_people and is_partly_labelled(by_people, others)):
        return []
    return [
        f"The {by_people} rows that people labelled are scored as a random sample. If they came "
        "from a pool's queue, most are not one: `linc fit` scores only those that are."
    ]


def _open(source: Source, texts: list[str], options: LabelOptions) -> tuple[Table, Sequence[str]]:
    """Return the table and its label columns."""
    if options.columns:
        return open_table(source, [*texts, *options.columns]), options.columns
    titles = sorted(USUAL_TITLES, key=len)  # a refusal names the first
    table = open_table(source, *([*texts, title] for title in titles), texts)
    if usual := usual_label_column(table, options.multi_label):
        return table, [usual]
    if marked := marked_columns(table, texts):
        return table, marked
    advice = " For a column for each label, repeat --label-column."
    raise missing_columns([*texts, "label"], table.header, advice)


def _check_size(rows: int, characters: int) -> None:
    if rows > MAX_EXAMPLES:
        raise InvalidInput(
            "too_many_examples",
            f"The file has over {MAX_EXAMPLES} rows, the limit. Give a random sample.",
        )
    if characters > MAX_CHARACTERS:
        raise TooLarge(
            "file_too_large",
            f"The labelled rows have over {MAX_CHARACTERS} characters. Give a random sample.",
        )


def _faults(
    record: Record,
    values: dict[str, Any],
    column_of: dict[str, str],
    label_column: str,
    multi_label: bool | None,
) -> Iterator[Fault]:
    if record.problem:
        yield "unreadable_row", record.problem
        return
    for name, column in column_of.items():
        value = values.get(name)
        if value is None:
            yield "missing_field", f"{column!r} is empty"
        elif isinstance(value, list | dict):
            yield "invalid_field", f"{column!r} is not a text"
        elif len(str(value)) > MAX_TEXT_CHARACTERS:
            yield "text_too_long", f"{column!r} has over {MAX_TEXT_CHARACTERS} characters"
    label = values["label"]
    if label is None:
        yield "missing_field", f"{label_column!r} is empty"
    if multi_label is False and isinstance(label, list) and len(label) != 1:
        yield "invalid_field", f"The task takes one label a row, not {len(label) or 'none'}"
    try:
        Example.model_validate({"id": values.get("id"), "label": [] if label is None else label})
    except ValidationError as error:
        yield "invalid_field", f"The {error.errors()[0]['loc'][0]} is not one short line of text"


def _repeated_ids(found: Examples) -> dict[Fault, list[str]]:
    places_of_id = defaultdict(list)
    for row, place in zip(found.rows, found.places, strict=True):
        if "id" in row:
            places_of_id[str(spell(row["id"]))].append(place)
    return {
        ("duplicate_id", f"The id {name[:40]!r} is in several rows"): places
        for name, places in places_of_id.items()
        if len(places) > 1
    }


def _leave_out(
    found: Examples,
    faults: dict[Fault, list[str]],
    file_name: str,
    advice: str,
    *,
    is_allowed: bool,
) -> None:
    """Take the faulty rows out of `found`, or refuse the file."""
    bad = {place for places in faults.values() for place in places}
    causes = " ".join(
        # The parser's own sentence names its line.
        cause if code == "unreadable_row" else f"{cause}: {_listed(places)}."
        for (code, cause), places in list(faults.items())[:PLACES_NAMED]
    )
    rows, them = ("1 row", "it") if len(bad) == 1 else (f"{len(bad)} rows", "them")
    has_good_rows = len(bad) < len(found.rows)
    if not (is_allowed and has_good_rows):
        if has_good_rows:
            advice += f" To leave {them} out, pass {SKIP_OPTION}."
        raise InvalidInput(
            next(iter(faults))[0],
            f"{file_name} has {rows} that cannot be used. Mend or delete {them}. {causes}{advice}",
        )
    good = [index for index, place in enumerate(found.places) if place not in bad]
    found.rows = [found.rows[index] for index in good]
    found.places = [found.places[index] for index in good]
    found.unusable = len(bad)
    found.warnings.append(f"{rows} cannot be used. {causes}")


def _listed(places: list[str], most: int = PLACES_NAMED) -> str:
    more = len(places) - most
    return ", ".join(places[:most]) + (f" and {more} more" if more > 0 else "")


def _given_by_a_model(found: Examples) -> list[str]:
    count = sum("labelled_by" in row for row in found.rows)
    if not count:
        return []
    return [
        f"{count} rows have a model's label, so they are never scored. Where a person has checked "
        "a label, write person in a column called labelled_by."
    ]
