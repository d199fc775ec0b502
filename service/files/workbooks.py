"""A workbook's sheets as numbered rows, holding what a person sees in them."""

import os
import pickle
import subprocess
import sys
import weakref
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

from service.errors import ServiceError
from service.files.cells import is_empty
from service.files.sheets import OFFSET_BYTES, Sheet, workbook_too_large
from service.files.table import Line

# With -P, a folder called `service` in the user's directory is not taken for ours.
UNPACK = [sys.executable, "-P", "-m", "service.files.unpack_workbook"]


class Workbook:
    """Unpacks the sheet `only`, or all of them, to a temporary file that has no name."""

    def __init__(self, path: Path, only: str | None) -> None:
        self._file = TemporaryFile()  # noqa: SIM115  it lasts as long as the workbook
        weakref.finalize(self, self._file.close)
        arguments = [str(path)] if only is None else [str(path), only.replace("\0", " ")]
        done = subprocess.run(
            [*UNPACK, *arguments],
            stdin=subprocess.DEVNULL,
            stdout=self._file,
            stderr=subprocess.PIPE,
        )
        if done.returncode < 0:  # killed, or aborted for want of memory
            raise workbook_too_large()
        if done.returncode:
            raise OSError(f"The workbook could not be unpacked: {done.stderr.decode()[-500:]}")
        self._file.seek(-OFFSET_BYTES, os.SEEK_END)
        result = self._load(int.from_bytes(self._file.read()))
        if isinstance(result, ServiceError):
            raise result
        self.sheets: list[Sheet] = result

    def _load(self, offset: int) -> Any:
        self._file.seek(offset)
        return pickle.load(self._file)

    def lines(self, sheet: Sheet) -> Iterator[Line]:
        for offset in sheet.offsets:
            yield from self._load(offset)

    def lines_under(self, sheet: Sheet, header: int) -> Iterator[Line]:
        """Yield the rows under the header. A cell that is merged down is in each of its rows."""
        header_ends = max(sheet.merged_down.get(header, {}).values(), default=header)
        spreading: dict[int, tuple[int, Any]] = {}
        for number, cells in self.lines(sheet):
            if number <= header_ends or all(map(is_empty, cells)):
                continue
            spreading = {column: span for column, span in spreading.items() if span[0] >= number}
            for column, (_, value) in spreading.items():
                cells[column] = value
            for column, bottom in sheet.merged_down.get(number, {}).items():
                spreading[column] = bottom, cells[column]
            yield number, cells
