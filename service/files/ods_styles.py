"""The number formats in an OpenDocument sheet, worked out from the text that each cell shows."""

import re
from xml.etree.ElementTree import Element, iterparse
from zipfile import ZipFile

from service.files.styles import CellStyle, StyledRows

TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
OFFICE = "{urn:oasis:names:tc:opendocument:xmlns:office:1.0}"
SHOWN_NUMBER = re.compile(r"-?(\d+)(?:[.,](\d+))?\s?(%?)")


class OdsStyles:
    def __init__(self, archive: ZipFile) -> None:
        self._archive = archive

    def rows(self, title: str) -> StyledRows:
        is_wanted, number = False, 0
        with self._archive.open("content.xml") as part:
            for event, node in iterparse(part, ("start", "end")):
                if event == "start" and node.tag == f"{TABLE}table":
                    is_wanted = node.get(f"{TABLE}name") == title
                elif event == "end" and node.tag == f"{TABLE}table-row":
                    if is_wanted:
                        styles = _styles_in(node)
                        repeats = int(node.get(f"{TABLE}number-rows-repeated", 1))
                        for offset in range(repeats if styles else 0):
                            yield number + offset + 1, styles
                        number += repeats
                    node.clear()


def _styles_in(row: Element) -> dict[int, CellStyle]:
    styles: dict[int, CellStyle] = {}
    column = 0
    for cell in row:
        repeats = int(cell.get(f"{TABLE}number-columns-repeated", 1))
        if code := _format_of(cell):
            styles |= dict.fromkeys(range(column, column + repeats), CellStyle(code))
        column += repeats
    return styles


def _format_of(cell: Element) -> str | None:
    """Return Excel's code for a number that is shown with padding zeros or as a percentage."""
    value = cell.get(f"{OFFICE}value")
    shown = SHOWN_NUMBER.fullmatch(cell.findtext("{*}p") or "")
    if value is None or shown is None:
        return None
    whole, decimals, percent = shown.groups("")
    if not percent and float(f"{whole}.{decimals}") != abs(float(value)):
        return None  # it is rounded, or has a thousands separator
    is_padded = len(whole) > 1 and whole.startswith("0")
    if not (percent or is_padded or decimals.endswith("0")):
        return None
    code = "0".zfill(len(whole)) if is_padded else "0"
    if decimals:
        code += "." + "0".zfill(len(decimals))
    return code + percent
