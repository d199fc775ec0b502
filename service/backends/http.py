"""JSON over HTTP for model servers: bounded concurrency, retries, and errors in our own terms."""

import asyncio
from collections.abc import AsyncIterator, Callable, Coroutine, Iterable, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager, suppress
from typing import Any, TypeVar

import httpx
import numpy as np
import stamina
from numpy.typing import NDArray

from service.backends.protocol import Tokens, added_tokens, is_bulk_work
from service.errors import BackendError, BackendTimeout, BackendUnavailable, InvalidInput

Result = TypeVar("Result")

RETRIED_STATUSES = {408, 429, 500, 502, 503, 504}
LONGEST_RETRY_AFTER_SECONDS = 60.0
TOO_LONG_SIGNS = ("context length", "context_length", "context size", "input_tokens", "max_tokens")
# How vLLM and OpenAI write a log-probability that they do not have.
MISSING_VALUE = -9999.0


class PromptTooLong(BackendError):
    pass


class Rejected(BackendError):
    """A 4xx answer: asking again would not help."""


class ModelServer:
    def __init__(
        self, url: str, api_key: str | None, *, timeout: float, concurrency: int, attempts: int
    ) -> None:
        self._client = httpx.AsyncClient(
            base_url=url.rstrip("/").removesuffix("/v1"),
            headers={"Authorization": f"Bearer {api_key}"} if api_key else None,
            timeout=httpx.Timeout(timeout, connect=min(timeout, 5.0)),
            limits=httpx.Limits(max_connections=None, max_keepalive_connections=concurrency),
        )
        self._attempts = attempts
        self._slots = asyncio.Semaphore(concurrency)
        # Bulk work never holds every slot, so a prediction does not queue behind it.
        self._bulk_slots = asyncio.Semaphore(max(1, concurrency // 2))

    async def call(self, path: str, body: dict[str, Any] | None = None) -> Any:
        """POST `body`, or GET without one, and return the reply's JSON."""
        try:
            async for attempt in stamina.retry_context(
                on=_wait_before_retry, attempts=self._attempts, timeout=None, wait_initial=0.2
            ):
                with attempt:
                    async with self._slot():
                        method = "GET" if body is None else "POST"
                        reply = await self._client.request(method, path, json=body)
                    reply.raise_for_status()
        except httpx.TimeoutException as error:
            raise BackendTimeout(
                "backend_timeout",
                f"The model server did not answer {path} in time. "
                "Lower its load, or raise LINC_BACKEND_TIMEOUT.",
            ) from error
        except httpx.HTTPStatusError as error:
            raise _translate(path, error.response) from error
        except httpx.HTTPError as error:
            raise BackendUnavailable(
                "backend_unavailable",
                f"The model server cannot be reached ({type(error).__name__}). "
                "Check that it runs, and the URL in the service's settings.",
            ) from error
        with expecting(f"JSON from {path}"):
            return reply.json()

    @asynccontextmanager
    async def _slot(self) -> AsyncIterator[None]:
        if is_bulk_work.get():
            async with self._bulk_slots, self._slots:
                yield
        else:
            async with self._slots:
                yield

    async def served_model(self, name: str | None) -> dict[str, Any]:
        """The entry of `/v1/models` for `name`, or the first one."""
        reply = await self.call("/v1/models")
        with expecting("a list of models"):
            served: dict[str, dict[str, Any]] = {entry["id"]: entry for entry in reply["data"]}
            if name is None:
                return list(served.values())[0]  # noqa: RUF015  an empty list must be an IndexError
        if name not in served:
            raise InvalidInput(
                "unknown_model",
                f"The backend does not serve {name!r}. It serves: {', '.join(list(served)[:20])}.",
            )
        return served[name]

    async def aclose(self) -> None:
        await self._client.aclose()


def _wait_before_retry(error: BaseException) -> bool | float:
    if not isinstance(error, httpx.HTTPStatusError):
        # A server too slow to answer gains nothing from the same work sent again.
        return isinstance(error, httpx.TransportError) and not isinstance(error, httpx.ReadTimeout)
    reply = error.response
    if reply.status_code not in RETRIED_STATUSES or "insufficient_quota" in reply.text:
        return False
    for header, unit in (("retry-after-ms", 0.001), ("retry-after", 1.0)):
        with suppress(KeyError, ValueError):
            seconds = max(float(reply.headers[header]) * unit, 0.001)
            return seconds if seconds <= LONGEST_RETRY_AFTER_SECONDS else False
    return True


def _translate(path: str, reply: httpx.Response) -> BackendError:
    said = f"The model server answered {path} with {reply.status_code}: {reply.text[:300]}"
    if reply.status_code in {401, 403}:
        return BackendError(
            "backend_unauthorized",
            "The model server refused the service's key. Check LINC_BACKEND_API_KEY.",
        )
    if reply.status_code in RETRIED_STATUSES:
        return BackendUnavailable("backend_unavailable", said)
    # An unsupported parameter can be named `max_tokens` too, and says nothing about length.
    if "unsupported" not in reply.text.lower() and any(
        sign in reply.text for sign in TOO_LONG_SIGNS
    ):
        return PromptTooLong("backend_rejected", said)
    return Rejected("backend_rejected", said)


@contextmanager
def expecting(what: str) -> Iterator[None]:
    """Report a reply of the wrong shape as the server's fault."""
    try:
        yield
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        raise BackendError(
            "backend_bad_reply",
            f"The model server's reply lacks {what}. Check that LINC_BACKEND names its kind.",
        ) from error


def checked_log_probabilities(values: Any) -> NDArray[np.float64]:
    """Use inside `expecting`: anything that is not a log-probability is a ValueError."""
    array = np.array(values, dtype=np.float64)
    if not np.all((array > MISSING_VALUE) & (array <= 1e-3)):
        raise ValueError("not log-probabilities")
    return array


async def tokenize_endings(
    encode: Callable[[str], Coroutine[Any, Any, list[int]]], context: str, endings: Sequence[str]
) -> list[Tokens]:
    start, *wholes = await gather(encode(context + ending) for ending in ["", *endings])
    return [
        added_tokens(start, whole) or tuple(await encode(ending))
        for whole, ending in zip(wholes, endings, strict=True)
    ]


async def gather(calls: Iterable[Coroutine[Any, Any, Result]]) -> list[Result]:
    """Run calls together; the first failure cancels the rest, so no model time is wasted."""
    pending = list(calls)
    if len(pending) == 1:
        return [await pending[0]]
    try:
        async with asyncio.TaskGroup() as group:
            tasks = [group.create_task(call) for call in pending]
    except ExceptionGroup as failures:
        raise failures.exceptions[0] from None
    return [task.result() for task in tasks]
