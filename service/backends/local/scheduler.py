"""Merges the rows of concurrent requests into shared batches, and decides who goes first."""

import asyncio
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch

from service.backends.local.layout import Row, TokenIds
from service.backends.local.model import LanguageModel
from service.backends.local.thread import TORCH_THREAD
from service.backends.protocol import is_bulk_work

TOKENS_PER_BATCH = {"cpu": 1024}
# A little slower, but a prediction may have to wait for one of these.
TOKENS_PER_BULK_BATCH = {"cpu": 384}
TOKENS_PER_ACCELERATOR_BATCH = 2048
# Bulk work gets one batch in this many, so that steady predictions cannot stop it.
BULK_TURN = 8


@dataclass(eq=False)
class _Request:
    prefix: TokenIds
    only: TokenIds | None
    waiting: deque[Row]
    keep: Callable[[torch.Tensor], Any]
    bulk: bool
    done: "asyncio.Future[list[Any]]"
    results: list[Any] = field(default_factory=list)


class Scheduler:
    def __init__(self, model: LanguageModel) -> None:
        self._model = model
        self._requests: list[_Request] = []
        self._batches_since_bulk = 0
        self._worker: asyncio.Task[None] | None = None

    async def score(
        self,
        prefix: TokenIds,
        rows: Sequence[Row],
        only: TokenIds | None,
        keep: Callable[[torch.Tensor], Any],
    ) -> list[Any]:
        """For each row, what `keep` takes from its (branches, tokens) scores."""
        if not rows:
            return []
        done: asyncio.Future[list[Any]] = asyncio.get_running_loop().create_future()
        self._requests.append(_Request(prefix, only, deque(rows), keep, is_bulk_work.get(), done))
        if self._worker is None or self._worker.done():
            self._worker = asyncio.create_task(self._work())
        return await done

    async def _work(self) -> None:
        while batch := self._next_batch():
            members = {request for request, _ in batch}
            try:
                await asyncio.get_running_loop().run_in_executor(TORCH_THREAD, self._run, batch)
            except Exception as error:
                for request in members:
                    if not request.done.done():
                        request.done.set_exception(error)
            for request in members:
                if not request.waiting and not request.done.done():
                    request.done.set_result(request.results)

    def _next_batch(self) -> list[tuple[_Request, Row]]:
        """Fill a batch from requests with the same prefix and tokens, predictions before bulk."""
        self._requests = [request for request in self._requests if not request.done.done()]
        if not self._requests:
            return []
        bulk = [request for request in self._requests if request.bulk]
        urgent = [request for request in self._requests if not request.bulk]
        bulks_turn = bool(bulk) and (not urgent or self._batches_since_bulk >= BULK_TURN)
        self._batches_since_bulk = 0 if bulks_turn or not bulk else self._batches_since_bulk + 1
        queue = bulk if bulks_turn else urgent
        alike = [r for r in queue if (r.prefix, r.only) == (queue[0].prefix, queue[0].only)]

        batch: list[tuple[_Request, Row]] = []
        sizes = TOKENS_PER_BULK_BATCH if bulks_turn else TOKENS_PER_BATCH
        room = sizes.get(self._model.device.type, TOKENS_PER_ACCELERATOR_BATCH)
        # One row from each in turn, so a large request does not hold up the small ones.
        while alike:
            request = alike.pop(0)
            if batch and request.waiting[0].cost > room:
                break
            room -= request.waiting[0].cost
            batch.append((request, request.waiting.popleft()))
            if request.waiting:
                alike.append(request)
        served = {request for request, _ in batch}
        self._requests.sort(key=lambda request: request in served)
        return batch

    def _run(self, batch: list[tuple[_Request, Row]]) -> None:
        first = batch[0][0]
        rows = [row for _, row in batch]
        scores = self._model.scores(first.prefix, rows, first.only)
        parts = scores.split([len(row.branches) for row in rows])  # type: ignore[no-untyped-call]
        for (request, _), part in zip(batch, parts, strict=True):
            request.results.append(request.keep(part))
