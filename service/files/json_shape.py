"""Limits on what a JSON body holds, checked before it is parsed.

Parsing cannot be interrupted, and its time and memory follow the number of values, not of bytes.
"""

import re
from collections.abc import Iterator

from service.errors import InvalidInput, TooLarge

MAX_CONTAINERS = 1_000_000
MAX_VALUES = 3_000_000
MAX_KEYS_OF_AN_OBJECT = 20_000  # a spreadsheet has up to 16,384 columns
# No shorter body can pass a limit. Other threads get their turn after each such slice.
SLICE_BYTES = 64 * 1024

BRACKET = re.compile(rb"([\[\]{}])")


def check_shape(content: bytes) -> None:
    """Refuse a body with too many containers, values, or keys in one object.

    It only counts punctuation. Whether the body is JSON at all is for the parser to say.
    """
    containers = values = 0
    key_counts = [0]  # a stack, with an entry for each container that is open
    for outline in _outside_strings(content):
        containers += outline.count(b"{") + outline.count(b"[")
        values += outline.count(b",")
        _check_count(containers, MAX_CONTAINERS, "objects and lists")
        _check_count(values, MAX_VALUES, "values")
        for part in BRACKET.split(outline):
            if part in {b"{", b"["}:
                key_counts.append(0)
            elif part in {b"}", b"]"} and len(key_counts) > 1:
                key_counts.pop()
            else:
                key_counts[-1] += part.count(b":")
                if key_counts[-1] > MAX_KEYS_OF_AN_OBJECT:
                    raise InvalidInput(
                        "unknown_field",
                        f"An object in the body has over {MAX_KEYS_OF_AN_OBJECT} keys. Send only "
                        "the fields that /docs lists, and those of the task's template.",
                    )


def _check_count(count: int, limit: int, what: str) -> None:
    if count > limit:
        raise TooLarge("body_too_large", f"The body has over {limit} {what}. Split it.")


def _outside_strings(content: bytes) -> Iterator[bytes]:
    """Yield the body a slice at a time, with its strings taken out."""
    in_string = False
    open_escape = b""  # a backslash that ended the last slice
    for start in range(0, len(content), SLICE_BYTES):
        # Without escaped backslashes and quotes, every quote opens or closes a string.
        piece = (open_escape + content[start : start + SLICE_BYTES]).replace(b"\\\\", b"")
        open_escape = b"\\" if piece.endswith(b"\\") else b""
        parts = piece.replace(b'\\"', b"").split(b'"')
        first_outside = 1 if in_string else 0
        yield b"".join(parts[first_outside::2])
        quotes = len(parts) - 1
        if quotes % 2:
            in_string = not in_string
