"""Errors leave as RFC 9457 problem details, except on the routes of other APIs' formats."""

import re
from collections.abc import Iterable, Mapping
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import ValidationError
from starlette.exceptions import HTTPException
from starlette.types import Scope

from linc.schemas.common import NO_CONTROL_CHARACTERS, Problem
from service.api.formats import errors
from service.errors import InvalidRequest, Mistake, ServiceError
from service.store.database import DATABASE_OUTAGES

MEDIA_TYPE = "application/problem+json"
MISTAKES_READ = 50
MISTAKES_SHOWN = 5
HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "5"}}
# Pydantic puts the branch of a union into an error's location, where it would read as a field.
UNION_BRANCH = re.compile(r".*\[.*|Label|constrained-.*|str|int")

Place = tuple[str | int, ...]

DOCUMENTED: dict[int | str, dict[str, Any]] = {
    status: {
        "description": description,
        "content": {MEDIA_TYPE: {"schema": Problem.model_json_schema()}},
    }
    for status, description in (
        ("4XX", "The request cannot be served as it is."),
        ("5XX", "The backend or the database is failing, or the service is full."),
    )
}


def problem_for(
    error: ServiceError, scope: Scope, headers: Mapping[str, str] | None = None
) -> JSONResponse:
    """Build the response to an error, in the shape that the request's route uses."""
    status = error.status
    headers = headers or HEADERS.get(status, {})
    path = scope["path"].removeprefix(scope["root_path"])
    if path in errors.SHAPES:
        return errors.SHAPES[path](error, headers)
    body = Problem(
        title=HTTPStatus(status).phrase, status=status, code=error.code, detail=error.detail
    )
    body.rows = error.rows
    return JSONResponse(body.model_dump(), status, headers, MEDIA_TYPE)


def invalid_request(error: RequestValidationError | ValidationError) -> InvalidRequest:
    """Turn pydantic's errors into one message, with a sentence for each of the first few places."""
    found = [(_place(mistake), mistake) for mistake in error.errors()[:MISTAKES_READ]]
    # A value that fails a union fails each branch. The one whose type it has says what is wrong.
    has_right_type: set[Place] = set()
    for place, mistake in found:
        has_right_type.update(place[:depth] for depth in range(len(place)))
        if not _wrong_type(mistake):
            has_right_type.add(place)

    by_place: dict[Place, dict[str, str]] = {}  # each message, with its kind of mistake
    for place, mistake in found:
        if _wrong_type(mistake) and place in has_right_type:
            continue
        by_place.setdefault(place, {})[_message(mistake)] = mistake["type"]

    mistakes = []
    for place, kind_of_message in list(by_place.items())[:MISTAKES_SHOWN]:
        first_kind = next(iter(kind_of_message.values()))
        mistakes.append(Mistake(place, _either(kind_of_message.keys()), first_kind))
    code = "unknown_field" if mistakes[0].kind == "extra_forbidden" else "invalid_request"
    detail = " ".join(f"`{_as_path(mistake.place)}`: {mistake.message}." for mistake in mistakes)
    return InvalidRequest(code, detail, mistakes)


def _either(messages: Iterable[str]) -> str:
    return ", or ".join(messages).replace(", or Input should be", " or")


def _wrong_type(mistake: Any) -> bool:
    return bool(mistake["type"].endswith(("_type", "_parsing", "literal_error")))


def _place(mistake: Any) -> Place:
    """Return the keys and indices that lead to a mistake, without the names of union branches."""
    parts = [part if isinstance(part, int) else part[:80] for part in mistake["loc"]]
    unknown_field = []
    if mistake["type"] == "extra_forbidden" and parts:
        unknown_field.append(parts.pop())  # kept even if its name looks like a branch's
    path = [part for part in parts if not UNION_BRANCH.fullmatch(str(part))]
    return (*path, *unknown_field)


def _as_path(place: Place) -> str:
    """Write a place as in `examples[3].label`."""
    text = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in place)
    return text.removeprefix(".body").lstrip(".") or "body"


def _message(mistake: Any) -> str:
    if mistake["type"] == "extra_forbidden":
        return "there is no such field; /docs lists them"
    if mistake.get("ctx", {}).get("pattern") == NO_CONTROL_CHARACTERS:
        return "must not hold a line break, a tab or another control character"
    return str(mistake["msg"].replace(" after validation", "").removeprefix("Value error, "))


def install(app: FastAPI) -> None:
    """Make the app answer every expected kind of error through `problem_for`."""

    async def respond(request: Request, error: Exception) -> JSONResponse:
        if isinstance(error, HTTPException):
            detail = f"{error.detail}: {request.method} {request.url.path}. /docs lists the routes."
            refusal = ServiceError(HTTPStatus(error.status_code).name.lower(), detail)
            refusal.status = error.status_code
            return problem_for(refusal, request.scope, error.headers)
        if isinstance(error, RequestValidationError):
            error = invalid_request(error)
        if not isinstance(error, ServiceError):
            error = request.app.state.context.outages.explain(error)
        return problem_for(error, request.scope)

    for kind in (ServiceError, RequestValidationError, HTTPException, *DATABASE_OUTAGES):
        app.add_exception_handler(kind, respond)
