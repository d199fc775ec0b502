"""The parts that the service works with."""

import asyncio
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from typing import TypeVar
from weakref import WeakValueDictionary

from service.backends.protocol import Backend, Embedder
from service.reading.reader import Reader
from service.settings import Settings
from service.store.database import connect
from service.store.evaluations import EvaluationStore
from service.store.jobs import JobStore
from service.store.pool import PoolStore
from service.store.pool_learners import LearnerStore
from service.store.pool_marks import MarkStore
from service.store.rows import RowStore
from service.store.students import StudentStore
from service.store.tasks import TaskStore
from service.store.versions import VersionStore
from service.versions.cache import VersionCache
from service.versions.model_check import ModelCheck
from service.versions.nearby import Nearby
from service.versions.students import Students

# Rows x (labels + 100): a few seconds' work.
LARGEST_SMALL_FIT = 250_000

Result = TypeVar("Result")


class Context:
    def __init__(self, settings: Settings, backend: Backend, embedder: Embedder | None) -> None:
        self.settings = settings
        self.backend = backend
        self.embedder = embedder
        self.engine = connect(settings.database_url)
        self.jobs = JobStore(self.engine, timedelta(hours=settings.job_retention_hours))
        self.tasks = TaskStore(self.engine)
        self.rows = RowStore(self.engine)
        self.versions = VersionStore(self.engine, self.jobs)
        self.evaluations = EvaluationStore(self.engine, self.jobs)
        self.pools = PoolStore(self.engine)
        self.marks = MarkStore(self.engine)
        self.learners = LearnerStore(self.engine)
        self.cache = VersionCache(self.tasks, self.versions, self.evaluations)
        self.model_check = ModelCheck(settings, backend, embedder)
        self.nearby = Nearby(self.rows)
        self.students = Students(StudentStore(self.engine), self.rows)
        self.calibrating: Counter[str] = Counter()  # by task, on this replica
        self.learning: dict[str, asyncio.Task[None]] = {}  # likewise
        self._turns: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        self._small_fits = ThreadPoolExecutor(1, thread_name_prefix="fit")
        self._large_fits = ThreadPoolExecutor(1, thread_name_prefix="large-fit")

    def reader(self) -> Reader:
        return Reader(self.backend, self.embedder)

    def turn(self, task: str) -> asyncio.Lock:
        """Changes to one task's rows queue here, so that none has to be fitted twice."""
        return self._turns.setdefault(task, asyncio.Lock())

    async def fit(self, work: Callable[[], Result], rows: int, labels: int) -> Result:
        """Off the threads that queries need. A small fit never waits for a large one."""
        small = rows * (labels + 100) <= LARGEST_SMALL_FIT
        lane = self._small_fits if small else self._large_fits
        return await asyncio.get_running_loop().run_in_executor(lane, work)

    def close(self) -> None:
        for learning in self.learning.values():
            learning.cancel()
        for lane in (self._small_fits, self._large_fits):
            lane.shutdown(wait=False, cancel_futures=True)
        self.engine.dispose()
