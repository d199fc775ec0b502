"""A model server's errors, in our own words.

Servers quote prompts in their errors, and ours are stored with jobs and logged. So a server's
words are read to choose an error, and never repeated.
"""

from contextlib import suppress
from typing import Any

import httpx

from service.errors import BackendError, BackendUnavailable

PASSING_STATUSES = {408, 409, 429, *range(500, 600)}  # those that OpenAI's own client retries
LONGEST_RETRY_AFTER_SECONDS = 65.0  # a limit by the minute, rounded up
UNSTATED_RETRY_AFTER_SECONDS = 1.0
TOO_LONG_SIGNS = (
    "context length",
    "context_length",
    "context size",
    "input_tokens",
    "max_tokens must be at least 1",  # vLLM, for a prompt that fills the context exactly
    "max_tokens_per_request",  # OpenAI's embedders
    "must have less than",  # Text Embeddings Inference
    "batch size",  # an embedder that takes fewer texts at once
)
# A 500 from llama.cpp's embedder. Its other 500s, a full shared context among them, do pass.
TOO_LONG_FOR_LLAMACPP = "is too large to process"
FILTER_CODES = ("content_filter", "content_policy_violation", "invalid_prompt")


class Rejected(BackendError):
    """Asking the same again would not help."""

    def __init__(self, code: str, detail: str, reply: httpx.Response) -> None:
        super().__init__(code, detail)
        self.server_status = status_of(reply.status_code, json_of(reply))
        self.server_words = reply.text.lower()


class PromptTooLong(Rejected):
    pass


class PromptRefused(Rejected):
    """A content filter declined this prompt, and may pass the next."""


class Outage(BackendUnavailable):
    def __init__(self, detail: str, retry: bool | float) -> None:
        super().__init__("backend_unavailable", detail)
        self.retry = retry  # whether to try again, or after how many seconds


class RateLimited(Outage):
    """The server will take the call after `retry` seconds."""


def json_of(reply: httpx.Response) -> Any:
    """Return the reply's JSON, or None if it has none."""
    try:
        return reply.json()
    except ValueError:
        return None


def status_of(status: int, body: Any) -> int:
    """OpenRouter sends its 200 early, and then gives a provider's failure as a code in the body."""
    match body:
        case {"error": {"code": int(code)}} | {"choices": [{"error": {"code": int(code)}}]}:
            if status == 200 and 400 <= code < 600:
                return code
    return status


def error_for(reply: httpx.Response, what: str, key_setting: str) -> BackendError:
    """Choose the error for a failed reply. `what` says who answered which route."""
    body, words = json_of(reply), reply.text.lower()
    status = status_of(reply.status_code, body)
    said = f"{what} with {status}"
    if status < 500 and is_filtered(body):
        return PromptRefused("backend_rejected", f"{said}: it filtered a prompt.", reply)
    if status == 402 or "insufficient_quota" in words:
        return Outage(f"{said}: the account's quota or credit is used up.", retry=False)
    if status in {401, 403}:
        detail = f"{said}, refusing the service's key. Check {key_setting}."
        return Rejected("backend_unauthorized", detail, reply)
    if _is_too_long(status, words):
        return PromptTooLong("backend_rejected", f"{said}: a text is too long for it.", reply)
    if status not in PASSING_STATUSES:
        advice = "Check its URL and the model's name." if status == 404 else "Its log may say why."
        return Rejected("backend_rejected", f"{said}. {advice}", reply)
    retry = _retry_after(reply.headers)
    if status != 429:
        return Outage(f"{said}. It is overloaded or failing.", retry)
    detail = f"{said}: its rate limit has been reached."
    if retry is False:  # a limit by the hour or the day
        return Outage(detail, retry)
    return RateLimited(detail, UNSTATED_RETRY_AFTER_SECONDS if retry is True else retry)


def is_filtered(body: Any) -> bool:
    """Tell whether an error's body comes from a content filter.

    Azure and OpenAI give a code. OpenRouter's moderation gives the input that it flagged.
    """
    match body:
        case {"error": {"metadata": {"flagged_input": _}}}:
            return True
        case {"error": {"code": code}}:
            return code in FILTER_CODES
    return False


def _is_too_long(status: int, words: str) -> bool:
    if status in PASSING_STATUSES:
        return status == 500 and TOO_LONG_FOR_LLAMACPP in words
    return status == 413 or any(sign in words for sign in TOO_LONG_SIGNS)


def _retry_after(headers: httpx.Headers) -> bool | float:
    """Return the seconds that the server asks us to wait: True if none, False if too many."""
    for header, unit in (("retry-after-ms", 0.001), ("retry-after", 1.0)):
        with suppress(KeyError, ValueError):
            seconds = max(float(headers[header]) * unit, 0.001)
            return seconds if seconds <= LONGEST_RETRY_AFTER_SECONDS else False
    return True
