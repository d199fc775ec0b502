"""A chat server that shows only its few most likely tokens, by their text.

There is no tokenizer to ask, so a token is a string: `=` and the text of one shown token, or `^`
and a label's words, which stands for every shown token that those words begin with.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from service.backends.dialect import Dialect
from service.backends.http import (
    MISSING_VALUE,
    ModelServer,
    checked_log_probabilities,
    expecting,
    gather,
)
from service.backends.protocol import (
    GENERATION_TEMPERATURE,
    GENERATION_TOKENS,
    Generated,
    LikelyTokens,
    ModelInfo,
    Prompts,
    Token,
    Tokens,
    TokenScores,
    Wanted,
)
from service.backends.rejections import PromptRefused, PromptTooLong, Rejected, is_filtered
from service.backends.remote import TRIAL_TEXT, RemoteBackend, choose, find, unknown_model
from service.errors import BackendError, BackendUnavailable

# A token that is not shown is put this far below the last one that is.
UNSHOWN_GAP = 0.5
# Less than this, and what the shown tokens leave over is only their rounding.
LEAST_UNSHOWN_MASS = 1e-4
# Matching by text costs no model time, so every label can have a column.
MAX_TOKENS_PER_PASS = 1024
# These list every name that they serve, and llama.cpp would answer to any other too.
OWNERS_OF_FULL_LISTS = ("llamacpp", "vllm")
THINKING_TOKENS = {"<think>", "[THINK]", "<|channel|>", "<|channel>"}
OLLAMA_FINGERPRINT = "fp_ollama"
# No tokenizer joins two words, or a word and the punctuation that ends it.
ENDING_PUNCTUATION = re.compile(r"[A-Za-z]{3}[.,;:!?](?!\S)")
NO_LOG_PROBABILITIES = "gives no log-probabilities for this model. Choose another model or host."


@dataclass(frozen=True)
class FirstToken:
    """What a reply shows of the answer's first token."""

    shown: dict[str, float] = field(default_factory=dict)
    prompt_tokens: int = 0
    too_long: bool = False
    declined: bool = False


class OpenAIBackend(RemoteBackend):
    def __init__(
        self,
        server: ModelServer,
        default_model: str | None,
        extra_body: dict[str, Any] | None = None,
    ) -> None:
        super().__init__(server, default_model)
        self._extra_body = extra_body or {}
        self._dialects: dict[str, Dialect] = {}  # of each model that has answered

    async def describe(self, model: str | None) -> ModelInfo:
        name = model or self._default_model
        try:
            listed = await self._listed()
        except BackendError as error:
            if not name or isinstance(error, BackendUnavailable):
                raise
            listed = []
        complete = any(entry.get("owned_by") in OWNERS_OF_FULL_LISTS for entry in listed)
        if not name or complete or find(listed, name):
            entry = choose(listed, name)
        else:  # Azure lists models and not deployments, and Ollama adds a tag to each name
            entry = {"id": name}
            if name not in self._dialects:
                await self._try(name)
        return ModelInfo(entry["id"], entry.get("max_model_len"), MAX_TOKENS_PER_PASS, exact=False)

    async def _try(self, model: str) -> FirstToken:
        return await self._first_token(model, [{"role": "user", "content": TRIAL_TEXT}])

    async def tokenize(self, model: str, context: str, endings: Sequence[str]) -> list[Tokens]:
        return [("^" + ending.strip(),) for ending in endings]

    async def read(
        self, model: str, prompts: Prompts, wanted: Sequence[Wanted], *, normalised: bool = True
    ) -> TokenScores:
        readings = TokenScores.blank(prompts, wanted)
        tokens = [str(token) for part in wanted for token in part.tokens]
        for row, first in enumerate(await self._first_tokens(model, prompts)):
            readings.prompt_tokens += first.prompt_tokens
            shown = first.shown
            if not shown:
                readings.too_long[row] = first.too_long
                readings.refused[row] = not first.too_long
                continue
            values = np.array([_value(token, shown) for token in tokens])
            readings.not_shown[row] = np.isinf(values)
            readings.log_probabilities[row] = np.where(np.isinf(values), _floor(shown), values)
        return readings

    async def likely_tokens(self, model: str, prompts: Prompts) -> LikelyTokens:
        firsts = await self._first_tokens(model, prompts)
        rows: list[dict[Token, float]] = [
            {"=" + text: value for text, value in first.shown.items()}
            for first in firsts
            if first.shown
        ]
        return LikelyTokens(rows, sum(first.prompt_tokens for first in firsts))

    async def _first_tokens(self, model: str, prompts: Prompts) -> list[FirstToken]:
        chats = [
            [*prompts.messages, {"role": "user", "content": prompts.query_lead + query}]
            for query in prompts.queries
        ]
        # One row learns the dialect, so that the others are not all rejected too.
        alone = 0 if model in self._dialects else 1
        firsts = [await self._first_token(model, chat) for chat in chats[:alone]]
        firsts += await gather(self._first_token(model, chat) for chat in chats[alone:])
        unexplained = any(not (first.too_long or first.declined) for first in firsts)
        if unexplained and not any(first.shown for first in firsts):
            raise BackendError("backend_bad_reply", f"The model server {NO_LOG_PROBABILITIES}")
        return firsts

    async def _first_token(self, model: str, messages: list[dict[str, str]]) -> FirstToken:
        try:
            reply = await self._chat(model, messages, 1, {"temperature": 0}, scored=True)
        except PromptTooLong:
            return FirstToken(too_long=True)
        except PromptRefused:
            return FirstToken(declined=True)
        with expecting("log-probabilities"):
            if is_filtered(reply):  # OpenRouter may have sent its 200 already
                return FirstToken(declined=True)
            if _was_cut(reply, messages):
                return FirstToken(prompt_tokens=_prompt_tokens(reply), too_long=True)
            choice = reply["choices"][0]
            _refuse_thinking(choice)
            shown = {} if _was_filtered(choice) else _shown(choice)
            # Ollama shows nothing where the model ends its answer at once.
            silent = choice.get("finish_reason") == "stop" and not choice["message"].get("content")
            declined = not shown and (silent or _was_filtered(choice))
            return FirstToken(shown, _prompt_tokens(reply), declined=declined)

    async def generate(self, model: str, prompts: Prompts, seed: int) -> Generated:
        async def continuation(index: int, query: str) -> tuple[str, int]:
            request = f"Continue this text with more examples.\n\n{prompts.prefix}{query}"
            messages = [{"role": "user", "content": request}]
            options = {
                "temperature": GENERATION_TEMPERATURE / 2,  # these servers have no top-k to tame it
                "seed": seed + index,
            }
            try:
                reply = await self._chat(model, messages, GENERATION_TOKENS, options, scored=False)
            except (PromptTooLong, PromptRefused):
                return "", 0
            with expecting("generated text"):
                text = reply["choices"][0]["message"].get("content")
                return str(text or ""), _prompt_tokens(reply)

        replies = await gather(continuation(*item) for item in enumerate(prompts.queries))
        return Generated([text for text, _ in replies], sum(used for _, used in replies))

    async def _chat(
        self,
        model: str,
        messages: list[dict[str, str]],
        tokens: int,
        options: dict[str, Any],
        *,
        scored: bool,
    ) -> Any:
        """Ask for a chat completion, and adapt the dialect to each rejection until one is taken."""
        dialect = self._dialects.get(model, Dialect())
        while True:
            asked = options | dialect.options(tokens, scored=scored) | self._extra_body
            body = asked | {"model": model, "messages": messages}
            try:
                reply = await self._ask("/v1/chat/completions", body)
            except (PromptTooLong, PromptRefused):
                raise
            except Rejected as error:
                mended = dialect.mended(error.server_words)
                if mended == dialect:
                    raise _explained(error, model) from None
                dialect = mended
            else:
                self._dialects[model] = dialect
                return reply


