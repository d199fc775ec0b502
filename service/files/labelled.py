"""From a table and its predictions to the same table with labels.

The command line does this with a file of its own, and the service with one that it has kept.
"""

from collections.abc import Iterable, Iterator
from itertools import islice

from linc.columns import ResultColumns
from service.errors import InvalidInput
from service.files.blocks import Block
from service.files.output import Output, Part, rows_at_once
from service.files.table import Record, Table

NOT_REACHED = {"code": "not_reached", "detail": "The job ended before it came to this row."}

Answered = Iterator[tuple[list[Record], Block]]  # some of a table's rows, and their predictions


def _file_changed() -> InvalidInput:
    return InvalidInput("file_changed", "The file changed while it was read. Run this again.")


def beside(table: Table, blocks: Iterable[Block], *, is_complete: bool = True) -> Answered:
    """Pair the rows with their predictions. Unless those are complete, the rest get an error."""
    rest, size = table.records(), rows_at_once(len(table.header))
    for whole in blocks:
        for start in range(0, whole.count, size):
            block = whole.part(start, start + size)
            records = list(islice(rest, block.count))
            if len(records) < block.count:
                raise _file_changed()
            _word_errors(records, block)
            yield records, block
    while records := list(islice(rest, size)):
        if is_complete:
            raise _file_changed()
        yield records, Block(len(records), {"error": [NOT_REACHED for _ in records]})


def _word_errors(records: list[Record], block: Block) -> None:
    """Have each error speak of the file's line, and not of a request's input."""
    for record, error in zip(records, block.fields.get("error", ()), strict=False):
        if error and record.problem:
            error.update(code="unreadable_row", detail=record.problem)
        elif error and error["code"] == "missing_field":
            error["detail"] = f"There is no text in {record.place}."


def labelled_table(table: Table, rows: Answered, columns: ResultColumns) -> Output:
    """Return the table's own columns, and then ours."""

    def parts() -> Iterator[Part]:
        for records, block in rows:
            own = zip(*[record.cells for record in records], strict=True)
            yield [*own, *columns.values(block.__getitem__)]

    header = [*table.header, *columns.titles_after(table.header)]
    return Output(header, parts(), columns.kinds, table.parquet_file)
