"""Versions ready to serve, kept in memory."""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

import numpy as np
from cachetools import LRUCache, TTLCache

from service.errors import Conflict, Gone
from service.store.evaluations import EvaluationStore
from service.store.members import Members
from service.store.tasks import TaskState, TaskStore
from service.store.versions import VersionStore
from service.versions.document import Version
from service.versions.history import History, PastEvaluation
from service.versions.outcomes import Outcomes

# How long a replica may go without noticing a change made on another.
STATE_SECONDS = 1.0
CACHED_BYTES = 64 * 1024 * 1024


@dataclass
class CachedVersion:
    task: str
    number: int
    parent: int | None
    created_at: datetime
    version: Version
    members: Members
    plan_key: str
    sample: int
    size: int
    # These follow the task, and the rest never changes.
    history: History
    state: TaskState
    derived: dict[str, Any] = field(default_factory=dict)  # from `history`
    checked_at: float = -np.inf
    embedder_checked_at: float = -np.inf
    checking: asyncio.Task[None] | None = None


class VersionCache:
    def __init__(
        self, tasks: TaskStore, versions: VersionStore, evaluations: EvaluationStore
    ) -> None:
        self._tasks = tasks
        self._versions = versions
        self._evaluations = evaluations
        self._states: TTLCache[str, TaskState] = TTLCache(10_000, STATE_SECONDS)
        self._changes = 0
        self._cached: LRUCache[tuple[str, int], CachedVersion] = LRUCache(
            CACHED_BYTES, lambda cached: min(cached.size, CACHED_BYTES // 2)
        )

    def forget(self, task: str) -> None:
        """Call after changing a task, so that this replica sees the change at once."""
        self._changes += 1
        self._states.pop(task, None)

    async def state(self, task: str, *, fresh: bool = True) -> TaskState:
        state = None if fresh else self._states.get(task)
        if state is None:
            changes = self._changes
            state = await asyncio.to_thread(self._tasks.state, task)
            if changes == self._changes:  # else it may have been read before that change
                self._states[task] = state
        return state

    async def load(self, task: str, number: int | None, *, fresh: bool = True) -> CachedVersion:
        """The version `number`, or the active one."""
        state = await self.state(task, fresh=fresh)
        number = number or active_version(task, state)
        known = self._cached.get((task, number))
        if known is None:
            known = self._cached[task, number] = await asyncio.to_thread(
                self._fetch, task, number, state
            )
        elif known.state.revision < state.revision:
            try:
                history = await asyncio.to_thread(self._refresh, known)
            except BaseException:
                self._cached.pop((task, number), None)
                raise
            if known.state.revision < state.revision:
                known.history, known.state, known.derived = history, state, {}
        return known

    def history(self, task: str, number: int) -> History:
        """Blocks. It needs no document, so it serves for an erased version too."""
        return self._history_in(
            task, number, self._versions.get(task, number, "evidence", "sample")
        )

    def _history_in(self, task: str, number: int, row: Mapping[Any, Any]) -> History:
        estimate = Outcomes.load(row["evidence"]) if row["evidence"] else None
        return self._history(task, number, row["sample"], estimate)

    def _history(self, task: str, number: int, sample: int, estimate: Outcomes | None) -> History:
        evaluations = [
            PastEvaluation(
                row["version"], row["created_at"], row["fell"], Outcomes.load(row["evidence"])
            )
            for row in self._evaluations.bearing_on(task, number, sample)
        ]
        return History(number, estimate, evaluations)

    def _refresh(self, known: CachedVersion) -> History:
        if self._versions.get(known.task, known.number)["erased"]:
            raise _erased(known.task, known.number)
        return self._history(known.task, known.number, known.sample, known.history.estimate)

    def _fetch(self, task: str, number: int, state: TaskState) -> CachedVersion:
        columns = ("parent", "created_at", "document", "members", "plan", "sample", "evidence")
        row = self._versions.get(task, number, *columns)
        if row["erased"]:
            raise _erased(task, number)
        history = self._history_in(task, number, row)
        estimate = history.estimate
        return CachedVersion(
            task,
            number,
            row["parent"],
            row["created_at"],
            Version.model_validate_json(row["document"]),
            Members(**row["members"]),
            row["plan"],
            row["sample"],
            3 * len(row["document"]) + (estimate.evidence.probabilities.nbytes if estimate else 0),
            history,
            state,
        )


def _erased(task: str, number: int) -> Gone:
    return Gone(
        "version_erased",
        f"Version {number} showed an example that has been erased. Use another version, "
        f"or make a new one with POST /tasks/{task}/examples.",
    )


def active_version(task: str, state: TaskState) -> int:
    if state.active_version is None:
        raise Conflict(
            "no_active_version",
            f"Task {task!r} has no active version. Choose one with PUT /tasks/{task}/active, "
            f"or make one from a pool's answers with POST /tasks/{task}/fit.",
        )
    return state.active_version