def _explained(error: Rejected, model: str) -> Exception:
    """Replace a rejection with a clearer error, where its words show the cause."""
    status, words = error.server_status, error.server_words
    # The last is OpenRouter's, where no provider of the model takes all that was asked for.
    if any(sign in words for sign in ("logprobs", "reasoning_effort", "requested parameters")):
        detail = f"The model server answered {status}: it {NO_LOG_PROBABILITIES}"
        return BackendError("backend_unsupported", detail)
    # A 404 for the route itself names neither.
    if (status == 404 and ("model" in words or "deployment" in words)) or "valid model" in words:
        return unknown_model(model)
    return error


def _generated(choice: dict[str, Any]) -> list[dict[str, Any]]:
    return (choice.get("logprobs") or {}).get("content") or []


def _refuse_thinking(choice: dict[str, Any]) -> None:
    message = choice.get("message") or {}
    opening = [message.get("content"), *(token.get("token") for token in _generated(choice)[:1])]
    reasoning = message.get("reasoning") or message.get("reasoning_content")
    if reasoning or THINKING_TOKENS.intersection(opening):
        raise BackendError(
            "backend_unsupported",
            "The model thinks before it answers, so its first token is no label. Turn that off in "
            'LINC_BACKEND_EXTRA_BODY: {"reasoning_effort": "none"} for Ollama, or '
            '{"chat_template_kwargs": {"enable_thinking": false}} for vLLM and llama.cpp.',
        )


def _was_filtered(choice: dict[str, Any]) -> bool:
    refusal = (choice.get("message") or {}).get("refusal")
    return bool(refusal) or choice.get("finish_reason") == "content_filter"


def _shown(choice: dict[str, Any]) -> dict[str, float]:
    """Return the log-probabilities shown for the answer's first token, by their text."""
    shown: dict[str, float] = {}
    for token in _generated(choice)[:1]:
        for entry in token.get("top_logprobs") or [token]:
            if entry["logprob"] > MISSING_VALUE:
                value = checked_log_probabilities(entry["logprob"])
                text = str(entry["token"])  # different tokens can have the same text
                shown[text] = float(np.logaddexp(shown.get(text, -np.inf), value))
    return shown


def _floor(shown: dict[str, float]) -> float:
    """Return the value for a token that is not shown. It cannot have more than all that is left."""
    left_over = max(1 - np.exp(list(shown.values())).sum(), LEAST_UNSHOWN_MASS)
    return float(min(min(shown.values()) - UNSHOWN_GAP, np.log(left_over)))


def _was_cut(reply: dict[str, Any], messages: list[dict[str, str]]) -> bool:
    """Ollama drops the start of a long prompt. Only its count of tokens shows that."""
    if reply.get("system_fingerprint") != OLLAMA_FINGERPRINT:
        return False
    text = " ".join(message["content"] for message in messages)
    fewest_tokens = len(messages) + len(text.split()) + len(ENDING_PUNCTUATION.findall(text))
    return 0 < _prompt_tokens(reply) < fewest_tokens


def _prompt_tokens(reply: dict[str, Any]) -> int:
    return int((reply.get("usage") or {}).get("prompt_tokens", 0))


def _value(token: str, shown: dict[str, float]) -> float:
    """Return a `=` or `^` token's log-probability, or minus infinity if nothing shown matches."""
    if token.startswith("="):
        return shown.get(token[1:], -np.inf)
    words = token[1:].casefold()
    starts = [
        value
        for text, value in shown.items()
        if text.strip() and words.startswith(text.strip().casefold())
    ]
    return float(np.logaddexp.reduce(starts, initial=-np.inf))
