"""Sends requests, with or without asyncio.

An `operation` is written once, as a generator that yields each `Call` and is sent its reply, or
thrown its error. `Blocking` runs it as a plain method, and `Awaiting` as a coroutine.
"""

import asyncio
import os
import threading
import time
from collections.abc import AsyncIterator, Callable, Coroutine, Generator, Iterator
from contextlib import asynccontextmanager, closing, contextmanager
from dataclasses import dataclass, field
from functools import partial, wraps
from http.cookiejar import CookieJar
from typing import IO, Any, Concatenate, Generic, ParamSpec, Self, TypeVar, overload

import httpx
from pydantic import BaseModel, ValidationError

from linc.errors import LincError
from linc.schemas.common import Problem

DEFAULT_URL = "http://127.0.0.1:8000"
PIECE_BYTES = 1024 * 1024

Answer = TypeVar("Answer", bound=BaseModel)
Result = TypeVar("Result")
Arguments = ParamSpec("Arguments")


@dataclass(frozen=True)
class Call:
    method: str
    path: str
    arguments: dict[str, Any] = field(default_factory=dict)  # httpx's
    upload: IO[bytes] | None = None  # the body, sent a piece at a time
    download: IO[bytes] | None = None  # takes the answer, a piece at a time
    delay: float = 0.0  # the seconds to wait before it is sent


Steps = Generator[Call, httpx.Response, Result]


def parsed(kind: type[Answer], content: bytes | str, status: int = 200) -> Answer:
    try:
        return kind.model_validate_json(content)
    except ValidationError as error:
        mistake = error.errors()[0]
        place = "".join(f"{part}: " for part in mistake["loc"][-1:])
        detail = (
            f"The answer ({status}) is not what the service would send ({place}{mistake['msg']}). "
            "Check LINC_URL, and that this client is not far older than the service."
        )
        raise LincError(detail, "unexpected_reply", status) from error


def _refusal(reply: httpx.Response) -> LincError:
    try:
        problem = Problem.model_validate_json(reply.content)
    except ValidationError:
        url = reply.url.copy_with(userinfo=b"")
        detail = f"{url} answered {reply.status_code}, and not as the service would."
        return LincError(detail, "unexpected_reply", reply.status_code)
    return LincError(problem.detail, problem.code, reply.status_code, problem.rows)


def _connection(url: str | None, api_key: str | None, timeout: float | None) -> dict[str, Any]:
    key = (api_key or os.environ.get("LINC_API_KEY") or "").strip()
    return {
        "base_url": url or os.environ.get("LINC_URL") or DEFAULT_URL,
        "headers": {"Authorization": f"Bearer {key}"} if key else {},
        "timeout": httpx.Timeout(timeout, connect=10),
    }


@contextmanager
def _reaching(url: httpx.URL) -> Iterator[None]:
    try:
        yield
    except httpx.HTTPError as error:
        detail = (
            f"No answer from the service at {url.copy_with(userinfo=b'')} "
            f"({type(error).__name__}). Start it with `linc serve`, or set LINC_URL."
        )
        raise LincError(detail, "unreachable") from error


class _Lines:
    """Not httpx's `iter_lines`, which also splits at separators that JSON strings may hold."""

    def __init__(self) -> None:
        self._begun: list[str] = []  # a long line comes in many pieces

    def ended_by(self, piece: str) -> list[str]:
        *whole, rest = piece.split("\n")
        if whole:
            whole[0], self._begun = "".join([*self._begun, whole[0]]), []
        self._begun.append(rest)
        return whole


def _pieces(file: IO[bytes]) -> Iterator[bytes]:
    while piece := file.read(PIECE_BYTES):
        yield piece


async def _awaited_pieces(file: IO[bytes]) -> AsyncIterator[bytes]:
    while piece := await asyncio.to_thread(file.read, PIECE_BYTES):
        yield piece


class _Lender:
    """Lends each call an httpx client that no other is using.

    Where threads share one, its pool can close a connection that it has just given to another.
    """

    def __init__(self, connection: dict[str, Any]) -> None:
        self._make = partial(
            httpx.Client, **connection, verify=httpx.create_ssl_context(), cookies=CookieJar()
        )
        self._made = [self._make()]
        self._idle = self._made.copy()
        self._lock = threading.Lock()

    @contextmanager
    def lend(self) -> Iterator[httpx.Client]:
        with self._lock:
            if self._made[0].is_closed:
                raise RuntimeError("This client has been closed.")
            if self._idle:
                http = self._idle.pop()
            else:
                self._made.append(http := self._make())
        try:
            yield http
        finally:
            self._idle.append(http)

    def close(self) -> None:
        with self._lock:
            for http in self._made:
                http.close()


