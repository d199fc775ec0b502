"""Writes an audit's new rows in the background, so that no request waits or fails for them."""

import asyncio
import heapq
import logging
from collections.abc import Sequence

from service.data.audit import MOST_WAITING_ROWS, LiveRow
from service.store.audit import AuditStore
from service.store.tasks import TaskState
from service.telemetry import AUDIT_ROWS_LOST

logger = logging.getLogger(__name__)

# The rows of this time share one transaction.
PAUSE_SECONDS = 2.0


class AuditBuffer:
    def __init__(self, store: AuditStore) -> None:
        self._store = store
        # By the task as it was when they were answered.
        self._rows: dict[TaskState, list[LiveRow]] = {}
        self._writing = asyncio.Lock()
        self._timer: asyncio.Task[None] | None = None

    def add(self, task: TaskState, rows: Sequence[LiveRow]) -> None:
        if not rows:
            return
        waiting = self._rows.setdefault(task, [])
        waiting += rows
        if len(waiting) > 2 * MOST_WAITING_ROWS:  # the store would delete the others
            lowest = heapq.nsmallest(MOST_WAITING_ROWS, waiting, key=lambda each: each.row.rank)
            self._rows[task] = sorted(lowest, key=lambda each: each.answer.created_at)
        if self._timer is None or self._timer.done():
            self._timer = asyncio.create_task(self._write_after_a_pause())

    async def flush(self) -> None:
        """Write all that has been added. Rows that cannot be stored are counted, and dropped."""
        await asyncio.shield(self._write())  # it goes on if the caller is cancelled

    async def _write(self) -> None:
        async with self._writing:
            waiting, self._rows = self._rows, {}
            for task, rows in waiting.items():
                try:
                    await asyncio.to_thread(self._store.keep, task, rows)
                except Exception:
                    AUDIT_ROWS_LOST.labels(task.name).inc(len(rows))
                    logger.exception("Rows for an audit could not be stored")

    async def _write_after_a_pause(self) -> None:
        while self._rows:
            await asyncio.sleep(PAUSE_SECONDS)
            await self._write()
