"""A made-up world whose truth is known, and a backend that reads its rows."""

import re
import zlib
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any
from unittest.mock import patch

import numpy as np
from numpy.typing import NDArray

from linc.inference.arrays import Floats
from service.backends.protocol import (
    Generated,
    LikelyTokens,
    ModelInfo,
    Prompts,
    Token,
    Tokens,
    TokenScores,
    Wanted,
)

Rows = list[dict[str, Any]]

PROBES = 24
ROW = re.compile(r"row (\d+)")
EVEN, SKEWED = (0.25,) * 4, (0.85, 0.05, 0.05, 0.05)


@dataclass(frozen=True)
class Problem:
    shares: Sequence[float]
    separation: float  # between the labels' means
    noise: float = 0.0  # the share of labels that are drawn afresh, whatever the text


class World:
    """A row's text is its number, which says nothing. Its readings lie near its label's mean."""

    def __init__(self, seed: int = 0, probes: int = PROBES) -> None:
        self.probes = probes
        self.random = np.random.default_rng(seed)
        self._readings: list[Floats] = []

    def draw(self, problem: Problem, count: int) -> Rows:
        labels = len(problem.shares)
        truth, chance = self.random.choice(labels, (2, count), p=problem.shares)
        readings = self.random.standard_normal((count, self.probes))
        readings[np.arange(count), truth] += 0.6 * problem.separation
        readings[np.arange(count), (labels + truth) % self.probes] += 0.8 * problem.separation
        given = np.where(self.random.random(count) < problem.noise, chance, truth)
        first = len(self._readings)
        self._readings.extend(readings)
        return [
            {"id": f"r{number}", "text": f"row {number}", "label": f"label{label}"}
            for number, label in enumerate(given, first)
        ]

    async def describe(self, model: str | None) -> ModelInfo:
        return ModelInfo("simulated", 100_000, self.probes)

    async def tokenize(self, model: str, context: str, endings: Sequence[str]) -> list[Tokens]:
        """A label has several tokens, as most have, so that only its first is read."""
        found = (re.fullmatch(r" label(\d+)", ending) for ending in endings)
        return [(int(label[1]), *[self.probes - 1] * 3) if label else (0,) for label in found]

    async def read(
        self, model: str, prompts: Prompts, wanted: Sequence[Wanted], *, normalised: bool = True
    ) -> TokenScores:
        scores = TokenScores.blank(prompts, wanted)
        rows = (ROW.match(query.lower()) for query in prompts.queries)
        values = np.array(
            [self._readings[int(row[1])] if row else np.zeros(self.probes) for row in rows]
        )
        tokens = [int(token) for part in wanted for token in part.tokens]
        scores.log_probabilities[:] = values[:, tokens] - 4
        return scores

    async def likely_tokens(self, model: str, prompts: Prompts) -> LikelyTokens:
        every: dict[Token, float] = dict.fromkeys(range(self.probes), -4.0)
        return LikelyTokens([every for _ in prompts.queries])

    async def generate(self, model: str, prompts: Prompts, seed: int) -> Generated:
        return Generated([""] * len(prompts.queries), 0)

    async def check(self) -> None:
        """It is always ready."""

    async def aclose(self) -> None:
        """Nothing is held open."""


def without_ngrams() -> AbstractContextManager[object]:
    """A World's texts are only numbers, so fitting their n-grams would just take time."""
    return patch("service.reading.reader.ngram_features", lambda texts: np.empty((0, 0)))


class WordyWorld(World):
    """Its texts also have a word for each reading that stands out, so a student can learn."""

    def draw(self, problem: Problem, count: int) -> Rows:
        rows = super().draw(problem, count)
        for row, readings in zip(rows, self._readings[-count:], strict=True):
            seen = readings[: 2 * len(problem.shares)]
            levels = [(i, level) for i, value in enumerate(seen) for level in range(int(2 * value))]
            row["text"] += "".join(f" {zlib.crc32(str(each).encode()):x}" for each in levels)
        return rows

    def embedder(self) -> "BlurredEmbedder":
        return BlurredEmbedder(self._readings)


class BlurredEmbedder:
    """Sees a row's readings through noise."""

    name = "blurred"

    def __init__(self, readings: Sequence[Floats]) -> None:
        self._readings = readings

    async def embed(self, texts: Sequence[str], *, plain: bool = False) -> NDArray[np.float64]:
        seeds = (zlib.crc32(text.encode()) for text in texts)
        vectors = np.array([np.random.default_rng(seed).normal(0, 0.3, PROBES) for seed in seeds])
        for vector, text in zip(vectors, texts, strict=True):
            vector += self._readings[int(row[1])] if (row := ROW.match(text.lower())) else -1
        return np.asarray(vectors / np.linalg.norm(vectors, axis=1, keepdims=True))

    async def aclose(self) -> None:
        """Nothing is held open."""


class NoiseEmbedder:
    """Takes the room of a real embedding, and says nothing."""

    name = "noise"

    async def embed(self, texts: Sequence[str], *, plain: bool = False) -> NDArray[np.float64]:
        seeds = (zlib.crc32(text.encode()) for text in texts)
        vectors = np.array([np.random.default_rng(seed).standard_normal(384) for seed in seeds])
        return np.asarray(vectors / np.linalg.norm(vectors, axis=1, keepdims=True))

    async def aclose(self) -> None:
        """Nothing is held open."""
