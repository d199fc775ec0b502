"""Knows an id or a cell again after another tool has respelled it."""

import re
import unicodedata
from decimal import Decimal
from typing import Any

from linc.schemas.common import spell
from service.files.cells import as_text
from service.files.formulas import unguarded

WHOLE_NUMBER_WITH_POINT = re.compile(r"(\d+)\.0+")
NUMBER = re.compile(r"[+-]?(\d++\.?\d*+|\.\d++)(e[+-]?\d{1,2})?", re.ASCII)
ISO_TIME = re.compile(r"(\d{4}-\d\d-\d\d)[t ](\d\d:\d\d:\d\d)(?:\.0+)?z?")
# A spreadsheet writes a number of twelve digits or more so, and the digits that it drops are lost.
ROUNDED_NUMBER = re.compile(r"\d[.,]\d+[eE]\+(1[1-9]|[2-9]\d)")


def tidy_id(given: Any) -> Any:
    """Remove the spaces, and the `.0` that a data frame gives to whole numbers beside a gap."""
    if not isinstance(given, str):
        return given
    found = WHOLE_NUMBER_WITH_POINT.fullmatch(given.strip())
    return found[1] if found else given.strip()


def one_spelling(cell: Any) -> str:
    """Return the same text for `007`, `7.0` and `7e+00`, for `TRUE` and `true`, and the like."""
    text = unicodedata.normalize("NFC", unguarded(as_text(spell(cell))))
    text = " ".join(text.casefold().split())
    if NUMBER.fullmatch(text):
        digits = f"{Decimal(text):f}"
        return digits.rstrip("0").rstrip(".") if "." in digits else digits
    if moment := ISO_TIME.fullmatch(text):
        day, time = moment.groups()
        return day if time == "00:00:00" else f"{day} {time}"
    return text
