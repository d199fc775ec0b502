"""The embedded backend: a transformers model behind the backend protocol."""

import asyncio
from collections.abc import Sequence
from functools import partial
from itertools import dropwhile

import numpy as np
import torch

from service.backends.local.device import load_on
from service.backends.local.layout import Row, TokenIds
from service.backends.local.model import LanguageModel
from service.backends.local.scheduler import Scheduler
from service.backends.local.thread import TORCH_THREAD
from service.backends.protocol import (
    Generated,
    LikelyTokens,
    ModelInfo,
    Prompts,
    Token,
    Tokens,
    TokenScores,
    Wanted,
    added_tokens,
)
from service.errors import BackendError, InvalidInput

MAX_TOKENS_PER_PASS = 2048
LIKELY_TOKENS = 512
PROMPTS_PER_TOKENIZER_CALL = 256
PROMPTS_PER_GENERATION = 12


class LocalBackend:
    def __init__(self, name: str, *, device: str, dtype: str, cached_prefixes: int) -> None:
        self._name = name
        self._model = load_on(
            device, lambda chosen: LanguageModel(name, chosen, dtype, cached_prefixes)
        )
        self._scheduler = Scheduler(self._model)
        added = self._model.tokenizer.added_tokens_decoder.values()
        control_tokens = tuple(token.content for token in added if token.special)
        self._info = ModelInfo(
            name,
            self._model.context_length,
            MAX_TOKENS_PER_PASS,
            control_tokens=control_tokens,
            prefix_sharing_limit=self._model.packing_limit if self._model.packs else None,
        )

    async def describe(self, model: str | None) -> ModelInfo:
        if model not in {None, self._name}:
            raise InvalidInput(
                "unknown_model", f"The backend does not serve {model!r}. It serves: {self._name}."
            )
        return self._info

    async def check(self) -> None:
        """The model passed its trial when it was loaded."""

    async def tokenize(self, model: str, context: str, endings: Sequence[str]) -> list[Tokens]:
        texts = [context, *(context + ending for ending in endings), *endings]
        start, *rest = await asyncio.to_thread(self._encode, texts, special=False)
        wholes, alone = rest[: len(endings)], rest[len(endings) :]
        return [added_tokens(start, whole) or own for whole, own in zip(wholes, alone, strict=True)]

    async def read(
        self, model: str, prompts: Prompts, wanted: Sequence[Wanted], *, normalised: bool = True
    ) -> TokenScores:
        readings = TokenScores.blank(prompts, wanted)
        branches = [_ids(part.after) for part in wanted]
        tokens = _ids([token for part in wanted for token in part.tokens])
        on_device = partial(torch.tensor, device=self._model.device)
        branch_of = on_device([i for i, part in enumerate(wanted) for _ in part.tokens])
        columns = on_device(tokens if normalised else range(len(tokens)))
        prefix, rows = await asyncio.to_thread(self._rows, prompts, branches)
        rows = dict(sorted(rows.items(), key=lambda item: item[1].ids))  # like openings together
        values = await self._scheduler.score(
            prefix,
            list(rows.values()),
            None if normalised else tokens,
            lambda scores: scores[branch_of, columns].cpu().numpy(),
        )
        readings.too_long[:] = True
        for (index, row), row_values in zip(rows.items(), values, strict=True):
            readings.too_long[index] = False
            readings.log_probabilities[index] = row_values
            readings.prompt_tokens += len(row.ids)
        if not np.isfinite(readings.log_probabilities).all():
            raise BackendError(
                "backend_bad_reply", "The model's output overflowed. Set LINC_DTYPE=float32."
            )
        return readings

    async def likely_tokens(self, model: str, prompts: Prompts) -> LikelyTokens:
        def top(scores: torch.Tensor) -> dict[Token, float]:
            values, ids = scores[0].topk(min(LIKELY_TOKENS, scores.shape[1]))
            return dict(zip(ids.tolist(), values.tolist(), strict=True))

        prefix, rows = await asyncio.to_thread(self._rows, prompts, [()])
        found = await self._scheduler.score(prefix, list(rows.values()), None, top)
        return LikelyTokens(found, sum(len(row.ids) for row in rows.values()))

    async def generate(self, model: str, prompts: Prompts, seed: int) -> Generated:
        texts = [prompts.prefix + query for query in prompts.queries]
        ids = await asyncio.to_thread(self._encode, texts)
        written: list[str] = []
        for start in range(0, len(ids), PROMPTS_PER_GENERATION):
            batch = ids[start : start + PROMPTS_PER_GENERATION]
            written += await asyncio.get_running_loop().run_in_executor(
                TORCH_THREAD, self._model.generate, batch, seed + start
            )
        return Generated(written, sum(map(len, ids)))

    def _rows(self, prompts: Prompts, branches: list[TokenIds]) -> tuple[TokenIds, dict[int, Row]]:
        """The prefix's tokens, and by index the prompts that fit the context."""
        texts = [prompts.prefix, *(prompts.prefix + query for query in prompts.queries)]
        prefix, *encoded = self._encode(texts)
        # Like a server, leave room for the token that is read.
        room = (self._info.context_length or np.inf) - 1 - max(map(len, branches))
        rows = {}
        for index, ids in enumerate(encoded):
            ids = ids or (self._model.tokenizer.eos_token_id,)
            if len(ids) <= room:
                rows[index] = Row(ids, _common_length(prefix, ids[:-1]), branches)
        return prefix, rows

    def _encode(self, texts: Sequence[str], special: bool = True) -> list[TokenIds]:
        start_token = self._model.start_token if special else None
        return [
            _started(tuple(ids), start_token)
            for start in range(0, len(texts), PROMPTS_PER_TOKENIZER_CALL)
            for ids in self._model.tokenizer(
                list(texts[start : start + PROMPTS_PER_TOKENIZER_CALL]),
                add_special_tokens=special,
                verbose=False,
            ).input_ids
        ]

    async def aclose(self) -> None:
        """Nothing is held open."""


def _started(ids: TokenIds, start_token: int | None) -> TokenIds:
    """Give `ids` exactly one start token, whether the tokenizer and prompt gave none or two."""
    if start_token is None:
        return ids
    return (start_token, *dropwhile(lambda token: token == start_token, ids))


def _common_length(first: TokenIds, second: TokenIds) -> int:
    differences = (index for index, (a, b) in enumerate(zip(first, second, strict=False)) if a != b)
    return next(differences, min(len(first), len(second)))


def _ids(tokens: Sequence[Token]) -> TokenIds:
    return tuple(int(token) for token in tokens)
