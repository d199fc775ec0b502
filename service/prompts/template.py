"""A template: literal text, named fields, and one `{label}`."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from string import Formatter

from service.errors import InvalidInput

PLAIN_NAME = re.compile(r"[^\W\d][\w -]*")
RESERVED_NAMES = {"id", "demonstration", "representative"}


@dataclass(frozen=True)
class Template:
    lead: str  # before the first field
    parts: tuple[tuple[str, str], ...]  # each field, and the text that follows it
    gap: str  # the space in front of the label, which belongs to the label's first token
    tail: str  # after the label

    @property
    def fields(self) -> list[str]:
        return list(dict.fromkeys(name for name, _ in self.parts))

    def fill(self, values: Mapping[str, str]) -> str:
        """The text from the first field up to the label."""
        return "".join(values[name] + text for name, text in self.parts)

    def find_rows(self, text: str) -> list[dict[str, str]]:
        """Parse the rows out of text that follows this template, each field within one line."""
        pattern = "^" + re.escape(self.lead)
        for _, text_after in self.parts:
            pattern += r"([^\n]{1,1000}?)" + (re.escape(text_after) or "$")
        names = [name for name, _ in self.parts]
        rows = []
        for match in re.finditer(pattern, text, flags=re.MULTILINE):
            values = [value.strip() for value in match.groups()]
            row = dict(zip(names, values, strict=True))
            if all(row.values()):
                rows.append(row)
        return rows


@lru_cache(maxsize=256)
def parse_template(text: str) -> Template:
    """Parse a template in `str.format` syntax, or raise an error that says how to mend it."""
    try:
        pieces = list(Formatter().parse(text))
    except ValueError as error:
        raise _broken(f"has an unmatched brace ({error}). Write a literal one twice") from error
    names: list[str] = []
    literals = [""]
    for literal, name, format_spec, conversion in pieces:
        literals[-1] += literal
        if name is None:
            continue
        if not PLAIN_NAME.fullmatch(name) or format_spec or conversion:
            raise _broken(
                f"has a placeholder that is not a plain name: {{{name}}}. "
                "Use names such as {text}, and write a literal brace twice"
            )
        if name in RESERVED_NAMES:
            raise _broken(f"uses the reserved name {{{name}}}. Rename that field")
        names.append(name)
        literals.append("")
    if names.count("label") != 1:
        raise _broken("needs exactly one {label}, as in 'Review: {text}\\nSentiment: {label}'")
    if names[-1] != "label" or len(names) == 1:
        raise _broken("needs its fields, such as {text}, before {label}")
    lead, *between, tail = literals
    gap = " " if between[-1].endswith(" ") else ""
    between[-1] = between[-1].removesuffix(gap)
    return Template(lead, tuple(zip(names[:-1], between, strict=True)), gap, tail)


def _broken(reason: str) -> InvalidInput:
    return InvalidInput("invalid_template", f"The template {reason}.")
