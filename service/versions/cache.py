"""Versions ready to serve, kept in memory."""

import asyncio
from dataclasses import dataclass, replace
from datetime import datetime

import numpy as np
from cachetools import LRUCache, TTLCache

from service.data.record import Scope
from service.errors import Conflict, Gone
from service.evidence.assessment import Assessment
from service.evidence.audited import audited_for
from service.evidence.choice import FreshTest, History
from service.evidence.outcomes import Outcomes
from service.store.audit import AuditStore
from service.store.looks import LookStore
from service.store.tasks import TaskState, TaskStore
from service.store.versions import RowUse, VersionStore
from service.versions.document import Version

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
    scope: Scope
    row_use: RowUse
    plan_key: str
    size: int
    # These three follow the task. All above never changes.
    state: TaskState
    assessment: Assessment
    student_rows: int | None = None  # once they have been counted
    checked_at: float = -np.inf
    embedder_checked_at: float = -np.inf
    checking: asyncio.Task[None] | None = None


class VersionCache:
    def __init__(
        self, tasks: TaskStore, versions: VersionStore, looks: LookStore, audits: AuditStore
    ) -> None:
        self._tasks = tasks
        self._versions = versions
        self._looks = looks
        self._audits = audits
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
                known.state, known.student_rows = state, None
                known.assessment = Assessment(known.version.details, history)
        return known

    def history(self, task: str, number: int) -> History:
        """Read a version's history. It needs no document, so it serves for an erased one too."""
        row = self._versions.get(task, number, "summary", "scope", "estimate")
        estimate = Outcomes.load(row["estimate"]) if row["estimate"] else None
        labels = sorted(row["summary"]["labels"])
        history = History(number, labels, Scope(**row["scope"]), estimate, [])
        return self._with_fresh_rows(task, history, row["summary"]["multi_label"])

    def tests(self, task: str, *, after: int = 0, limit: int | None = None) -> list[FreshTest]:
        return [
            FreshTest(
                row["number"],
                row["version"],
                row["task_wide"],
                row["drifted"],
                Outcomes.load(row["outcomes"]),
            )
            for row in self._looks.tests(task, after=after, limit=limit)
        ]

    def _with_fresh_rows(self, task: str, history: History, multi_label: bool) -> History:
        """A test from before any of the sample arrived says nothing of it."""
        first_arrival = history.estimate.facts["arrived"].min() if history.estimate else 1
        history = replace(history, tests=self.tests(task, after=int(first_arrival) - 1))
        if audit := self._audits.read(task, history.scope.naming):
            audited = audited_for(
                audit, history.version, history.labels, multi_label, history.estimate
            )
            history = replace(history, audited=audited)
        return history

    def _refresh(self, known: CachedVersion) -> History:
        if self._versions.get(known.task, known.number)["erased"]:
            raise _erased(known.task, known.number)
        history = known.assessment.history
        return self._with_fresh_rows(known.task, history, known.version.multi_label)

    def _fetch(self, task: str, number: int, state: TaskState) -> CachedVersion:
        columns = ("parent", "created_at", "document", "row_use", "plan")
        row = self._versions.get(task, number, *columns)
        if row["erased"]:
            raise _erased(task, number)
        version, history = Version.model_validate_json(row["document"]), self.history(task, number)
        size = 3 * len(row["document"])
        if history.estimate:
            size += history.estimate.evidence.probabilities.nbytes
        return CachedVersion(
            task=task,
            number=number,
            parent=row["parent"],
            created_at=row["created_at"],
            version=version,
            scope=history.scope,
            row_use=RowUse(**row["row_use"]),
            plan_key=row["plan"],
            size=size,
            state=state,
            assessment=Assessment(version.details, history),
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
