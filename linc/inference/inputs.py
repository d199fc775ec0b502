"""An input's fields, and the text that is read of them."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from pydantic import BaseModel, Field

from linc.errors import LincError
from linc.inference.arrays import Flags
from linc.inference.excerpt import Excerpts, Fields
from linc.schemas.common import MAX_TEXT_CHARACTERS, spell

# Several pages. There is a limit so that a field of a million characters costs no more.
WHOLE_TEXT = Excerpts(pieces=4_000, tail_share=0.25)


class TextReading(BaseModel, frozen=True):
    """How a row becomes one text, for the embedder and the n-grams."""

    fields: list[str] = Field(min_length=1)
    excerpts: Excerpts | None  # what the model reads of a long row. None: no row is cut
    whole_texts: bool  # the embedder and the n-grams read more than that

    def joined(self, row: Mapping[str, str]) -> str:
        return "\n".join(row[name] for name in self.fields)

    def texts_of(self, rows: Sequence[Fields]) -> tuple[list[str], Flags]:
        """Return each row's text, and which rows the model reads cut."""
        truncated = np.zeros(len(rows), dtype=bool)
        only, *others = self.fields
        texts = [*map(self.joined, rows)] if others else [row[only] for row in rows]
        if self.excerpts:
            lengths = np.array([*map(len, texts)])
            for index in np.flatnonzero(lengths > self.excerpts.pieces).tolist():
                part = self.excerpts.of(rows[index])
                truncated[index] = part != rows[index]
                if self.whole_texts:
                    part = WHOLE_TEXT.of(rows[index])
                texts[index] = self.joined(part)
        return texts, truncated


def bare_texts(inputs: Sequence[Any], names: Sequence[str]) -> list[Fields] | None:
    """A quick `read_fields` for a large batch, if every input is a text that can be read."""
    if len(names) > 1 or set(map(type, inputs)) != {str}:
        return None
    if max(map(len, inputs)) > MAX_TEXT_CHARACTERS:
        return None
    (name,) = names
    return [{name: text} for text in inputs]


def read_fields(value: Any, names: Sequence[str], where: str) -> Fields:
    """The named fields of one input. A bare text fills a template's only field."""
    if type(value) is str and len(names) == 1 and len(value) <= MAX_TEXT_CHARACTERS:
        return {names[0]: value}  # the commonest case by far, in a tenth of the time
    if not isinstance(value, Mapping):
        if len(names) > 1:
            listed = ", ".join(map(repr, names))
            raise LincError(f"{where} must be an object with the fields {listed}.", "missing_field")
        value = {names[0]: value}
    fields = {}
    for name in names:
        text = spell(value.get(name))
        if text is None and name in value and any(spell(value.get(other)) for other in names):
            text = ""  # an empty cell beside a filled one
        if text is None:
            raise LincError(
                f"{where} has no {name!r}, which the template needs. "
                "Add it, or calibrate with a `template` that names the fields you have.",
                "missing_field",
            )
        if not isinstance(text, str):
            raise LincError(
                f"{name!r} in {where} must be a text, a number or a boolean.", "invalid_field"
            )
        if len(text) > MAX_TEXT_CHARACTERS:
            raise LincError(
                f"{name!r} in {where} has {len(text)} characters, "
                f"and the limit is {MAX_TEXT_CHARACTERS}. Shorten it.",
                "text_too_long",
            )
        fields[name] = text
    return fields


def id_of(value: Any) -> str | int | None:
    """An input's id, as its prediction gives it back."""
    given = value.get("id") if isinstance(value, Mapping) else None
    return given if given is None or type(given) in {str, int} else str(spell(given))
