"""What every request passes through: its id, its key, the load limit, and its log line."""

import logging
import re
import secrets
import time
import uuid

from starlette.datastructures import Headers, MutableHeaders
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from service.api.problems import problem, problem_for
from service.errors import Overloaded, ServiceError, Unauthorized
from service.settings import Settings
from service.telemetry import REQUEST_SECONDS, REQUESTS, request_id

logger = logging.getLogger("service.requests")

# These give no data. Every other path needs a key, so a new route is closed by default.
OPEN_PATHS = {"/health", "/ready", "/", "/docs", "/openapi.json"}
USABLE_REQUEST_ID = re.compile(r"[\w.-]{1,64}", re.ASCII)
CLIENT_WENT_AWAY = 499


class Gate:
    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        self._app = app
        self._keys = [key.get_secret_value().encode() for key in settings.api_keys]
        self._capacity = settings.max_requests_in_flight
        self._in_flight = 0
        self._root_path = settings.root_path.rstrip("/")

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        # Unlike the server's own option, this works whether or not the proxy strips the prefix.
        scope["root_path"] = self._root_path
        started, headers, status = time.perf_counter(), Headers(scope=scope), 0
        given = headers.get("x-request-id", "")
        identifier = given if USABLE_REQUEST_ID.fullmatch(given) else uuid.uuid4().hex
        request_id.set(identifier)

        async def send_with_id(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                MutableHeaders(scope=message)["X-Request-ID"] = identifier
            await send(message)

        refusal = self._refusal(scope, headers)
        self._in_flight += 1
        try:
            await (problem_for(refusal) if refusal else self._app)(scope, receive, send_with_id)
        except ClientDisconnect:
            status = CLIENT_WENT_AWAY
        except Exception:
            if status:
                raise  # breaks the connection, so that half an answer is not taken for a whole one
            logger.exception("A request failed")
            detail = f"The service failed. Its log has the cause under request id {identifier}."
            await problem(500, "internal_error", detail)(scope, receive, send_with_id)
        finally:
            self._in_flight -= 1
            _record(scope, status, time.perf_counter() - started)

    def _refusal(self, scope: Scope, headers: Headers) -> ServiceError | None:
        if {scope["path"], scope["path"].removeprefix(self._root_path)} & OPEN_PATHS:
            return None
        scheme, _, key = headers.get("authorization", "").partition(" ")
        offered = key.strip().encode("latin-1") if scheme.lower() == "bearer" else b""
        if self._keys and not any(secrets.compare_digest(offered, known) for known in self._keys):
            return Unauthorized(
                "unauthorized", "Send one of the service's keys as `Authorization: Bearer KEY`."
            )
        if self._in_flight >= self._capacity:
            return Overloaded("overloaded", "Too many requests are in flight. Try again shortly.")
        return None


def _record(scope: Scope, status: int, seconds: float) -> None:
    # The route's pattern, since a path can hold an example's id.
    route = getattr(scope.get("route"), "path", "unmatched")
    method = scope["method"] if scope["method"] in {"GET", "POST", "PUT", "DELETE"} else "other"
    REQUESTS.labels(method, route, status).inc()
    REQUEST_SECONDS.labels(route).observe(seconds)
    fields = {"method": method, "route": route, "status": status, "seconds": round(seconds, 4)}
    logger.info("request", extra=fields)
