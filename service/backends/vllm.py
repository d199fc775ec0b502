"""A vLLM server, read exactly through `logprob_token_ids`."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from service.backends.http import (
    MISSING_VALUE,
    ModelServer,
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
from service.errors import BackendError

MAX_TOKEN_IDS = 128
PROMPTS_PER_REQUEST = 32
UNLIKELY_TOKEN_IDS = [100, 101]
# Gemma needs its start token, and from Gemma 4 on only its chat template adds it.
START_TOKEN = "<bos>"

Choice = dict[str, Any]


class VllmBackend(RemoteBackend):
    def __init__(self, server: ModelServer, default_model: str | None) -> None:
        super().__init__(server, default_model)
        self._starts: dict[str, str] = {}  # what opens the prompts of each model checked so far

    async def describe(self, model: str | None) -> ModelInfo:
        entry = await self._entry(model)
        name = entry["id"]
        context_length = entry.get("max_model_len")
        if context_length is None and entry.get("parent"):  # a LoRA adapter
            context_length = (await self._entry(entry["parent"])).get("max_model_len")
        if name not in self._starts:
            await self._check_support(name)
            # One token: the model knows it, and the tokenizer added none before it.
            lacks_start = len(await self._encode(name, START_TOKEN, special=True)) == 1
            self._starts[name] = START_TOKEN if lacks_start else ""
        return ModelInfo(name, context_length, MAX_TOKEN_IDS)

    async def _try(self, model: str) -> Choice | None:
        choices, _ = await self._complete(model, [TRIAL_TEXT], _reading(UNLIKELY_TOKEN_IDS))
        return choices[0]

    async def _check_support(self, model: str) -> None:
        # An old server ignores unknown fields and answers 200, so ask for tokens it would not show.
        choice = await self._try(model)
        try:
            _values(choice, UNLIKELY_TOKEN_IDS)
        except BackendError as error:
            raise BackendError(
                "backend_unsupported",
                "The server ignores `logprob_token_ids`. Upgrade to vLLM 0.26 or later, "
                "or set LINC_BACKEND to `llamacpp` or `openai` if it is not vLLM.",
            ) from error

    async def tokenize(self, model: str, context: str, endings: Sequence[str]) -> list[Tokens]:
        return await tokenize_endings(partial(self._encode, model), context, endings)

    async def _encode(self, model: str, text: str, special: bool = False) -> list[int]:
        body = {"model": model, "prompt": text, "add_special_tokens": special}
        reply = await self._server.call("/tokenize", body)
        with expecting("tokens"):
            return [int(token) for token in reply["tokens"]]

    def _texts(self, model: str, prompts: Prompts) -> list[str]:
        start = self._starts.get(model, "")
        return [start + (prompts.prefix + query).removeprefix(start) for query in prompts.queries]

    async def read(
        self, model: str, prompts: Prompts, wanted: Sequence[Wanted], *, normalised: bool = True
    ) -> TokenScores:
        readings = TokenScores.blank(prompts, wanted)
        continues = any(part.after for part in wanted)
        texts = self._texts(model, prompts)
        prompt_ids: dict[int, list[Token]] = {}
        column = 0
        # The plain prompt is wanted first, and its reply brings the ids that the others continue.
        for part in wanted:
            for start in range(0, len(part.tokens), MAX_TOKEN_IDS):
                tokens = part.tokens[start : start + MAX_TOKEN_IDS]
                rows = np.flatnonzero(~readings.too_long).tolist()
                sent = [
                    [*prompt_ids[row], *part.after] if part.after else texts[row] for row in rows
                ]
                options = _reading(tokens)
                if continues:
                    options["return_token_ids"] = True
                choices, used = await self._complete(model, sent, options)
                readings.prompt_tokens += used
                for row, choice in zip(rows, choices, strict=True):
                    if choice is None:
                        readings.too_long[row] = True
                        continue
                    values = _values(choice, tokens)
                    readings.log_probabilities[row, column : column + len(tokens)] = values
                    if continues and not part.after:
                        with expecting("the prompt's token ids"):
                            prompt_ids[row] = list(choice["prompt_token_ids"])
                column += len(tokens)
        return readings

    async def likely_tokens(self, model: str, prompts: Prompts) -> LikelyTokens:
        texts = self._texts(model, prompts)
        choices, used = await self._complete(model, texts, _ONE_TOKEN | {"logprobs": 20})
        with expecting("the most likely tokens"):
            # Batched with a `logprob_token_ids` request, a top-k request can get placeholders.
            rows: list[dict[Token, float]] = [
                {
                    int(key.removeprefix("token_id:")): float(value)
                    for key, value in choice["logprobs"]["top_logprobs"][0].items()
                    if value > MISSING_VALUE
                }
                for choice in choices
                if choice is not None
            ]
        return LikelyTokens(rows, used)

    async def generate(self, model: str, prompts: Prompts, seed: int) -> Generated:
        options = {
            "max_tokens": GENERATION_TOKENS,
            "temperature": GENERATION_TEMPERATURE,
            "top_k": GENERATION_TOP_K,
        }
        replies = await gather(
            self._complete(model, [text], options | {"seed": seed + index})
            for index, text in enumerate(self._texts(model, prompts))
        )
        with expecting("generated text"):
            texts = [str(choice["text"]) if choice else "" for (choice,), _ in replies]
        return Generated(texts, sum(used for _, used in replies))

    async def _complete(
        self, model: str, prompts: Sequence[Any], options: dict[str, Any]
    ) -> tuple[list[Choice | None], int]:
        """A choice for each prompt, None where it is too long; and the prompt tokens used."""
        size = PROMPTS_PER_REQUEST
        if 0 < len(prompts) <= size:
            try:
                body = {"model": model, "prompt": prompts, **options}
                reply = await self._ask("/v1/completions", body)
            except PromptTooLong:
                if len(prompts) == 1:
                    return [None], 0
                size = (len(prompts) + 1) // 2  # one long prompt fails them all: find it
            else:
                with expecting("a choice for each prompt"):
                    by_index = {choice["index"]: choice for choice in reply["choices"]}
                    used = int(reply["usage"]["prompt_tokens"])
                    return [by_index[index] for index in range(len(prompts))], used
        parts = await gather(
            self._complete(model, prompts[start : start + size], options)
            for start in range(0, len(prompts), size)
        )
        all_choices = [choice for choices, _ in parts for choice in choices]
        return all_choices, sum(used for _, used in parts)


# Penalties are spelled out because a model's own generation settings would otherwise apply.
_ONE_TOKEN: dict[str, Any] = {
    "max_tokens": 1,
    "temperature": 0,
    "repetition_penalty": 1.0,
    "return_tokens_as_token_ids": True,
}


def _reading(tokens: Sequence[Token]) -> dict[str, Any]:
    return _ONE_TOKEN | {"logprobs": 0, "logprob_token_ids": list(tokens)}


def _values(choice: Any, tokens: Sequence[Token]) -> Any:
    with expecting("a log-probability for each token asked for"):
        shown = choice["logprobs"]["top_logprobs"][0]
        return checked_log_probabilities([shown[f"token_id:{token}"] for token in tokens])