class Blocking:
    def __init__(
        self, url: str | None = None, api_key: str | None = None, *, timeout: float | None = None
    ) -> None:
        self._lender = _Lender(_connection(url, api_key, timeout))

    @contextmanager
    def _open(self, call: Call) -> Iterator[httpx.Response]:
        body: dict[str, Any] = {"content": _pieces(call.upload)} if call.upload else {}
        with (
            self._lender.lend() as http,
            _reaching(http.base_url),
            http.stream(call.method, call.path, **call.arguments, **body) as reply,
        ):
            if not reply.is_success:
                reply.read()
                raise _refusal(reply)
            yield reply

    def _send(self, call: Call) -> httpx.Response:
        if call.delay:
            time.sleep(call.delay)
        with self._open(call) as reply:
            if call.download:
                call.download.writelines(reply.iter_bytes())
            else:
                reply.read()
        return reply

    def lines(self, path: str, **arguments: Any) -> Iterator[str]:
        """An NDJSON answer, such as a batch's results, a line at a time."""
        lines = _Lines()
        with self._open(Call("GET", path, arguments)) as reply:
            for piece in reply.iter_text():
                yield from lines.ended_by(piece)

    def close(self) -> None:
        self._lender.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class Awaiting:
    def __init__(
        self, url: str | None = None, api_key: str | None = None, *, timeout: float | None = None
    ) -> None:
        self._http = httpx.AsyncClient(**_connection(url, api_key, timeout))

    @asynccontextmanager
    async def _open(self, call: Call) -> AsyncIterator[httpx.Response]:
        body: dict[str, Any] = {"content": _awaited_pieces(call.upload)} if call.upload else {}
        with _reaching(self._http.base_url):
            async with self._http.stream(call.method, call.path, **call.arguments, **body) as reply:
                if not reply.is_success:
                    await reply.aread()
                    raise _refusal(reply)
                yield reply

    async def _send(self, call: Call) -> httpx.Response:
        if call.delay:
            await asyncio.sleep(call.delay)
        async with self._open(call) as reply:
            if call.download:
                async for piece in reply.aiter_bytes():
                    await asyncio.to_thread(call.download.write, piece)
            else:
                await reply.aread()
        return reply

    async def lines(self, path: str, **arguments: Any) -> AsyncIterator[str]:
        """An NDJSON answer, such as a batch's results, a line at a time."""
        lines = _Lines()
        async with self._open(Call("GET", path, arguments)) as reply:
            async for piece in reply.aiter_text():
                for line in lines.ended_by(piece):
                    yield line

    async def aclose(self) -> None:
        await self._http.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()


class operation(Generic[Arguments, Result]):
    """Makes a generator of calls into a method of `Blocking` and of `Awaiting`."""

    def __init__(self, steps_of: Callable[Concatenate[Any, Arguments], Steps[Result]]) -> None:
        @wraps(steps_of)
        def blocking(client: Blocking, /, *given: Any, **named: Any) -> Any:
            with closing(steps_of(client, *given, **named)) as steps:
                try:
                    call = next(steps)
                    while True:
                        try:
                            reply = client._send(call)
                        except LincError as error:
                            call = steps.throw(error)
                        else:
                            call = steps.send(reply)
                except StopIteration as end:
                    return end.value

        @wraps(steps_of)
        async def awaiting(client: Awaiting, /, *given: Any, **named: Any) -> Any:
            with closing(steps_of(client, *given, **named)) as steps:
                try:
                    call = next(steps)
                    while True:
                        try:
                            reply = await client._send(call)
                        except LincError as error:
                            call = steps.throw(error)
                        else:
                            call = steps.send(reply)
                except StopIteration as end:
                    return end.value

        self._blocking, self._awaiting = blocking, awaiting

    @overload
    def __get__(self, client: Blocking, owner: type) -> Callable[Arguments, Result]: ...

    @overload
    def __get__(
        self, client: Awaiting, owner: type
    ) -> Callable[Arguments, Coroutine[Any, Any, Result]]: ...

    @overload
    def __get__(self, client: None, owner: type) -> Callable[..., Any]: ...

    def __get__(self, client: Any, owner: type) -> Any:
        method: Any = self._awaiting if issubclass(owner, Awaiting) else self._blocking
        return method.__get__(client, owner)
