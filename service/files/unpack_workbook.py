"""The program that unpacks a workbook for `workbooks.py`: `python -m ... PATH [SHEET]`.

calamine holds a whole sheet in memory, empty cells included, and aborts its process if it cannot.
So it runs in a process of its own, with a limit. Standard output must be a file. It gets lists of
rows, then a list of `Sheet`s or the refusal, each pickled, and last the place where that starts.
"""

import pickle
import re
import sys
from collections.abc import Iterator
from datetime import date, datetime, time, timedelta
from pathlib import Path
from typing import Any, BinaryIO
from zipfile import ZipFile

from python_calamine import CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from service.errors import InvalidInput, ServiceError, TooLarge
from service.files.cells import ErrorCell, Formatted
from service.files.limits import CELLS_IN_ANY_FILE, check_width, too_sparse
from service.files.ods_styles import OdsStyles
from service.files.sheets import OFFSET_BYTES, Sheet, sheet_called, workbook_too_large
from service.files.styles import CellStyle, StyledRows, Styles
from service.files.xls_styles import XlsStyles
from service.files.xlsx_styles import XlsxStyles

MAX_MEMORY_BYTES = 1024**3
MAX_UNPACKED_MEGABYTES = 100
MAX_CHARACTERS = 200_000_000  # a text that many cells share is stored only once
CHARACTERS_AT_ONCE = 200_000
LARGEST_EXACT_NUMBER = 10**15
SHOWS_HOURS = re.compile(r'"[^"]*"|\[[^\]]*\]|\\.|([hH])')


def unpack(path: Path, only: str | None, output: BinaryIO) -> list[Sheet]:
    """Write the rows of the sheet `only`, or of every sheet."""
    with path.open("rb") as file:  # an xls file may have a zip inside it, so look at the start
        archive = ZipFile(path) if file.read(2) == b"PK" else None
    if archive:
        _check_size(archive)
    with path.open("rb") as file:  # from a file, calamine goes by content and not by the ending
        book = CalamineWorkbook.from_filelike(file)
    sheets = [
        Sheet(each.name, is_hidden=each.visible != SheetVisibleEnum.Visible)
        for each in book.sheets_metadata
        if each.typ == SheetTypeEnum.WorkSheet
    ]
    styles = _styles_of(path, archive)
    for sheet in sheets if only is None else [sheet_called(only, sheets)]:
        cells = book.get_sheet_by_name(sheet.title)
        _write_sheet(sheet, cells, styles.rows(sheet.title) if styles else iter(()), output)
    return sheets


def _styles_of(path: Path, archive: ZipFile | None) -> Styles | None:
    if archive is None:
        return XlsStyles(path)
    if "content.xml" in archive.namelist():
        return OdsStyles(archive)
    return XlsxStyles(archive) if "xl/workbook.xml" in archive.namelist() else None  # xlsb


def _check_size(archive: ZipFile) -> None:
    megabytes = sum(part.file_size for part in archive.infolist()) / 1e6
    if megabytes > MAX_UNPACKED_MEGABYTES:
        raise TooLarge(
            "file_too_large",
            f"The workbook unpacks to {megabytes:.0f} MB, and the limit is "
            f"{MAX_UNPACKED_MEGABYTES} MB. Save the sheet as CSV, or split it.",
        )


def _write_sheet(sheet: Sheet, cells: CalamineSheet, styles: StyledRows, output: BinaryIO) -> None:
    if cells.end is None:
        return
    last_row, last_column = cells.end
    sheet.width = last_column + 1
    check_width(sheet.width)
    if (last_row + 1) * sheet.width > CELLS_IN_ANY_FILE:
        raise too_sparse(sheet.width)
    for (top, left), (bottom, _) in cells.merged_cell_ranges or ():
        if bottom > top and left < sheet.width:
            sheet.merged_down.setdefault(top + 1, {})[left] = bottom + 1
    part, size = [], 0
    for number, row in _rows(cells, styles, sheet.width):
        part.append((number, row))
        size += len(row) + sum(len(cell) for cell in row if isinstance(cell, str))
        if size > CHARACTERS_AT_ONCE:
            _write_part(sheet, part, output)
            part, size = [], 0
    _write_part(sheet, part, output)


def _write_part(sheet: Sheet, part: list[tuple[int, list[Any]]], output: BinaryIO) -> None:
    sheet.offsets.append(output.tell())
    pickle.dump(part, output)
    if output.tell() > MAX_CHARACTERS:
        raise workbook_too_large()


def _rows(cells: CalamineSheet, styles: StyledRows, width: int) -> Iterator[tuple[int, list[Any]]]:
    """Yield each row that has a value. calamine starts at the first column that has one."""
    styled_number, styled = 0, dict[int, CellStyle]()
    for number, values in enumerate(cells.iter_rows(), start=1):
        while styled_number < number:
            styled_number, styled = next(styles, (sys.maxsize, {}))
        own_styles = styled if styled_number == number else {}
        if values.count("") == len(values) and not own_styles:
            continue
        row = [None] * (width - len(values)) + [*map(_plain, values)]
        for column, style in own_styles.items():
            if column < width:
                row[column] = _styled(row[column], *style)
        if row.count(None) < width:
            yield number, row


def _plain(value: Any) -> Any:
    if isinstance(value, float) and value.is_integer() and abs(value) < LARGEST_EXACT_NUMBER:
        return int(value)
    return None if value == "" else value


def _styled(value: Any, number_format: str | None, error: str | None) -> Any:
    if error:
        return ErrorCell(error)
    if number_format is None or isinstance(value, bool):
        return value
    if type(value) is date and any(SHOWS_HOURS.findall(number_format)):
        value = datetime.combine(value, time())  # calamine takes midnight for a day
    if isinstance(value, int | float | date | time | timedelta):
        return Formatted(value, number_format)
    return value


def _limit_memory() -> None:
    if sys.platform == "linux":  # other systems do not enforce it
        import resource

        present, most = resource.getrlimit(resource.RLIMIT_AS)
        if present == resource.RLIM_INFINITY or present > MAX_MEMORY_BYTES:
            resource.setrlimit(resource.RLIMIT_AS, (MAX_MEMORY_BYTES, most))
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))


def main(path: str, only: str | None = None) -> None:
    _limit_memory()
    output = sys.stdout.buffer
    result: list[Sheet] | ServiceError
    try:
        result = unpack(Path(path), only, output)
    except ServiceError as error:
        result = error
    except MemoryError:
        result = workbook_too_large()
    except BaseException as error:  # damage shows in many ways, and a Rust panic is no Exception
        if "limit exceeded" in str(error):
            result = workbook_too_large()
        else:
            result = InvalidInput(
                "unreadable_file",
                "The file is not an Excel or OpenDocument workbook, is damaged, or has a password.",
            )
    start = output.tell()
    pickle.dump(result, output)
    output.write(start.to_bytes(OFFSET_BYTES))


if __name__ == "__main__":
    main(*sys.argv[1:])
