"""Makes, finds and revokes scoped keys. A replica keeps them all in memory."""

import asyncio
import hashlib
import math
import secrets
import time
from datetime import UTC, datetime

from linc.schemas.common import Page
from linc.schemas.keys import Key, KeyRequest, NewKey
from service.store.keys import KeyStore

PREFIX = "linc_"
# How long a key that another replica revoked may go on working here.
FRESH_SECONDS = 1.0


def _digest(secret: str) -> str:
    """Hash a key for storage. It is 256 random bits, so a salt or a slow hash would add nothing."""
    return hashlib.sha256(secret.encode()).hexdigest()


def _retrieve_error(task: asyncio.Task[None]) -> None:
    """Keep asyncio from logging a task's error as unhandled if all its waiters have gone."""
    if not task.cancelled():
        task.exception()


class Keyring:
    def __init__(self, store: KeyStore) -> None:
        self._store = store
        self._known: dict[str, Key] = {}
        self._read_at = self._revoked_at = -math.inf
        self._reading: asyncio.Task[None] | None = None

    async def create(self, request: KeyRequest) -> NewKey:
        secret = PREFIX + secrets.token_hex(32)
        key = Key(
            id=secrets.token_hex(8),
            name=request.name,
            role=request.role,
            tasks=sorted(set(request.tasks)),
            created_at=datetime.now(UTC),
        )
        await asyncio.to_thread(self._store.add, key, _digest(secret))
        return NewKey(**dict(key), key=secret)

    async def page(self, cursor: str, limit: int) -> Page[Key]:
        keys = await asyncio.to_thread(self._store.page, cursor, limit + 1)
        return Page(items=keys[:limit], next=keys[limit - 1].id if len(keys) > limit else None)

    async def revoke(self, key_id: str) -> None:
        await asyncio.to_thread(self._store.delete, key_id)
        self._revoked_at = time.monotonic()

    async def find(self, secret: str) -> Key | None:
        """Look up a key by its secret, first reading the keys again if they may be stale."""
        if not secret.startswith(PREFIX):
            return None
        digest = _digest(secret)
        now = time.monotonic()
        # An unknown key may have been made a moment ago, so only a new read can rule it out.
        fresh_since = max(now - FRESH_SECONDS, self._revoked_at) if digest in self._known else now
        while self._read_at < fresh_since:
            # All who wait share one query, so a flood of wrong keys takes one connection.
            if self._reading is None or self._reading.done():
                self._reading = asyncio.create_task(self._read())
                self._reading.add_done_callback(_retrieve_error)
            await asyncio.shield(self._reading)
        return self._known.get(digest)

    async def _read(self) -> None:
        started = time.monotonic()
        self._known = await asyncio.to_thread(self._store.by_digest)
        self._read_at = started
