"""Every error that the service reports. Each has a stable `code` and the HTTP status it earns.

ServiceError
    InvalidInput
        InvalidRequest
    TooLarge, UnsupportedMedia
    Unauthorized, Forbidden, NotFound, Conflict, Gone, Overloaded
    BackendError
        BackendUnavailable
            BackendTimeout
"""

from collections.abc import Sequence
from typing import NamedTuple


class ServiceError(Exception):
    status = 500

    def __init__(self, code: str, detail: str, *, rows: Sequence[str] = ()) -> None:
        super().__init__(code, detail)
        self.code = code
        self.detail = detail
        self.rows = list(rows)  # as in a `Notice`

    def __str__(self) -> str:
        return self.detail


class Unauthorized(ServiceError):
    status = 401


class Forbidden(ServiceError):
    status = 403


class NotFound(ServiceError):
    status = 404


class Conflict(ServiceError):
    status = 409


class Gone(ServiceError):
    status = 410


class TooLarge(ServiceError):
    status = 413


class UnsupportedMedia(ServiceError):
    status = 415


class InvalidInput(ServiceError):
    status = 422


class Mistake(NamedTuple):
    place: tuple[str | int, ...]
    message: str
    kind: str


class InvalidRequest(InvalidInput):
    """A request that does not fit its schema."""

    def __init__(self, code: str, detail: str, mistakes: Sequence[Mistake]) -> None:
        super().__init__(code, detail)
        self.mistakes = mistakes


class Overloaded(ServiceError):
    status = 503


class BackendError(ServiceError):
    """The model server answered, but not with what was asked for."""

    status = 502


class BackendUnavailable(BackendError):
    status = 503


class BackendTimeout(BackendUnavailable):
    status = 504
