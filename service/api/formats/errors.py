"""Errors in the shapes that each format's clients read."""

from collections.abc import Callable, Mapping
from typing import Any

from fastapi.responses import JSONResponse

from service.errors import InvalidInput, InvalidRequest, Mistake, ServiceError

KINDS = {401: "authentication_error", 403: "permission_error", 404: "not_found_error"}


def _kind(error: ServiceError) -> str:
    return KINDS.get(error.status, "invalid_request_error" if error.status < 500 else "api_error")


def _systemone_body(error: ServiceError) -> dict[str, Any]:
    """Word an error as FastAPI does: under `detail`, as a list of mistakes if input was invalid."""
    if not isinstance(error, InvalidInput):
        return {
            "detail": {"error_type": _kind(error), "message": error.detail, "x_code": error.code}
        }
    of_whole_body = [Mistake((), error.detail, error.code)]
    mistakes = error.mistakes if isinstance(error, InvalidRequest) else of_whole_body
    return {
        "detail": [
            {"loc": ["body", *place], "msg": message, "type": kind}
            for place, message, kind in mistakes
        ]
    }


def _decisions_body(error: ServiceError) -> dict[str, Any]:
    """Word an error as the `openai` client expects: under `error`, with the field at fault."""
    place = error.mistakes[0].place if isinstance(error, InvalidRequest) else ()
    param = ".".join(map(str, place)) or None
    return {
        "error": {"message": error.detail, "type": _kind(error), "param": param, "code": error.code}
    }


def _systemone(error: ServiceError, headers: Mapping[str, str]) -> JSONResponse:
    return JSONResponse(_systemone_body(error), error.status, headers)


def _decisions(error: ServiceError, headers: Mapping[str, str]) -> JSONResponse:
    if error.status == 409:  # the client would retry a conflict, which lasts until someone acts
        headers = {**headers, "x-should-retry": "false"}
    status = 400 if isinstance(error, InvalidInput) else error.status
    return JSONResponse(_decisions_body(error), status, headers)


def _both(error: ServiceError, headers: Mapping[str, str]) -> JSONResponse:
    return JSONResponse(_systemone_body(error) | _decisions_body(error), error.status, headers)


SHAPES: dict[str, Callable[[ServiceError, Mapping[str, str]], JSONResponse]] = {
    "/v1/systemone": _systemone,
    "/v1/decisions": _decisions,
    "/v1/models": _both,
}
