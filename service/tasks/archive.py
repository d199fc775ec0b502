"""The file that moves a task: JSON lines, each a record, and a checksum at the end. It blocks."""

import hashlib
import zlib
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from pydantic_core import from_json, to_json

from service.context import Context
from service.errors import InvalidInput, NotFound
from service.store.transfer import TableRow, read_task, upgraded, write_task
from service.tasks.archive_records import RECORDS, check_records

FORMAT = 3
# The schema revision of each earlier format that could be exported.
EARLIER_FORMATS = {2: "0006"}
OPENING = b'{"linc_task_format":'
LONGEST_LINE_BYTES = 256 * 1024 * 1024
# What reading a damaged or edited file can raise.
DAMAGE = (ValueError, LookupError, TypeError, AttributeError, ArithmeticError, NotFound, zlib.error)


def export_task(context: Context, task: str, path: Path) -> None:
    _write(read_task(context.engine, task), path)


def _write(rows: Iterable[TableRow], path: Path) -> None:
    checksum = hashlib.sha256()
    with path.open("wb") as file:
        file.write(OPENING + b"%d}\n" % FORMAT)
        for table, row in rows:
            line = b'{"%s":%s}\n' % (table.encode(), to_json(RECORDS[table](**row)))
            checksum.update(line)
            file.write(line)
        file.write(to_json({"sha256": checksum.hexdigest()}) + b"\n")


def import_task(context: Context, task: str, path: Path) -> None:
    """The file is checked first, so that a bad one does not hold up the database."""

    def records() -> Iterator[tuple[str, Any]]:
        return ((table, RECORDS[table].model_validate_json(line)) for table, line in _lines(path))

    try:
        if revision := EARLIER_FORMATS.get(_format_of(path)):
            earlier = ((table, from_json(line)) for table, line in _lines(path))
            with upgraded(path.parent, revision, earlier) as engine:
                _write(read_task(engine, "task"), path)
        check_records(records())
    except DAMAGE as error:
        raise _unusable("It is damaged, or has been edited.") from error
    write_task(context.engine, task, ((table, row.model_dump()) for table, row in records()))


def _format_of(path: Path) -> int:
    with path.open("rb") as file:
        opening = file.readline(100)
    if not opening.startswith(OPENING):
        raise _unusable("It is not from GET /tasks/{task}/export.")
    number: int = from_json(opening)["linc_task_format"]
    if number != FORMAT and number not in EARLIER_FORMATS:
        raise _unusable("It is from a later release. Upgrade this service.")
    return number


def _lines(path: Path) -> Iterator[tuple[str, bytes]]:
    """Each record's table and JSON. It raises at the end unless the checksum is there and right."""
    checksum = hashlib.sha256()
    with path.open("rb") as file:
        file.readline(100)
        for whole in iter(partial(file.readline, LONGEST_LINE_BYTES), b""):
            line = whole.rstrip(b"\r\n")
            if not line.endswith(b"}"):
                break
            table, _, rest = line.removeprefix(b'{"').partition(b'":')
            if table == b"sha256":
                if from_json(line)["sha256"] != checksum.hexdigest():
                    raise ValueError("another checksum")
                return
            checksum.update(line + b"\n")
            yield table.decode(), rest[:-1]
    raise _unusable("It is cut short.")


def _unusable(why: str) -> InvalidInput:
    return InvalidInput("invalid_export", f"The file cannot be imported. {why}")
