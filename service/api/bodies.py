"""Reads request bodies within their limits."""

import codecs
from collections.abc import AsyncIterator, Callable, Coroutine
from typing import Any

from fastapi import Request, Response
from fastapi.routing import APIRoute
from pydantic_core import from_json

from service.errors import InvalidInput, TooLarge, UnsupportedMedia

# A body of nothing but `{}` takes thirty times its size once parsed.
MAX_JSON_CONTAINERS = 1_000_000


def media_type(request: Request) -> str:
    return request.headers.get("content-type", "").partition(";")[0].strip().lower()


async def limited_stream(request: Request, limit: int) -> AsyncIterator[bytes]:
    too_large = TooLarge(
        "body_too_large",
        f"The body is over the limit of {limit} bytes. Split it; "
        "POST /batches takes large inputs as NDJSON or CSV.",
    )
    if int(request.headers.get("content-length", 0)) > limit:
        raise too_large
    size = 0
    async for piece in request.stream():
        size += len(piece)
        if size > limit:
            raise too_large
        yield piece


class JsonRequest(Request):
    _content = b""
    _value: Any = None

    async def load(self) -> None:
        limit = self.app.state.context.settings.max_body_bytes
        self._content = b"".join([piece async for piece in limited_stream(self, limit)])
        if not self._content:
            return
        if media_type(self) != "application/json":
            raise UnsupportedMedia(
                "unsupported_media_type", "Send JSON, with `Content-Type: application/json`."
            )
        if self._content.count(b"{") + self._content.count(b"[") > MAX_JSON_CONTAINERS:
            raise TooLarge(
                "body_too_large", f"The body has over {MAX_JSON_CONTAINERS} objects and lists."
            )
        try:
            self._value = from_json(
                self._content.removeprefix(codecs.BOM_UTF8), allow_inf_nan=False
            )
        except ValueError as error:
            raise InvalidInput("invalid_json", f"The body is not UTF-8 JSON: {error}.") from error

    async def body(self) -> bytes:
        return self._content

    async def json(self) -> Any:
        return self._value


class JsonRoute(APIRoute):
    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def handle_loaded(request: Request) -> Response:
            loaded = JsonRequest(request.scope, request.receive)
            await loaded.load()
            return await handle(loaded)

        return handle_loaded if self.body_field else handle
