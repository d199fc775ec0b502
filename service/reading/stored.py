"""Readings that a task keeps, so that a text is read once for all the versions that read alike."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import compress

import numpy as np

from calibrators.readings import Readings
from linc.inference.arrays import Flags
from service.data.texts import Fields, exact_hash
from service.reading.plan import ReadingPlan, ReferenceAnswers
from service.reading.reader import Reader, ReadResult, ReportProgress, with_ngrams
from service.store.readings import ReadingStore


def pack(rows: Readings) -> list[bytes]:
    values = np.hstack([rows.labels, rows.probes, rows.embedding], dtype="<f4")
    return [row.tobytes() for row in values]


def unpack(plan: ReadingPlan, reference: ReferenceAnswers, packed: Sequence[bytes]) -> Readings:
    ends = np.cumsum([plan.trie.paths.shape[1], len(plan.probes), reference.embedding.shape[1]])
    values = np.frombuffer(b"".join(packed), "<f4").reshape(len(packed), ends[-1])
    return Readings(*np.hsplit(values.astype(np.float64), ends[:-1]))


@dataclass(frozen=True)
class Found:
    rows: Readings  # of those that are `readable`
    readable: Flags
    fresh: ReadResult | None  # of the rows that were missing

    def all(self, names: Sequence[str]) -> Readings:
        """A row that could not be read is an error that gives its name."""
        if self.fresh and self.fresh.failed.any():
            raise self.fresh.error(
                int(self.fresh.failed.argmax()), names[int(self.readable.argmin())]
            )
        return self.rows


@dataclass
class StoredReadings:
    store: ReadingStore
    task: str
    key: str
    plan: ReadingPlan
    reference: ReferenceAnswers
    # By exact hash, all that have been found or read. Any that the store lacks by then are written
    # with the version, so it does not matter what is deleted in the meantime.
    packed: dict[str, bytes] = field(default_factory=dict)

    async def read(
        self, reader: Reader, rows: Sequence[Fields], progress: ReportProgress | None = None
    ) -> Found:
        """The rows' readings. The model is asked only for those that the task does not have."""
        hashes = await asyncio.to_thread(lambda: list(map(exact_hash, rows)))
        wanted = set(hashes) - self.packed.keys()
        self.packed |= await asyncio.to_thread(self.store.find, self.task, self.key, wanted)

        fresh = None
        missing = [index for index, each in enumerate(hashes) if each not in self.packed]
        if missing:
            plan = self.plan.changed(reads_ngrams=False)
            fresh = await reader.read(plan, [rows[index] for index in missing], progress)
            succeeded = [hashes[index] for index in compress(missing, ~fresh.failed)]
            self.packed.update(zip(succeeded, pack(fresh.rows[~fresh.failed]), strict=True))

        readable = np.array([each in self.packed for each in hashes], dtype=bool)
        packed = [self.packed[each] for each in compress(hashes, readable)]
        read = await asyncio.to_thread(unpack, self.plan, self.reference, packed)
        read = await with_ngrams(self.plan, read, list(compress(rows, readable)))
        return Found(read, readable, fresh)
