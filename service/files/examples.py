"""A file's labelled rows, with the line that each came from."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from pydantic import ValidationError

from linc.schemas.common import MAX_EXAMPLES, MAX_TEXT_CHARACTERS, Example, spell
from service.errors import InvalidInput, TooLarge
from service.files.headers import missing_columns
from service.files.ids import tidy_id
from service.files.label_columns import USUAL_TITLES, marked_columns, usual_label_column
from service.files.reading import open_table
from service.files.row_labels import LabelOptions, LabelReader
from service.files.source import Source
from service.files.table import Record, Table, columns_for, plain_title

EXAMPLE_BY_INDEX = re.compile(r"\bexamples\[(\d+)\]")
MAX_CHARACTERS = 100_000_000  # of all the examples, which are held in memory
PLACES_NAMED = 1_000

Fault = tuple[str, str]  # a code, and what is wrong


@dataclass
class Examples:
    rows: list[dict[str, Any]] = field(default_factory=list)
    places: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    unlabelled: int = 0  # rows that were left out for having no label
    unusable: int = 0  # rows that were left out for a fault

    def by_line(self, message: str) -> str:
        """Return the service's message, with each row that it names by index named by its line."""

        def place(found: re.Match[str]) -> str:
            index = int(found[1])
            return self.places[index] if index < len(self.places) else found[0]

        return EXAMPLE_BY_INDEX.sub(place, message)


def read_examples(
    source: Source,
    fields: Sequence[str],
    options: LabelOptions,
    *,
    features: Sequence[str] = (),
    skip_unlabelled: bool = False,
    skip_bad_rows: bool = False,
) -> Examples:
    """Read the rows as `/calibrate` takes them. A refusal names every bad row."""
    column_of = columns_for(fields, source.text_column)
    text_columns = list(column_of.values())
    table, label_columns = _open(source, text_columns, options)
    if clashes := set(map(plain_title, features)) & set(map(plain_title, label_columns)):
        raise InvalidInput(
            "invalid_feature_fields",
            f"The column {clashes.pop()!r} holds the labels, so it cannot be a feature field too.",
        )
    reader = LabelReader(table, replace(options, columns=label_columns), text_columns)
    found = Examples(warnings=list(table.warnings))
    if len(label_columns) > 1 and not options.columns:
        titles = ", ".join(title.strip() for title in label_columns)
        found.warnings.append(f"Each of these columns was read as a label: {titles}.")
    faults: dict[Fault, list[str]] = defaultdict(list)
    cancelled, characters = [], 0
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
            if reader.says_no_label_applies(record):
                names = []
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
        found.rows.append(values)
        found.places.append(record.place)
        characters += len(str(values))
        _check_size(len(found.rows), characters)
    faults |= _repeated_ids(found)
    if faults:
        _leave_out(found, faults, source.path.name, is_allowed=skip_bad_rows)
    if not (found.rows or (found.unlabelled and skip_unlabelled)):
        raise InvalidInput("no_rows", f"{source.path.name} has no labelled rows under its header.")
    if found.unlabelled and not skip_unlabelled:
        found.warnings.append(f"{found.unlabelled} rows have no label yet, and were left out.")
    if cancelled:
        found.warnings.append(
            f"The labelling tool marked these as rejected or ignored, so they were left out: "
            f"{_listed(cancelled)}."
        )
    found.warnings += _given_by_a_model(found)
    if options.multi_label is None:
        found.warnings += _perhaps_unlabelled(found)
    return found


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
    found: Examples, faults: dict[Fault, list[str]], file_name: str, *, is_allowed: bool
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
        advice = f" To leave {them} out, pass --skip-bad-rows (`?skip_bad_rows=true` over HTTP)."
        raise InvalidInput(
            next(iter(faults))[0],
            f"{file_name} has {rows} that cannot be used. Mend or delete {them}. {causes}"
            + (advice if has_good_rows else ""),
        )
    good = [index for index, place in enumerate(found.places) if place not in bad]
    found.rows = [found.rows[index] for index in good]
    found.places = [found.places[index] for index in good]
    found.unusable = len(bad)
    found.warnings.append(f"{rows} cannot be used. {causes}")


def _listed(places: list[str]) -> str:
    more = len(places) - PLACES_NAMED
    return ", ".join(places[:PLACES_NAMED]) + (f" and {more} more" if more > 0 else "")


def _given_by_a_model(found: Examples) -> list[str]:
    count = sum("labelled_by" in row for row in found.rows)
    if not count:
        return []
    return [
        f"{count} rows have a model's label, so they are never scored. Where a person has checked "
        "a label, write person in a column called labelled_by."
    ]


def _perhaps_unlabelled(found: Examples) -> list[str]:
    """Warn of empty lists: labelling tools export one for a row that nobody has looked at."""
    sizes = [len(row["label"]) if isinstance(row["label"], list) else 1 for row in found.rows]
    empty = [place for place, size in zip(found.places, sizes, strict=True) if not size]
    if not empty or max(sizes) > 1:
        return []
    return [
        f"No label was taken as the right answer for {_listed(empty)}. "
        "If those are only not labelled yet, delete them and calibrate again."
    ]
