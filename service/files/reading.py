"""Opens a file of any format as a table."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import islice
from typing import Any

from service.errors import InvalidInput
from service.files.cells import ABSENT
from service.files.grids import Choices, delimited_table, sheet_table
from service.files.headers import missing_columns
from service.files.json_rows import Item, NotJson, json_items, json_lines
from service.files.limits import MAX_COLUMNS, check_width, rows_that_fit, too_many_rows, too_sparse
from service.files.source import Source
from service.files.table import Record, Table

WORKBOOK_ENDINGS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
JSON_LINES_ENDINGS = (".jsonl", ".ndjson")
READ_ENDINGS = (".csv", ".tsv", ".txt", ".json", ".parquet", *JSON_LINES_ENDINGS, *WORKBOOK_ENDINGS)
ROWS_SEARCHED_FOR_A_PATH = 20_000


def open_table(source: Source, *choices: Sequence[str]) -> Table:
    """Find the table that has the columns of the first choice, or failing that of the next.

    An empty choice takes whatever looks like a header. A file whose ending is not known is read
    as delimited text.
    """
    path, ending = source.path, source.path.suffix.lower()
    if ending == ".numbers":
        raise InvalidInput("unreadable_file", "Numbers files are not read. Export it as .xlsx.")
    if ending in WORKBOOK_ENDINGS:
        return sheet_table(source, choices)
    check_no_sheet(source.sheet)
    if ending == ".parquet":
        from service.files.parquet import parquet_table  # pyarrow is slow to load

        return _having(parquet_table(path, source.most_rows), choices)
    if ending == ".json":
        return _json_table(source, choices, partial(json_items, path, source.encoding), "item")
    if ending in JSON_LINES_ENDINGS:
        return _json_table(source, choices, partial(json_lines, path, source.encoding), "line")
    return delimited_table(source, choices)


def check_no_sheet(sheet: str | None) -> None:
    if sheet is not None:
        raise InvalidInput("unknown_sheet", "Only a workbook has sheets. Name none.")


def has_column(table: Table, name: str) -> bool:
    """Tell whether the table has the column, or some row has something at that path."""
    if table.columns_called(name):
        return True
    read = table.reader(name)
    records = islice(table.records(), ROWS_SEARCHED_FOR_A_PATH)
    return read is not None and any(read(record.cells) is not None for record in records)


def _having(table: Table, choices: Choices) -> Table:
    if not any(all(has_column(table, name) for name in columns) for columns in choices):
        raise missing_columns(choices[0], table.header)
    return table


def _json_table(
    source: Source, choices: Choices, read: Callable[[], Iterator[Item]], unit: str
) -> Table:
    """Make a column of each key that any row has. A bare value is a row's text."""
    text_column = choices[0][0]
    keys: dict[str, Any] = {}
    first_problem, count = None, 0
    for count, (_, value) in enumerate(read(), start=1):
        if isinstance(value, dict):
            if not value.keys() <= keys.keys():
                keys |= dict.fromkeys(islice(value, MAX_COLUMNS + 1))
                check_width(len(keys))
        elif isinstance(value, NotJson):
            first_problem = first_problem or value.problem
        else:
            keys[text_column] = None
        if source.most_rows and count > source.most_rows:
            raise too_many_rows(source.most_rows)
    header = list(keys)
    if count > rows_that_fit(len(header), source.path.stat().st_size):
        raise too_sparse(len(header))
    if first_problem and not header:
        raise InvalidInput("unreadable_file", first_problem)

    def records() -> Iterator[Record]:
        for number, value in read():
            problem = None
            if isinstance(value, NotJson):
                problem = value.problem
                value = {}
            elif not isinstance(value, dict):
                value = {text_column: value}
            yield Record(f"{unit} {number}", [value.get(key, ABSENT) for key in header], problem)

    return _having(Table(header, records, has_lists=True), choices)
