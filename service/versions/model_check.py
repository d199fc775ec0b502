"""Whether the backend still serves what a version was fitted on."""

import asyncio
import time

import numpy as np

from linc.inference.arrays import Floats
from service.backends.embedders import Embedders
from service.backends.protocol import Backend
from service.backends.replies import asking_afresh
from service.errors import Conflict, InvalidInput
from service.reading.plan import ReadingPlan, ReferenceAnswers
from service.reading.reader import Reader
from service.settings import Settings
from service.versions.cache import CachedVersion

COMPARED_PROBES = 64
LEAST_EMBEDDING_SIMILARITY = 0.98
# A few tokens may drop out of a server's top 20 by noise; not most of so many.
FEWEST_SHOWN_TO_MISS = 8


class ModelCheck:
    def __init__(self, settings: Settings, backend: Backend, embedders: Embedders) -> None:
        self._settings = settings
        self._backend = backend
        self._embedders = embedders

    async def ensure(self, cached: CachedVersion, *, now: bool = False) -> None:
        """Raise a conflict if the model has changed. All who wait share one check's outcome."""
        if not now and cached.checked_at >= time.monotonic() - self._settings.model_check_seconds:
            return
        if cached.checking is None or cached.checking.done():
            cached.checking = asyncio.create_task(self._check(cached))
            # Its failure is no stray error, even if every waiter has gone.
            cached.checking.add_done_callback(lambda done: done.cancelled() or done.exception())
        await asyncio.shield(cached.checking)

    async def ensure_embedder(self, cached: CachedVersion) -> None:
        """All that a student needs in order to answer alone."""
        version, due = cached.version, time.monotonic() - self._settings.model_check_seconds
        embeds = version.student and version.student.embeds_alone
        if not embeds or cached.embedder_checked_at >= due:
            return
        if not (change := self._missing_embedder(version.plan)):
            with asking_afresh():
                now = await Reader(self._backend, self._embedders).reference_embedding(version.plan)
            change = _embedding_change(version.plan, version.fingerprint.embedding, now)
        if change:
            raise _changed(cached, change)
        cached.embedder_checked_at = time.monotonic()

    async def _check(self, cached: CachedVersion) -> None:
        try:
            if change := await self.change(cached.version.plan, cached.version.fingerprint):
                raise _changed(cached, change)
        except BaseException:
            cached.checked_at = -np.inf
            raise
        cached.checked_at = time.monotonic()

    async def change(self, plan: ReadingPlan, then: ReferenceAnswers) -> str | None:
        if missing := self._missing_embedder(plan):
            return missing
        try:
            if (await self._backend.describe(plan.model)).exact != plan.exact:
                return "it was fitted through another kind of backend"
            with asking_afresh():
                now = await Reader(self._backend, self._embedders).reference_answers(plan)
        except InvalidInput as error:
            return f"it was fitted on {plan.model}. {error.detail.rstrip('.')}"
        moved = _mean_move(then.log_probabilities, now.log_probabilities, plan.exact)
        if moved > self._settings.model_tolerance:
            by = f" by {moved:.2f} nats" if np.isfinite(moved) else ""
            return f"the answers of {plan.model} have moved{by} since it was fitted"
        return _embedding_change(plan, then.embedding, now.embedding)

    def _missing_embedder(self, plan: ReadingPlan) -> str | None:
        if plan.embedder and not self._embedders.has(plan.embedder):
            return f"it needs LINC_EMBEDDING_MODEL={plan.embedder}"
        return None


def _changed(cached: CachedVersion, change: str) -> Conflict:
    return Conflict(
        "model_changed",
        f"Version {cached.number} cannot be served: {change}. Restore that, or refit "
        f"from the stored rows: POST /tasks/{cached.task}/examples with `{{}}`.",
    )


def _embedding_change(plan: ReadingPlan, then: Floats, now: Floats) -> str | None:
    if plan.embedder and (
        now.shape != then.shape or (now * then).sum(axis=1).min() < LEAST_EMBEDDING_SIMILARITY
    ):
        return f"the answers of {plan.embedder} have changed since it was fitted"
    return None


def _mean_move(then: Floats, now: Floats, exact: bool) -> float:
    moves = np.abs(now - then)
    if exact:
        return float(moves[:, :COMPARED_PROBES].mean())
    # What a server does not show is filled in below all else in its row, and says nothing.
    shown_then, shown_now = (each > each.min(axis=1, keepdims=True) for each in (then, now))
    both = shown_then & shown_now
    if shown_then.sum() >= FEWEST_SHOWN_TO_MISS and both.sum() < shown_then.sum() / 2:
        return np.inf
    return float(moves[both].mean()) if both.any() else 0.0
