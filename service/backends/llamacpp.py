"""A llama.cpp server, read exactly through its native `/completion` route."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from service.backends.http import (
    ModelServer,
    Slots,
    checked_log_probabilities,
    expecting,
    gather,
    tokenize_endings,
)
from service.backends.protocol import (
    GENERATION_TEMPERATURE,
    GENERATION_TOKENS,
    GENERATION_TOP_K,
    Generated,
    LikelyTokens,
    ModelInfo,
    Prompts,
    Token,
    Tokens,
    TokenScores,
    Wanted,
)
from service.backends.rejections import PromptTooLong
from service.backends.remote import TRIAL_TEXT, RemoteBackend

MAX_TOKENS_PER_PASS = 512
LIKELY_TOKENS = 256
# Lifts the wanted tokens over all others alike, which keeps the differences between them.
BIAS = 100
# The server fails if it samples part of a character, so one plain token is lifted higher still.
ANCHOR_BIAS = 135
TINIEST = 1e-36  # float32 loses digits below this
WHOLE_VOCABULARY = 2**20  # the server shows no more tokens than it has


@dataclass(frozen=True)
class LoadedModel:
    anchor: Token
    vocabulary_size: int
    slot_count: int
    slots: Slots


class LlamaCppBackend(RemoteBackend):
    def __init__(self, server: ModelServer, default_model: str | None) -> None:
        super().__init__(server, default_model)
        self._models: dict[str, LoadedModel] = {}

    async def describe(self, model: str | None) -> ModelInfo:
        entry = await self._entry(model)
        name = entry["id"]
        # In router mode the list says little about a model, and every call must name one.
        properties = await self._server.call("/props", model=name)
        (anchor,) = await self.tokenize(name, "", [" the"])
        with expecting("llama.cpp's description of its model"):
            size = int((entry.get("meta") or {}).get("n_vocab", WHOLE_VOCABULARY))
            count = max(1, int(properties["total_slots"]))
            # Calls beyond its slots would wait in the server, where a prediction cannot go first.
            known = self._models.get(name)
            if known and known.slot_count == count:
                slots = known.slots
            else:
                slots = Slots(count, for_bulk=count)
            self._models[name] = LoadedModel(anchor[-1], size, count, slots)
            context_length = int(properties["default_generation_settings"]["n_ctx"])
        return ModelInfo(name, context_length, MAX_TOKENS_PER_PASS)

    async def _loaded(self, model: str) -> LoadedModel:
        if model not in self._models:
            await self.describe(model)
        return self._models[model]

    async def _try(self, model: str) -> object:
        return await self._top(model, TRIAL_TEXT, 1)

    async def _complete(self, body: dict[str, Any]) -> Any:
        async with (await self._loaded(body["model"])).slots.take():
            return await self._ask("/completion", body)

    async def tokenize(self, model: str, context: str, endings: Sequence[str]) -> list[Tokens]:
        async def encode(text: str) -> list[int]:
            reply = await self._server.call("/tokenize", {"model": model, "content": text})
            with expecting("tokens"):
                return [int(token) for token in reply["tokens"]]

        return await tokenize_endings(encode, context, endings)

    async def read(
        self, model: str, prompts: Prompts, wanted: Sequence[Wanted], *, normalised: bool = True
    ) -> TokenScores:
        readings = TokenScores.blank(prompts, wanted)

        async def read_row(row: int, query: str) -> None:
            values = []
            try:
                for part in wanted:
                    text = prompts.prefix + query
                    prompt = [text, *part.after] if part.after else text
                    part_values, used = await self._read(model, prompt, part.tokens, normalised)
                    values.append(part_values)
                    readings.prompt_tokens += used
                readings.log_probabilities[row] = np.concatenate(values)
            except PromptTooLong:
                readings.too_long[row] = True

        await gather(read_row(row, query) for row, query in enumerate(prompts.queries))
        return readings

    async def _read(
        self, model: str, prompt: Any, tokens: Tokens, normalised: bool
    ) -> tuple[Any, int]:
        """Return the log-probabilities of `tokens` after a prompt, and the prompt tokens used.

        The server shows only its likeliest tokens, so a logit bias lifts the wanted ones to the
        top, and is then subtracted. That gives each relative to the anchor token, whose own value
        takes a second call if `normalised`.
        """
        loaded = await self._loaded(model)
        anchor = loaded.anchor
        biases: dict[Token, int] = dict.fromkeys(tokens, BIAS) | {anchor: ANCHOR_BIAS}
        options = {
            "temperature": 1,
            "seed": 0,
            "samplers": ["temperature"],
            "post_sampling_probs": True,
            "n_probs": len(biases),
            "logit_bias": list(biases.items()),
        }
        reply = await self._next_token(model, prompt, options)
        with expecting("a probability for each token asked for"):
            used = int(reply["tokens_evaluated"])
            entries = reply["completion_probabilities"][0]["top_probs"]
            shown = {entry["id"]: entry["prob"] for entry in entries if entry["prob"] > TINIEST}
            values: dict[Token, float] = {
                token: np.log(shown[token] / shown[anchor]) + ANCHOR_BIAS - bias
                for token, bias in biases.items()
                if token in shown
            }
        if len(values) < len(biases):  # too unlikely to show beside the anchor
            values, _ = await self._top(model, prompt, loaded.vocabulary_size)
            offset = 0.0
        else:
            offset = await self._true_value(model, prompt, anchor) if normalised else -ANCHOR_BIAS
        with expecting("a log-probability for each token asked for"):
            return checked_log_probabilities([values[token] + offset for token in tokens]), used

    async def _true_value(self, model: str, prompt: Any, token: Token) -> float:
        """Read one token's unbiased log-probability, by forcing the server to sample it."""
        options = {"temperature": 0, "n_probs": 1, "logit_bias": [[token, ANCHOR_BIAS]]}
        reply = await self._next_token(model, prompt, options)
        with expecting("the forced token's log-probability"):
            return float({s["id"]: s["logprob"] for s in reply["completion_probabilities"]}[token])

    async def _top(self, model: str, prompt: Any, count: int) -> tuple[dict[Token, float], int]:
        """Return the `count` likeliest tokens' log-probabilities, and the prompt tokens used."""
        # The grammar makes the sampled token whole; the values shown come from before it applies.
        options = {"temperature": 0, "n_probs": count, "grammar": 'root ::= "a"'}
        reply = await self._next_token(model, prompt, options)
        with expecting("the most likely tokens"):
            entries = reply["completion_probabilities"][0]["top_logprobs"]
            values: dict[Token, float] = {entry["id"]: float(entry["logprob"]) for entry in entries}
            return values, int(reply["tokens_evaluated"])

    async def _next_token(self, model: str, prompt: Any, options: dict[str, Any]) -> Any:
        fields = ["completion_probabilities", "tokens_evaluated"]
        body = {"model": model, "prompt": prompt, "n_predict": 1, "response_fields": fields}
        return await self._complete(body | options)

    async def likely_tokens(self, model: str, prompts: Prompts) -> LikelyTokens:
        async def top(query: str) -> tuple[dict[Token, float], int]:
            try:
                return await self._top(model, prompts.prefix + query, LIKELY_TOKENS)
            except PromptTooLong:
                return {}, 0

        replies = await gather(top(query) for query in prompts.queries)
        return LikelyTokens([row for row, _ in replies if row], sum(used for _, used in replies))

    async def generate(self, model: str, prompts: Prompts, seed: int) -> Generated:
        async def continuation(index: int, query: str) -> tuple[str, int]:
            body = {
                "model": model,
                "prompt": prompts.prefix + query,
                "n_predict": GENERATION_TOKENS,
                "temperature": GENERATION_TEMPERATURE,
                "top_k": GENERATION_TOP_K,
                "seed": seed + index,
            }
            try:
                reply = await self._complete(body)
            except PromptTooLong:
                return "", 0
            with expecting("generated text"):
                return str(reply["content"]), int(reply["tokens_evaluated"])

        replies = await gather(continuation(*item) for item in enumerate(prompts.queries))
        return Generated([text for text, _ in replies], sum(used for _, used in replies))
