"""Rows -> prompts -> backend -> readings."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from calibrators.arrays import Flags
from calibrators.ngrams import ngram_features
from calibrators.readings import Readings
from linc.schemas.common import Notice, Usage
from service.backends.protocol import Backend, Embedder, Token, Wanted
from service.errors import InvalidInput
from service.prompts.prompt import Prompt
from service.reading.plan import ReadingPlan, ReferenceAnswers
from service.reading.rows import Fields
from service.telemetry import backend_call, count_usage

ROWS_PER_STEP = 512
ROWS_PER_REPORTED_STEP = 64
# Up to this many rows, the arithmetic takes less time than handing it to a thread.
ROWS_WORTH_A_THREAD = 16
REFERENCE_TEXTS = (
    "The parcel came a day early, thank you.",
    "Why was I charged twice?",
    "Rain is likely in the north.",
)

# Called with the rows done so far and their total. It may raise to stop the work.
ReportProgress = Callable[[int, int], Awaitable[None]]


@dataclass(frozen=True)
class ReadResult:
    rows: Readings
    too_long: Flags
    refused: Flags
    truncated: Flags
    label_not_shown: Flags  # (rows, labels), from a server that shows only its likeliest tokens

    @property
    def failed(self) -> Flags:
        return self.too_long | self.refused

    def error(self, index: int, name: str) -> InvalidInput:
        if self.too_long[index]:
            return prompt_too_long(name)
        return InvalidInput(
            "row_refused", f"The model server declined to read {name}, as a content filter does."
        )


class Reader:
    """Reads for one request, and adds up what that cost."""

    def __init__(self, backend: Backend, embedder: Embedder | None) -> None:
        self.backend = backend
        self.embedder = embedder
        self.usage = Usage()

    async def read(
        self, plan: ReadingPlan, rows: Sequence[Fields], progress: ReportProgress | None = None
    ) -> ReadResult:
        """Identical rows are read once."""
        keys = [tuple(row[name] for name in plan.prompt.template.fields) for row in rows]
        distinct = dict(zip(keys, rows, strict=True))
        pending = list(distinct.values())
        step = ROWS_PER_REPORTED_STEP if progress else ROWS_PER_STEP
        parts = []
        for start in range(0, len(pending), step):
            parts.append(await self._read_step(plan, pending[start : start + step]))
            if progress:
                await progress(min(start + step, len(pending)), len(pending))
        position = {key: index for index, key in enumerate(distinct)}
        order = [position[key] for key in keys]
        labels, probes, embedding, *flags = (
            np.concatenate(part)[order] for part in zip(*parts, strict=True)
        )
        return ReadResult(
            await with_ngrams(plan, Readings(labels, probes, embedding), rows), *flags
        )

    async def read_all(
        self,
        plan: ReadingPlan,
        rows: Sequence[Fields],
        names: Sequence[str],
        progress: ReportProgress | None = None,
    ) -> ReadResult:
        """Like `read`, but a row that cannot be read is an error that gives its name."""
        read = await self.read(plan, rows, progress)
        if read.failed.any():
            first = int(read.failed.argmax())
            raise read.error(first, names[first])
        return read

    async def _read_step(self, plan: ReadingPlan, rows: Sequence[Fields]) -> list[np.ndarray]:
        trie, parts = plan.trie, [plan.part_of(row) for row in rows]
        with backend_call():
            scores = await self.backend.read(
                plan.model,
                plan.prompt.for_rows(parts),
                trie.wanted,
                normalised=trie.continuations > 0,
            )
            embedding = await self._embed(plan, parts)
        self.spend(int((~scores.too_long).sum()) * len(trie.wanted), scores.prompt_tokens)
        # Rounded as they will be stored, so that a refit from stored readings agrees.
        values = scores.log_probabilities
        blocks = [trie.label_scores(values), values[:, : len(plan.probes)], embedding]
        found = [
            *(block.astype(np.float32).astype(np.float64) for block in blocks),
            scores.too_long,
            scores.refused,
            np.array([part != row for part, row in zip(parts, rows, strict=True)]),
            scores.not_shown @ trie.paths > 0,
        ]
        # The count of tokens is an estimate, and a server may not say how many it takes.
        if scores.too_long.any() and plan.excerpts and plan.excerpts.pieces > 1:
            again = np.flatnonzero(scores.too_long).tolist()
            longest = max(sum(map(len, parts[index].values())) for index in again)
            reach = min(plan.excerpts.pieces, longest)
            shorter = plan.changed(excerpts=plan.excerpts.model_copy(update={"pieces": reach // 2}))
            retried = await self._read_step(shorter, [rows[index] for index in again])
            for whole, part in zip(found, retried, strict=True):
                whole[again] = part
        return found

    async def _embed(self, plan: ReadingPlan, rows: Sequence[Fields]) -> np.ndarray:
        if not (plan.embedder and self.embedder):
            return np.empty((len(rows), 0))
        return await self.embedder.embed([*map(plan.joined, rows)], plain=plan.plain_embedding)

    async def embed(self, plan: ReadingPlan, texts: Sequence[str]) -> np.ndarray:
        """With no pass of the model."""
        assert self.embedder
        with backend_call():
            return await self.embedder.embed(texts, plain=plan.plain_embedding)

    async def reference_embedding(self, plan: ReadingPlan) -> np.ndarray:
        rows = same_text_rows(plan.prompt, REFERENCE_TEXTS)
        return await self.embed(plan, [*map(plan.joined, rows)])

    async def likely_tokens(
        self, plan: ReadingPlan, rows: Sequence[Fields]
    ) -> list[dict[Token, float]]:
        prompts = plan.prompt.for_rows([plan.part_of(row) for row in rows])
        with backend_call():
            likely = await self.backend.likely_tokens(plan.model, prompts)
        self.spend(len(likely.rows), likely.prompt_tokens)
        return likely.rows

    async def reference_answers(self, plan: ReadingPlan) -> ReferenceAnswers:
        rows = same_text_rows(plan.prompt, REFERENCE_TEXTS)
        with backend_call():
            scores = await self.backend.read(
                plan.model, plan.prompt.for_rows(rows), [Wanted(tuple(plan.probes))]
            )
            embedding = await self._embed(plan, rows)
        if scores.too_long.any():
            raise prompt_too_long("even a short text")
        if scores.refused.any():
            raise InvalidInput(
                "prompt_refused",
                "The model server declines this prompt whatever the text, as a content filter "
                "does. Change the `instruction` or the `demonstrations`.",
            )
        self.spend(len(rows), scores.prompt_tokens)
        return ReferenceAnswers(log_probabilities=scores.log_probabilities, embedding=embedding)

    def spend(self, prompts: int, prompt_tokens: int) -> None:
        self.usage.prompts += prompts
        self.usage.prompt_tokens += prompt_tokens
        count_usage(prompts, prompt_tokens)


async def with_ngrams(plan: ReadingPlan, read: Readings, rows: Sequence[Fields]) -> Readings:
    """N-grams come from the text alone, so they are never stored."""

    def add() -> Readings:
        return replace(read, ngrams=ngram_features(plan.texts_of(rows)[0]))

    if not plan.reads_ngrams:
        return read
    return await asyncio.to_thread(add) if len(rows) > ROWS_WORTH_A_THREAD else add()


def same_text_rows(prompt: Prompt, texts: Sequence[str]) -> list[Fields]:
    """A row for each text, which stands in every field."""
    return [dict.fromkeys(prompt.template.fields, text) for text in texts]


def prompt_too_long(what: str) -> InvalidInput:
    return InvalidInput(
        "prompt_too_long",
        f"The prompt for {what} is longer than the model's context. Calibrate with "
        '`max_text_tokens` at "auto", fewer `shots`, a shorter `instruction`, or a model with a '
        "longer context.",
    )


def truncation_warnings(truncated: Flags) -> list[Notice]:
    if not truncated.any():
        return []
    detail = (
        f"{truncated.sum()} of {len(truncated)} rows ({truncated.mean():.0%}) were cut: only their "
        "beginning and end were read. A larger `max_text_tokens` reads more, and takes longer."
    )
    return [Notice(code="truncated", detail=detail)]
