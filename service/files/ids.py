"""Knows an id again after another tool has respelled it."""

import re
from typing import Any

WHOLE_NUMBER_WITH_POINT = re.compile(r"(\d+)\.0+")


def tidy_id(given: Any) -> Any:
    """Remove the spaces, and the `.0` that a data frame gives to whole numbers beside a gap."""
    if not isinstance(given, str):
        return given
    found = WHOLE_NUMBER_WITH_POINT.fullmatch(given.strip())
    return found[1] if found else given.strip()
