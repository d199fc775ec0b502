"""Rows -> prompts -> backend -> readings."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from calibrators.ngrams import ngram_features
from calibrators.readings import Readings
from linc.inference.arrays import Flags, Floats
from linc.schemas.common import Notice, Usage
from service.backends.embedders import Embedders
from service.backends.protocol import Backend, Token, Wanted
from service.data.texts import Fields
from service.errors import InvalidInput
from service.prompts.prompt import Prompt
from service.reading.plan import ReadingPlan, ReferenceAnswers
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
    """The readings of some rows, and what went wrong with each."""

    rows: Readings
    too_long: Flags
    refused: Flags
    truncated: Flags
    label_not_shown: Flags  # (rows, labels), from a server that shows only its likeliest tokens

    @property
    def failed(self) -> Flags:
        return self.too_long | self.refused

    def error(self, index: int, name: str) -> InvalidInput:
        """Return the error for the failed row `index`, which the message calls `name`."""
        if self.too_long[index]:
            return prompt_too_long(name)
        return InvalidInput(
            "row_refused", f"The model server declined to read {name}, as a content filter does."
        )


class _StepResult(NamedTuple):
    """What one step read. Each array has an entry for each row."""

    labels: Floats
    probes: Floats
    embedding: Floats
    too_long: Flags
    refused: Flags
    truncated: Flags
    label_not_shown: Flags


class Reader:
    """Reads for one request, and adds up what that cost."""

    def __init__(self, backend: Backend, embedders: Embedders) -> None:
        self.backend = backend
        self.embedders = embedders
        self.usage = Usage()

    async def read(
        self, plan: ReadingPlan, rows: Sequence[Fields], progress: ReportProgress | None = None
    ) -> ReadResult:
        """Read rows with the model and the embedder, in steps. Identical rows are read once."""
        fields = plan.prompt.template.fields
        keys = [tuple(row[name] for name in fields) for row in rows]
        distinct = dict(zip(keys, rows, strict=True))
        pending = list(distinct.values())
        step_size = ROWS_PER_REPORTED_STEP if progress else ROWS_PER_STEP
        steps = []
        for start in range(0, len(pending), step_size):
            steps.append(await self._read_step(plan, pending[start : start + step_size]))
            if progress:
                await progress(min(start + step_size, len(pending)), len(pending))

        # Join each array over the steps, and give every repeat its own copy.
        position = {key: index for index, key in enumerate(distinct)}
        order = [position[key] for key in keys]
        arrays = [np.concatenate(parts)[order] for parts in zip(*steps, strict=True)]
        read = _StepResult(*arrays)
        readings = await with_ngrams(plan, Readings(read.labels, read.probes, read.embedding), rows)
        return ReadResult(
            readings, read.too_long, read.refused, read.truncated, read.label_not_shown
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
            error = read.error(first, names[first])
            error.rows = [names[first]]
            raise error
        return read

    async def _read_step(self, plan: ReadingPlan, rows: Sequence[Fields]) -> _StepResult:
        """Read rows in one call. Those that prove too long are read again with half the budget."""
        trie = plan.trie
        excerpts = [plan.part_of(row) for row in rows]
        with backend_call():
            scores = await self.backend.read(
                plan.model,
                plan.prompt.for_rows(excerpts),
                trie.wanted,
                normalised=trie.continuations > 0,
            )
            embedding = await self._embed(plan, rows)
        self.spend(int((~scores.too_long).sum()) * len(trie.wanted), scores.prompt_tokens)
        truncated = [excerpt != row for excerpt, row in zip(excerpts, rows, strict=True)]
        result = _StepResult(
            labels=_rounded_as_stored(trie.label_scores(scores.log_probabilities)),
            probes=_rounded_as_stored(scores.log_probabilities[:, : len(plan.probes)]),
            embedding=_rounded_as_stored(embedding),
            too_long=scores.too_long,
            refused=scores.refused,
            truncated=np.array(truncated),
            label_not_shown=scores.not_shown @ trie.paths > 0,
        )
        # The budget only estimates tokens, and a server may not say how many it takes.
        if scores.too_long.any() and plan.excerpts and plan.excerpts.pieces > 1:
            too_long = np.flatnonzero(scores.too_long).tolist()
            most_characters = max(sum(map(len, excerpts[row].values())) for row in too_long)
            pieces = min(plan.excerpts.pieces, most_characters) // 2
            shorter = plan.changed(excerpts=plan.excerpts.model_copy(update={"pieces": pieces}))
            retried = await self._read_step(shorter, [rows[row] for row in too_long])
            for array, retried_array in zip(result, retried, strict=True):
                array[too_long] = retried_array
        return result

    async def _embed(self, plan: ReadingPlan, rows: Sequence[Fields]) -> np.ndarray:
        if not plan.embedder:
            return np.empty((len(rows), 0))
        embedder = await self.embedders.named(plan.embedder)
        return await embedder.embed(plan.texts_of(rows)[0], plain=plan.plain_embedding)

    async def embed(self, plan: ReadingPlan, texts: Sequence[str]) -> np.ndarray:
        """Embed texts, (texts, dimensions), with no pass of the model."""
        assert plan.embedder
        embedder = await self.embedders.named(plan.embedder)
        with backend_call():
            return await embedder.embed(texts, plain=plan.plain_embedding)

    async def reference_embedding(self, plan: ReadingPlan) -> np.ndarray:
        """Embed the fixed reference texts, which shows whether the embedder has changed."""
        rows = same_text_rows(plan.prompt, REFERENCE_TEXTS)
        return await self.embed(plan, [plan.joined(row) for row in rows])

    async def likely_tokens(
        self, plan: ReadingPlan, rows: Sequence[Fields]
    ) -> list[dict[Token, float]]:
        """Return the likeliest next tokens and their log-probabilities, for each row that fits."""
        prompts = plan.prompt.for_rows([plan.part_of(row) for row in rows])
        with backend_call():
            likely = await self.backend.likely_tokens(plan.model, prompts)
        self.spend(len(likely.rows), likely.prompt_tokens)
        return likely.rows

    async def reference_answers(self, plan: ReadingPlan) -> ReferenceAnswers:
        """Read the fixed reference texts, which shows whether the model has changed."""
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
        """Add to this request's usage, and to the service's metrics."""
        self.usage.prompts += prompts
        self.usage.prompt_tokens += prompt_tokens
        count_usage(prompts, prompt_tokens)


def _rounded_as_stored(values: Floats) -> Floats:
    """Round to float32, so that a refit from stored readings agrees with the first fit."""
    return values.astype(np.float32).astype(np.float64)


async def with_ngrams(plan: ReadingPlan, read: Readings, rows: Sequence[Fields]) -> Readings:
    """Add the rows' n-grams if the plan reads them. They come from the text, and are not stored."""
    if not plan.reads_ngrams:
        return read

    def add() -> Readings:
        return replace(read, ngrams=ngram_features(plan.texts_of(rows)[0]))

    return await asyncio.to_thread(add) if len(rows) > ROWS_WORTH_A_THREAD else add()


def same_text_rows(prompt: Prompt, texts: Sequence[str]) -> list[Fields]:
    """Make a row of each text, with that text in every field."""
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
        f"{truncated.sum()} of {len(truncated)} rows ({truncated.mean():.0%}) were cut: the model "
        "read their beginning and end."
    )
    remedy = "A larger `max_text_tokens` reads more, and takes longer."
    return [Notice(code="truncated", detail=detail, remedy=remedy)]
