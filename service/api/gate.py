"""What every request passes through: its id, host and key, the load limit, and its log line."""

import logging
import re
import secrets
import time
import uuid

from starlette.datastructures import Headers, MutableHeaders
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from linc.schemas.keys import Key
from service.api.hosts import check_host
from service.api.keyring import Keyring
from service.api.problems import problem_for
from service.context import Context
from service.errors import Overloaded, ServiceError, Unauthorized
from service.jobs.owners import submitter
from service.settings import Settings, is_loopback
from service.store.database import DATABASE_OUTAGES
from service.store.outages import NO_SPACE
from service.telemetry import REQUEST_SECONDS, REQUESTS, request_id

logger = logging.getLogger("service.requests")

# These give no data. Every other path needs a key, so a new route is closed by default.
OPEN_PATHS = {"/health", "/ready", "", "/", "/docs", "/openapi.json"}
OPEN_FOLDER = "/static/"
USABLE_REQUEST_ID = re.compile(r"[\w.-]{1,64}", re.ASCII)
CLIENT_WENT_AWAY = 499


class RequestMiddleware:
    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        self._app = app
        self._keys = [key.get_secret_value().encode() for key in settings.api_keys]
        self._allowed_hosts = settings.allowed_hosts
        self._capacity = settings.max_requests_in_flight
        self._in_flight = 0
        self._root_path = settings.root_path.rstrip("/")

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        # Unlike the server's own option, this works whether or not the proxy strips the prefix.
        scope["root_path"] = self._root_path
        started = time.perf_counter()
        headers = Headers(scope=scope)
        status = 0  # until the response starts
        given = headers.get("x-request-id", "")
        identifier = given if USABLE_REQUEST_ID.fullmatch(given) else uuid.uuid4().hex
        request_id.set(identifier)

        async def send_with_id(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                MutableHeaders(scope=message)["X-Request-ID"] = identifier
            await send(message)

        try:
            await self._serve(scope, headers, receive, send_with_id)
        except ClientDisconnect:
            status = CLIENT_WENT_AWAY
        except Exception as error:
            if status:
                raise  # breaks the connection, so that half an answer is not taken for a whole one
            response = problem_for(_as_service_error(error, scope, identifier), scope)
            await response(scope, receive, send_with_id)
        finally:
            _record(scope, status, time.perf_counter() - started)

    async def _serve(self, scope: Scope, headers: Headers, receive: Receive, send: Send) -> None:
        """Check the request's host, its key and the load, then pass it to the app."""
        address, _ = scope.get("server") or ("", None)
        if not self._keys and is_loopback(address):
            check_host(headers, self._allowed_hosts)
        key = None
        if not self._is_open(scope["path"]):
            key = await self._scoped_key(scope, headers)
            if self._in_flight >= self._capacity:
                raise Overloaded(
                    "overloaded", "Too many requests are in flight. Try again shortly."
                )
        scope["scoped_key"] = key
        submitter.set(key.id if key else None)
        self._in_flight += 1
        try:
            await self._app(scope, receive, send)
        finally:
            self._in_flight -= 1

    def _is_open(self, full_path: str) -> bool:
        path = full_path.removeprefix(self._root_path)
        return full_path in OPEN_PATHS or path in OPEN_PATHS or path.startswith(OPEN_FOLDER)

    async def _scoped_key(self, scope: Scope, headers: Headers) -> Key | None:
        """Authenticate the caller. Return their scoped key, or None if they may do everything."""
        scheme, _, given = headers.get("authorization", "").partition(" ")
        secret = given.strip() if scheme.lower() == "bearer" else ""
        offered = secret.encode("latin-1")
        if not self._keys or any(secrets.compare_digest(offered, known) for known in self._keys):
            return None
        keyring: Keyring = scope["app"].state.keyring
        if key := await keyring.find(secret):
            return key
        raise Unauthorized(
            "unauthorized", "Send one of the service's keys as `Authorization: Bearer KEY`."
        )


def _as_service_error(error: Exception, scope: Scope, identifier: str) -> ServiceError:
    """Choose the error that the caller sees. An unexpected one is logged, and not shown."""
    if isinstance(error, ServiceError):
        return error
    if isinstance(error, DATABASE_OUTAGES):
        context: Context = scope["app"].state.context
        return context.outages.explain(error)
    if isinstance(error, OSError) and error.errno in NO_SPACE:
        detail = "The disk of the service's temporary folder is full. Free some, or set TMPDIR."
        logger.error(detail, extra={"code": "disk_full"})
        return Overloaded("disk_full", detail)
    logger.error("A request failed", exc_info=error)
    detail = f"The service failed. Its log has the cause under request id {identifier}."
    return ServiceError("internal_error", detail)


def _record(scope: Scope, status: int, seconds: float) -> None:
    """Count and log a finished request."""
    # The route's pattern, since a path can hold an example's id.
    route = getattr(scope.get("route"), "path", "unmatched")
    method = scope["method"] if scope["method"] in {"GET", "POST", "PUT", "DELETE"} else "other"
    REQUESTS.labels(method, route, status).inc()
    REQUEST_SECONDS.labels(route).observe(seconds)
    fields = {"method": method, "route": route, "status": status, "seconds": round(seconds, 4)}
    logger.info("request", extra=fields)
