"""What the client raises and warns of."""

from collections.abc import Sequence


class LincError(Exception):
    """The service's refusal, or an answer that makes no sense. With no answer, `status` is None.

    `rows` are those of the request that caused it.
    """

    def __init__(
        self, detail: str, code: str, status: int | None = None, rows: Sequence[str] = ()
    ) -> None:
        super().__init__(detail, code, status, rows)
        self.detail, self.code, self.status = detail, code, status
        self.rows = list(rows)

    def __str__(self) -> str:
        return self.detail


class LincWarning(UserWarning):
    """One of the service's `warnings`, where there is no answer to hold it."""
