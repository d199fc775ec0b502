"""Readings that a task keeps, so that a text is read once for all the versions that read alike."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import compress

import numpy as np

from calibrators.arrays import Flags
from calibrators.readings import Readings
from service.reading.plan import ReadingPlan, ReferenceAnswers
from service.reading.reader import Reader, ReadResult, ReportProgress, with_ngrams
from service.reading.rows import Fields, hash_of
from service.store.rows import RowStore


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
    store: RowStore
    task: str
    key: str
    plan: ReadingPlan
    reference: ReferenceAnswers
    unsaved: dict[str, bytes] = field(default_factory=dict)  # written with the version

    async def read(
        self, reader: Reader, rows: Sequence[Fields], progress: ReportProgress | None = None
    ) -> Found:
        """Asks the model only for those that are missing."""
        hashes = await asyncio.to_thread(lambda: list(map(hash_of, rows)))
        known = await asyncio.to_thread(self.store.readings, self.task, self.key, set(hashes))
        known |= self.unsaved
        fresh = None
        if missing := [index for index, hash in enumerate(hashes) if hash not in known]:
            plan = self.plan.changed(reads_ngrams=False)
            fresh = await reader.read(plan, [rows[index] for index in missing], progress)
            kept = ~fresh.failed
            self.keep([hashes[index] for index in compress(missing, kept)], fresh.rows[kept])
            known |= self.unsaved
        readable = np.array([hash in known for hash in hashes], dtype=bool)
        packed = [known[hash] for hash in compress(hashes, readable)]
        read = await asyncio.to_thread(unpack, self.plan, self.reference, packed)
        read = await with_ngrams(self.plan, read, list(compress(rows, readable)))
        return Found(read, readable, fresh)

    def keep(self, hashes: Sequence[str], rows: Readings) -> None:
        self.unsaved.update(zip(hashes, pack(rows), strict=True))
