"""The number formats and errors in an xlsx workbook."""

import posixpath
from functools import cache
from string import digits
from xml.etree.ElementTree import Element, fromstring, iterparse
from zipfile import ZipFile

from service.files.styles import PLAIN_FORMATS, CellStyle, StyledRows

# The formats that a file names only by their number, as in openpyxl, which is slow to load.
BUILT_IN_FORMATS = {
    1: "0",
    2: "0.00",
    3: "#,##0",
    4: "#,##0.00",
    5: '"$"#,##0_);("$"#,##0)',
    6: '"$"#,##0_);[Red]("$"#,##0)',
    7: '"$"#,##0.00_);("$"#,##0.00)',
    8: '"$"#,##0.00_);[Red]("$"#,##0.00)',
    9: "0%",
    10: "0.00%",
    11: "0.00E+00",
    12: "# ?/?",
    13: "# ??/??",
    14: "mm-dd-yy",
    15: "d-mmm-yy",
    16: "d-mmm",
    17: "mmm-yy",
    18: "h:mm AM/PM",
    19: "h:mm:ss AM/PM",
    20: "h:mm",
    21: "h:mm:ss",
    22: "m/d/yy h:mm",
    37: "#,##0_);(#,##0)",
    38: "#,##0_);[Red](#,##0)",
    39: "#,##0.00_);(#,##0.00)",
    40: "#,##0.00_);[Red](#,##0.00)",
    45: "mm:ss",
    46: "[h]:mm:ss",
    47: "mmss.0",
    48: "##0.0E+0",
}


def _linked_parts(archive: ZipFile, part: str) -> dict[str, tuple[str, str]]:
    """Return the kind and the path of each part that `part` links to, by the link's id."""
    folder, name = posixpath.split(part)
    links = fromstring(archive.read(posixpath.join(folder, "_rels", f"{name}.rels")))
    return {
        link.attrib["Id"]: (
            posixpath.basename(link.attrib["Type"]),
            posixpath.normpath(posixpath.join(folder, link.attrib["Target"])).lstrip("/"),
        )
        for link in links
    }


class XlsxStyles:
    """Names are matched in any namespace, since Strict Open XML has its own."""

    def __init__(self, archive: ZipFile) -> None:
        self._archive = archive
        book = dict(_linked_parts(archive, "").values())["officeDocument"]
        parts = _linked_parts(archive, book)
        self._sheet_parts = {
            sheet.attrib["name"]: parts[value][1]
            for sheet in fromstring(archive.read(book)).iterfind("{*}sheets/{*}sheet")
            for key, value in sheet.attrib.items()
            if key.endswith("}id")
        }
        styles = dict(parts.values()).get("styles")
        self._formats = _number_formats(fromstring(archive.read(styles))) if styles else {}

    def rows(self, title: str) -> StyledRows:
        number = 0
        with self._archive.open(self._sheet_parts[title]) as part:
            for _, node in iterparse(part):
                if node.tag.endswith("}row"):
                    number = int(node.get("r", number + 1))
                    yield number, self._styles_in(node)
                    node.clear()

    def _styles_in(self, row: Element) -> dict[int, CellStyle]:
        styles, column = {}, 0
        for cell in row:
            reference = cell.get("r")
            column = _column_number(reference.rstrip(digits)) if reference else column + 1
            number_format = self._formats.get(cell.get("s", "0"))
            error = cell.findtext("{*}v") if cell.get("t") == "e" else None
            if number_format or error:
                styles[column - 1] = CellStyle(number_format, error)
        return styles


@cache
def _column_number(letters: str) -> int:
    number = 0
    for letter in letters.upper():
        number = number * 26 + ord(letter) - ord("A") + 1
    return number


def _number_formats(styles: Element) -> dict[str, str]:
    """Return the format of each style that has one, by the style's number."""
    codes = {str(number): code for number, code in BUILT_IN_FORMATS.items()}
    for custom in styles.iterfind("{*}numFmts/{*}numFmt"):
        codes[custom.attrib["numFmtId"]] = custom.attrib["formatCode"]
    formats = {}
    for number, style in enumerate(styles.iterfind("{*}cellXfs/{*}xf")):
        code = codes.get(style.get("numFmtId", "0"), "General")
        if code not in PLAIN_FORMATS:
            formats[str(number)] = code
    return formats
