"""What is read for each row, and how a change in the model would show."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from pydantic import BaseModel

from calibrators.arrays import Flags
from service.backends.protocol import Token, Tokens
from service.prompts.excerpt import Excerpts
from service.prompts.label_tokens import LabelTrie
from service.prompts.prompt import Prompt
from service.reading.arrays import Array

# Several pages. There is a limit so that a field of a million characters costs no more.
WHOLE_TEXT = Excerpts(pieces=4_000, tail_share=0.25)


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

    def joined(self, fields: Mapping[str, str]) -> str:
        """A row as one text, for the embedder and the n-grams."""
        return "\n".join(fields[name] for name in self.prompt.template.fields)

    def texts_of(self, rows: Sequence[dict[str, str]]) -> tuple[list[str], Flags]:
        """What the embedder and the n-grams read of each row; and which the model reads cut."""
        truncated = np.zeros(len(rows), dtype=bool)
        only, *others = self.prompt.template.fields
        texts = [*map(self.joined, rows)] if others else [row[only] for row in rows]
        if self.excerpts:
            lengths = np.array([*map(len, texts)])
            for index in np.flatnonzero(lengths > self.excerpts.pieces).tolist():
                part = self.part_of(rows[index])
                truncated[index] = part != rows[index]
                if self.whole_texts:
                    part = WHOLE_TEXT.of(rows[index])
                texts[index] = self.joined(part)
        return texts, truncated

    def changed(self, **changes: Any) -> "ReadingPlan":
        return ReadingPlan(**(self.model_dump() | changes))


class ReferenceAnswers(BaseModel):
    """The model's and the embedder's answers on fixed inputs."""

    log_probabilities: Array
    embedding: Array
