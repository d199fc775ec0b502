"""JSON over HTTP for model servers: their addresses, bounded concurrency, pace and retries."""

import asyncio
import re
import time
from collections.abc import AsyncIterator, Callable, Coroutine, Iterable, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager
from typing import Any, TypeVar

import httpx
import numpy as np
import stamina
from numpy.typing import NDArray

from service.backends.pacing import Pace
from service.backends.protocol import Tokens, added_tokens, is_bulk_work
from service.backends.rejections import Outage, RateLimited, error_for, json_of, status_of
from service.errors import BackendError, BackendTimeout

Result = TypeVar("Result")

# How vLLM and OpenAI write a log-probability that they do not have.
MISSING_VALUE = -9999.0
# As in Gemini's /v1beta/openai, and Azure's /openai/deployments/NAME.
WHOLE_API_PATH = re.compile(r"/v\d|/deployments/")


class Slots:
    """Bounds calls. Bulk work queues apart, so a prediction takes the next slot that is free."""

    def __init__(self, count: int, *, for_bulk: int) -> None:
        self._all = asyncio.Semaphore(count)
        self._bulk = asyncio.Semaphore(for_bulk)

    @asynccontextmanager
    async def take(self) -> AsyncIterator[None]:
        if is_bulk_work.get():
            async with self._bulk, self._all:
                yield
        else:
            async with self._all:
                yield


class ModelServer:
    def __init__(
        self,
        url: str,
        api_key: str | None,
        *,
        timeout: float,
        concurrency: int,
        attempts: int,
        title: str = "The model server",
        key_setting: str = "LINC_BACKEND_API_KEY",
    ) -> None:
        self._url = httpx.URL(url)
        path = self._url.path.rstrip("/")
        self._root = path.removesuffix("/v1")
        self._api_paths = _api_paths(path)
        self._client = httpx.AsyncClient(
            headers={"Authorization": f"Bearer {api_key}"} if api_key else None,
            timeout=httpx.Timeout(timeout, connect=min(timeout, 5.0)),
            limits=httpx.Limits(max_connections=None, max_keepalive_connections=concurrency),
        )
        self._attempts = attempts
        self._slots = Slots(concurrency, for_bulk=max(1, concurrency // 2))
        self._pace = Pace()
        self._title = title
        self._key_setting = key_setting

    async def call(self, route: str, body: dict[str, Any] | None = None, **query: str) -> Any:
        """POST `body`, or GET without one, and return the reply's JSON.

        A route under `/v1` goes to wherever this server keeps OpenAI's routes.
        """
        async for attempt in stamina.retry_context(
            on=lambda error: isinstance(error, Outage) and error.retry,
            attempts=self._attempts,
            timeout=None,
            wait_initial=0.2,
        ):
            with attempt:
                async with self._slots.take():
                    answer = await self._within_rate_limit(route, body, query)
        if answer is None:
            raise bad_reply(f"JSON from {route}")
        return answer

    async def _within_rate_limit(self, route: str, body: Any, query: dict[str, str]) -> Any:
        """Make one attempt. For bulk work, a call that the rate limit refuses is none."""
        began = time.monotonic()
        while True:
            if body is not None:  # /ready lists the models, and must not wait behind a batch
                await self._pace.turn()
            sent_at = time.monotonic()
            reply = await self._find(route, body, query)
            answer = json_of(reply)
            if httpx.codes.is_success(status_of(reply.status_code, answer)):
                if body is not None:
                    self._pace.answered_at = time.monotonic()
                return answer

            error = error_for(reply, f"{self._title} answered {route}", self._key_setting)
            if not isinstance(error, RateLimited):
                raise error
            self._pace.refused(sent_at, error.retry)
            if not is_bulk_work.get():
                raise error
            if self._pace.is_stalled(began):
                raise Outage(error.detail, retry=False)
            if body is None:
                await self._pace.turn()

    async def _find(self, route: str, body: Any, query: dict[str, str]) -> httpx.Response:
        """Send a request. For a `/v1` route, try each possible path and keep the one that works."""
        if not route.startswith("/v1/"):
            return await self._send(self._root + route, body, query)
        for path in self._api_paths:
            reply = await self._send(path + route.removeprefix("/v1"), body, query)
            if reply.is_success:
                self._api_paths = [path]
            if reply.status_code != 404:
                break
        return reply

    async def _send(self, path: str, body: Any, query: dict[str, str]) -> httpx.Response:
        url = self._url.copy_with(path=path).copy_merge_params(query)
        try:
            return await self._client.request("GET" if body is None else "POST", url, json=body)
        except (httpx.ReadTimeout, httpx.WriteTimeout):
            # Not retried: a server too slow to answer gains nothing from the same work again.
            raise BackendTimeout(
                "backend_timeout",
                f"{self._title} did not answer in time. "
                "Lower its load, or raise LINC_BACKEND_TIMEOUT.",
            ) from None
        except httpx.HTTPError as error:
            raise Outage(
                f"{self._title} cannot be reached ({type(error).__name__}). "
                "Check that it runs, and the URL in the service's settings.",
                retry=True,
            ) from None

    async def aclose(self) -> None:
        await self._client.aclose()


def _api_paths(given: str) -> list[str]:
    """Where OpenAI's routes may be, the likeliest first. A path may be only a proxy's prefix."""
    if not given or given.endswith("/v1"):
        return [given or "/v1"]
    return [given, f"{given}/v1"] if WHOLE_API_PATH.search(given) else [f"{given}/v1", given]


def bad_reply(lacking: str) -> BackendError:
    return BackendError(
        "backend_bad_reply",
        f"The model server's reply lacks {lacking}. Check that LINC_BACKEND names its kind.",
    )


@contextmanager
def expecting(what: str) -> Iterator[None]:
    """Report a reply of the wrong shape as the server's fault."""
    try:
        yield
    except (LookupError, TypeError, ValueError, AttributeError):
        raise bad_reply(what) from None  # the cause may quote the reply


def checked_log_probabilities(values: Any) -> NDArray[np.float64]:
    """Convert to an array, or raise ValueError (for `expecting`) if any is no log-probability."""
    array = np.array(values, dtype=np.float64)
    if not np.all((array > MISSING_VALUE) & (array <= 1e-3)):
        raise ValueError("not log-probabilities")
    return array


async def tokenize_endings(
    encode: Callable[[str], Coroutine[Any, Any, list[int]]], context: str, endings: Sequence[str]
) -> list[Tokens]:
    """Return the tokens that each ending adds to `context`, or its own if the two merge."""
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
