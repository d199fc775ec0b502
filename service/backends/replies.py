"""The replies that a job has had, so that it does not pay for them again after an outage."""

import hashlib
import os
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from tempfile import SpooledTemporaryFile
from typing import Any

from pydantic_core import from_json, to_json

BYTES_IN_MEMORY = 8 * 1024 * 1024


class KeptReplies:
    """By a hash of the request. Many go to a file with no name, which ends with the process."""

    def __init__(self, earlier: "KeptReplies | None" = None) -> None:
        self.earlier = earlier  # looked in as well
        self.is_replaying = False  # whether the latest reply was one that had been kept
        self._file = SpooledTemporaryFile(BYTES_IN_MEMORY)  # noqa: SIM115  see `close`
        self._places: dict[bytes, tuple[int, int]] = {}  # each reply's offset and size

    def find(self, key: bytes) -> bytes | None:
        if key not in self._places:
            return self.earlier.find(key) if self.earlier else None
        offset, size = self._places[key]
        try:
            self._file.seek(offset)
            return self._file.read(size)
        except OSError:
            return None

    def add(self, key: bytes, reply: bytes) -> None:
        if key in self._places or self._file.closed:
            return
        with suppress(OSError):  # a full disk must not cost the reply itself
            offset = self._file.seek(0, os.SEEK_END)
            self._file.write(reply)
            self._file.flush()
            self._places[key] = offset, len(reply)

    def forget(self) -> None:
        self._places.clear()
        if self.earlier:
            self.earlier.forget()

    def close(self) -> None:
        self._places.clear()
        with suppress(OSError):
            self._file.close()


kept_replies: ContextVar[KeptReplies | None] = ContextVar("kept_replies", default=None)
_asks_afresh: ContextVar[bool] = ContextVar("asks_afresh", default=False)


@contextmanager
def keeping(replies: KeptReplies) -> Iterator[None]:
    token = kept_replies.set(replies)
    try:
        yield
    finally:
        kept_replies.reset(token)


@contextmanager
def asking_afresh() -> Iterator[None]:
    """For checks of what the server answers now."""
    token = _asks_afresh.set(True)
    try:
        yield
    finally:
        _asks_afresh.reset(token)


async def ask_once(body: dict[str, Any], ask: Callable[[], Awaitable[Any]]) -> Any:
    """Return the reply that has been kept for `body`, or else `ask` for it."""
    kept = kept_replies.get()
    if kept is None:
        return await ask()
    key = hashlib.sha256(to_json(body)).digest()
    if not _asks_afresh.get() and (found := kept.find(key)):
        kept.is_replaying = True
        return from_json(found)
    reply = await ask()
    kept.is_replaying = False
    kept.add(key, to_json(reply))
    return reply
