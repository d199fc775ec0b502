"""Reads request bodies within their limits."""

import asyncio
import codecs
import io
import sys
from collections.abc import AsyncIterator, Callable, Coroutine
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import anyio
from fastapi import Request, Response
from fastapi.routing import APIRoute
from pydantic import TypeAdapter, ValidationError
from pydantic_core import from_json

from service.api import rights
from service.api.problems import invalid_request
from service.errors import InvalidInput, TooLarge, UnsupportedMedia
from service.files.json_shape import SLICE_BYTES, check_shape

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

NDJSON = "application/x-ndjson"
MAX_DEPTH = 200  # the parser's own

Result = TypeVar("Result")


def media_type(request: Request) -> str:
    return request.headers.get("content-type", "").partition(";")[0].strip().lower()


async def limited_stream(request: Request, limit: int, advice: str) -> AsyncIterator[bytes]:
    """Yield the body in pieces, and refuse it once it is known to be over `limit` bytes."""
    too_large = TooLarge("body_too_large", f"The body is over the limit of {limit} bytes. {advice}")
    if int(request.headers.get("content-length", 0)) > limit:
        raise too_large
    size = 0
    async for piece in request.stream():
        size += len(piece)
        if size > limit:
            raise too_large
        yield piece


async def save_upload(
    request: Request,
    path: Path,
    advice: str,
    on_piece: Callable[[bytes], object] = lambda piece: None,
) -> None:
    """Streams a file to disk, within the limit for batches."""
    limit = request.app.state.context.settings.max_batch_bytes
    async with await anyio.open_file(path, "wb") as file:
        async for piece in limited_stream(request, limit, advice):
            on_piece(piece)
            await file.write(piece)


def unpack(content: bytes, limit: int) -> bytes:
    """Decompress a zstd body, and stop as soon as it is over `limit` bytes."""
    try:
        with zstd.open(io.BytesIO(content)) as file:
            unpacked = file.read(limit + 1)
    except (zstd.ZstdError, EOFError) as error:
        detail = "The body is damaged, or is not the zstd that its `Content-Encoding` names."
        raise InvalidInput("invalid_json", detail) from error
    if len(unpacked) > limit:
        raise TooLarge("body_too_large", f"The body unpacks to over {limit} bytes. Split it.")
    return unpacked


def parse(content: bytes) -> Any:
    """Parse a JSON body. A large one is first checked against the limits on its shape."""
    if len(content) > SLICE_BYTES:
        check_shape(content)
    try:
        return from_json(content.removeprefix(codecs.BOM_UTF8), allow_inf_nan=False)
    except ValueError as error:
        detail = f"The body is not UTF-8 JSON: {error}."
        if str(error).startswith("recursion limit"):
            detail = f"The body nests lists or objects over {MAX_DEPTH} deep. Flatten them."
        raise InvalidInput("invalid_json", detail) from error


def validated(validate: Callable[[Any], Result], value: Any) -> Result:
    """Run a pydantic validator, and turn its error into the service's own."""
    try:
        return validate(value)
    except ValidationError as error:
        raise invalid_request(error) from None


async def _run_in_thread_if_large(content: bytes, work: Callable[[], Result]) -> Result:
    """Run `work`, in a thread if the body is large, so that other requests are served meanwhile."""
    return await asyncio.to_thread(work) if len(content) > SLICE_BYTES else work()


class JsonRequest(Request):
    """A request whose JSON is read within the limits, and parsed once, before FastAPI sees it."""

    uses_every_field = True
    advice = "Split it; POST /batches takes large inputs as NDJSON or CSV."
    _content = b""
    _value: Any = None

    async def load(self) -> None:
        """Read, decompress and parse the body, and check that the caller may send its fields."""
        limit = self.app.state.context.settings.max_body_bytes
        pieces = limited_stream(self, limit, self.advice)
        self._content = b"".join([piece async for piece in pieces])
        if not self._content:
            return
        if media_type(self) != "application/json":
            raise UnsupportedMedia(
                "unsupported_media_type", "Send JSON, with `Content-Type: application/json`."
            )
        if self.headers.get("content-encoding", "").lower() == "zstd":
            self._content = await asyncio.to_thread(unpack, self._content, limit)
        self._value = await _run_in_thread_if_large(self._content, partial(parse, self._content))
        if self.uses_every_field and isinstance(self._value, dict):
            rights.check_fields(rights.scoped_key(self), self._value.items())

    async def validate(self, validate: Callable[[Any], Result]) -> Result:
        """Validate the parsed body. `json` then gives the result, which FastAPI takes as it is."""
        result = await _run_in_thread_if_large(
            self._content, partial(validated, validate, self._value)
        )
        self._value = result
        return result

    async def body(self) -> bytes:
        return self._content

    async def json(self) -> Any:
        return self._value


class JsonRoute(APIRoute):
    """A route that loads and validates its body through a `JsonRequest`."""

    request_class = JsonRequest

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()
        if not self.body_field:
            return handle
        adapter: TypeAdapter[Any] = TypeAdapter(self.body_field.field_info.annotation or Any)

        async def handle_loaded(request: Request) -> Response:
            rights.check_route(request)  # before the upload
            loaded = self.request_class(request.scope, request.receive)
            await loaded.load()
            if await loaded.body():
                # `from_attributes`, as in FastAPI, keeps the model's class name out of errors.
                await loaded.validate(partial(adapter.validate_python, from_attributes=True))
            return await handle(loaded)

        return handle_loaded
