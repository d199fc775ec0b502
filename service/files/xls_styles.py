"""The number formats and errors in a workbook of Excel 97 to 2003."""

import sys
from pathlib import Path

import xlrd

from service.files.styles import PLAIN_FORMATS, CellStyle, StyledRows


class XlsStyles:
    def __init__(self, path: Path) -> None:
        self._book = xlrd.open_workbook(
            path, logfile=sys.stderr, formatting_info=True, on_demand=True, ragged_rows=True
        )

    def rows(self, title: str) -> StyledRows:
        book = self._book
        for number, cells in enumerate(book.sheet_by_name(title).get_rows(), start=1):
            styles = {}
            for column, cell in enumerate(cells):
                if cell.ctype == xlrd.XL_CELL_ERROR:
                    styles[column] = CellStyle(None, xlrd.error_text_from_code[cell.value])
                elif cell.ctype in (xlrd.XL_CELL_NUMBER, xlrd.XL_CELL_DATE):
                    code = book.format_map[book.xf_list[cell.xf_index].format_key].format_str
                    if code not in PLAIN_FORMATS:
                        styles[column] = CellStyle(code)
            yield number, styles
