"""A cell's labels, in the forms that people and labelling tools write them."""

import ast
import csv
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from pydantic_core import from_json

from linc.schemas.common import MAX_LABELS, MAX_NAME_CHARACTERS
from linc.spellings import plain_spelling
from service.files.cells import as_text, is_empty

MARKS = {
    **dict.fromkeys(("true", "yes", "y", "x", "✓", "✔"), True),
    **dict.fromkeys(("false", "no", "n"), False),
}
ITEM = re.compile(r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\"""")
# As Python prints a list, a tuple or a set; as NumPy does, without commas; and as R does.
PRINTED_LIST = re.compile(rf"(?:c\(|[\[({{])\s*+(?:(?:{ITEM.pattern})\s*+,?\s*+)++[\])}}]")
PRINTED_NUMBERS = re.compile(r"[\[(]\s*+((?:(?:[\d.]++|True|False)[,\s]*+){2,}+)[\])]")
# As Java, Spark and Postgres print one.
UNQUOTED_LIST = re.compile(r"\[([^\[\]]*)\]|\{([^{}:]*)\}")
# Where Label Studio and others keep the labels in an object.
LABEL_KEYS = ("choices", "taxonomy", "labels", "label", "value", "result")
MOST_PARTS_IN_A_NAME = 10
LONGEST_LIST = MAX_LABELS * MAX_NAME_CHARACTERS


class LabelPath(NamedTuple):
    """A label with the broader ones above it."""

    parents: tuple[str, ...]
    name: Any


def mark(cell: Any) -> bool | None:
    """Tell whether a cell in a label's own column says that the row has it, or None for neither."""
    if is_empty(cell):
        return False
    text = as_text(cell).strip().casefold()
    with suppress(ValueError):
        return {0.0: False, 1.0: True}.get(float(text))
    return MARKS.get(text)


def written_out(cell: Any) -> Any:
    """Return the list or object that a text spells, as it does in a CSV; or else the cell."""
    if not isinstance(cell, str) or len(cell) > LONGEST_LIST:
        return cell
    text = cell.strip()
    if not text.endswith(("]", "}", ")")):
        return cell
    with suppress(ValueError):
        return from_json(text, allow_inf_nan=False)
    with suppress(ValueError, SyntaxError):
        if PRINTED_LIST.fullmatch(text):
            return [ast.literal_eval(item) for item in ITEM.findall(text)]
    with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        if text.startswith(("[{'", "{'", "[['")):  # a tool's object, as Python prints it
            return ast.literal_eval(text)
    return cell


def unquoted_list(cell: Any) -> str | None:
    """Return what is between the brackets of a list such as `[billing, delivery]`."""
    found = UNQUOTED_LIST.fullmatch(cell.strip()) if isinstance(cell, str) else None
    return None if found is None else found[1] or found[2] or ""


def numbers_in(cell: Any) -> list[float] | None:
    """Return the cell's numbers, if it is a list of two or more and holds nothing else."""
    if isinstance(cell, str) and (printed := PRINTED_NUMBERS.fullmatch(cell.strip())):
        cell = printed[1].replace(",", " ").replace("True", "1").replace("False", "0").split()
    if isinstance(cell, list) and len(cell) > 1:
        with suppress(TypeError, ValueError, OverflowError):
            return [float(item) for item in cell]
    return None


def split_names(text: str, separator: str, declared: Collection[str]) -> list[str]:
    """Split at the separator, but not inside a name. `declared` are in their plain spellings."""
    if separator == "," and '"' in text and text.isprintable():
        parts = next(csv.reader([text], skipinitialspace=True))
    else:
        parts = text.split(separator)
    names, start = [], 0
    while start < len(parts):
        longest = min(len(parts), start + MOST_PARTS_IN_A_NAME) if declared else start + 1
        for end in range(longest, start, -1):
            name = separator.join(parts[start:end]).strip()
            if end == start + 1 or plain_spelling(name) in declared:
                break
        if name:
            names.append(name)
        start = end
    return names


def paths_in(value: Any) -> Iterator[LabelPath]:
    """Yield each label in a list or in a labelling tool's object. What is neither is one label."""
    if isinstance(value, dict):
        if value and None not in map(mark, value.values()) and "label" not in value:  # as spaCy's
            yield from (LabelPath((), name) for name, cell in value.items() if mark(cell))
        elif key := next((key for key in LABEL_KEYS if key in value), None):
            yield from paths_in(value[key])
        elif value:
            yield LabelPath((), value)
    elif isinstance(value, list):
        for item in value:
            if isinstance(item, list) and item and all(isinstance(step, str) for step in item):
                yield LabelPath(tuple(item[:-1]), item[-1])
            elif isinstance(item, dict):
                yield from paths_in(item)
            else:
                yield LabelPath((), item)
    else:
        yield LabelPath((), value)
