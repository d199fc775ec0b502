"""What is read for each row, and how a change in the model would show."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from pydantic import BaseModel

from linc.inference.arrays import Flags
from linc.inference.excerpt import Excerpts
from linc.inference.inputs import TextReading
from service.backends.protocol import Token, Tokens
from service.prompts.label_tokens import LabelTrie
from service.prompts.prompt import Prompt
from service.reading.arrays import Array


class ReadingPlan(BaseModel, frozen=True):
    """What to ask of which model for each row."""

    model: str
    exact: bool
    embedder: str | None
    prompt: Prompt
    label_tokens: list[Tokens]
    probes: list[Token]
    reads_whole_labels: bool
    excerpts: Excerpts | None = None  # None: no row is cut
    plain_embedding: bool = False  # see `Embedder.embed`
    reads_ngrams: bool = False
    whole_texts: bool = False  # the embedder and the n-grams read more than the model's excerpt

    @cached_property
    def trie(self) -> LabelTrie:
        return LabelTrie(self.label_tokens if self.reads_whole_labels else [], self.probes)

    @property
    def first_probe(self) -> np.ndarray:
        column_of = {token: column for column, token in enumerate(self.probes)}
        return np.array([column_of.get(path[0], -1) for path in self.label_tokens])

    def part_of(self, fields: Mapping[str, str]) -> dict[str, str]:
        """What the model reads of a row."""
        return self.excerpts.of(fields) if self.excerpts else dict(fields)

    @cached_property
    def text_reading(self) -> TextReading:
        fields = self.prompt.template.fields
        return TextReading(fields=fields, excerpts=self.excerpts, whole_texts=self.whole_texts)

    def joined(self, fields: Mapping[str, str]) -> str:
        """A row as one text, for the embedder and the n-grams."""
        return self.text_reading.joined(fields)

    def texts_of(self, rows: Sequence[dict[str, str]]) -> tuple[list[str], Flags]:
        """What the embedder and the n-grams read of each row; and which the model reads cut."""
        return self.text_reading.texts_of(rows)

    def changed(self, **changes: Any) -> "ReadingPlan":
        return ReadingPlan(**(self.model_dump() | changes))


class ReferenceAnswers(BaseModel):
    """The model's and the embedder's answers on fixed inputs."""

    log_probabilities: Array
    embedding: Array
