"""The parts that the service works with."""

import asyncio
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import timedelta
from typing import TypeVar
from weakref import WeakValueDictionary

from service.backends.embedders import Embedders
from service.backends.protocol import Backend, Embedder
from service.reading.reader import Reader
from service.settings import Settings
from service.store.audit import AuditStore
from service.store.audit_buffer import AuditBuffer
from service.store.database import connect
from service.store.jobs import JobStore
from service.store.looks import LookStore
from service.store.outages import OutageWatch
from service.store.pool import PoolStore
from service.store.pool_learners import LearnerStore
from service.store.readings import ReadingStore
from service.store.record import RecordStore
from service.store.students import StudentStore
from service.store.tasks import TaskStore
from service.store.versions import VersionStore
from service.versions.cache import VersionCache
from service.versions.model_check import ModelCheck
from service.versions.nearby import Nearby
from service.versions.students import Students

# Rows x (labels + 100): a few seconds' work.
LARGEST_SMALL_FIT = 250_000
SMALL_FITS_AT_ONCE = 4

Result = TypeVar("Result")


class Context:
    def __init__(self, settings: Settings, backend: Backend, embedder: Embedder | None) -> None:
        self.settings = settings
        self.backend = backend
        self.embedders = Embedders(embedder, settings)
        self.engine = connect(settings.database_url)
        self.outages = OutageWatch(self.engine)
        self.jobs = JobStore(self.engine, timedelta(hours=settings.job_retention_hours))
        self.tasks = TaskStore(self.engine)
        self.record = RecordStore(self.engine)
        self.readings = ReadingStore(self.engine)
        self.versions = VersionStore(self.engine, self.jobs)
        self.looks = LookStore(self.engine, self.jobs)
        self.pools = PoolStore(self.engine)
        self.learners = LearnerStore(self.engine)
        self.audits = AuditStore(self.engine)
        self.audit_buffer = AuditBuffer(self.audits)
        self.cache = VersionCache(self.tasks, self.versions, self.looks, self.audits)
        self.model_check = ModelCheck(settings, backend, self.embedders)
        self.nearby = Nearby(self.record, self.readings)
        self.student_store = StudentStore(self.engine)
        self.students = Students(self.student_store, self.record)
        self.being_made: Counter[str] = Counter()  # by task, on this replica
        self.learning: dict[str, asyncio.Task[None]] = {}  # likewise
        self._locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        self._small_fits = ThreadPoolExecutor(SMALL_FITS_AT_ONCE, thread_name_prefix="fit")
        self._large_fits = ThreadPoolExecutor(1, thread_name_prefix="large-fit")

    def reader(self) -> Reader:
        return Reader(self.backend, self.embedders)

    def task_lock(self, task: str) -> asyncio.Lock:
        """Changes to one task's rows queue here, so that none has to be fitted twice."""
        return self._locks.setdefault(task, asyncio.Lock())

    @contextmanager
    def making(self, task: str) -> Iterator[None]:
        """Marks work that may create the task, so that deleting it meanwhile is no 404."""
        self.being_made[task] += 1
        try:
            yield
        finally:
            self.being_made -= Counter([task])

    async def fit(self, work: Callable[[], Result], rows: int, labels: int) -> Result:
        """Run `work` off the threads that queries need.

        Small fits share the processor, so a correction need not wait for another task's fit.
        Large ones take turns, which bounds their memory.
        """
        small = rows * (labels + 100) <= LARGEST_SMALL_FIT
        lane = self._small_fits if small else self._large_fits
        return await asyncio.get_running_loop().run_in_executor(lane, work)

    def close(self) -> None:
        for learning in self.learning.values():
            learning.cancel()
        for lane in (self._small_fits, self._large_fits):
            lane.shutdown(wait=False, cancel_futures=True)
        self.engine.dispose()
