"""A quick look at many rows: their opening words, as vectors. It needs no language model."""

import asyncio
from collections.abc import Iterable, Sequence

import numpy as np

from calibrators.ngrams import ngram_features
from linc.inference.arrays import Floats
from service.backends.protocol import Embedder
from service.data.record import Row
from service.data.texts import Fields
from service.reading.reader import ReportProgress
from service.telemetry import backend_call

OPENING_CHARACTERS = 400
TEXTS_BETWEEN_REPORTS = 256


def opening(fields: Fields, characters: int = OPENING_CHARACTERS) -> str:
    return "\n".join(text[:characters] for text in fields.values())[:characters]


def within(rows: Iterable[Row], characters: int, most_a_row: int = OPENING_CHARACTERS) -> list[Row]:
    """The first rows, up to that much text."""
    taken = []
    for row in rows:
        taken.append(row)
        characters -= min(row.length, most_a_row)
        if characters <= 0:
            break
    return taken


async def vectors_of(
    rows: Sequence[Row], embedder: Embedder | None, progress: ReportProgress | None = None
) -> Floats:
    """A vector of length one for each row: an embedding, or without an embedder its n-grams."""
    texts = [opening(row.fields) for row in rows]
    if embedder is None:
        return await asyncio.to_thread(ngram_features, texts)
    parts = []
    for start in range(0, len(texts), TEXTS_BETWEEN_REPORTS):
        if progress:
            await progress(start, len(texts))
        with backend_call():
            parts.append(await embedder.embed(texts[start : start + TEXTS_BETWEEN_REPORTS]))
    return np.concatenate(parts)
