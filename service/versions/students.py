"""Versions' students, ready to answer."""

import asyncio
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from cachetools import LRUCache

from calibrators.arrays import Flags, Floats
from calibrators.ngrams import plain_text
from calibrators.students.features import Features, from_columns, sparse_ngrams
from calibrators.students.regression import FURTHER_OUTPUTS
from calibrators.students.student import Student
from calibrators.students.teaching import rebuild, rebuild_without
from service.data.record import Row
from service.reading.plan import ReadingPlan
from service.reading.rows import truth_matrix
from service.store.record import RecordStore
from service.store.students import StudentStore
from service.versions.cache import CachedVersion
from service.versions.document import Version
from service.versions.examples import examples_of

CACHED_BYTES = 512 * 1024 * 1024
# An evaluation does without one such part of a student's rows at a time.
PARTS = 10


def features_of(plan: ReadingPlan, rows: Sequence[Row], embedding: Floats) -> Features:
    texts, _ = plan.texts_of([row.fields for row in rows])
    return Features(sparse_ngrams([*map(plain_text, texts)]), embedding)


def pack(rows: Features, targets: Floats) -> list[bytes]:
    """Each row's targets and embedding, then the columns of its n-grams. Two bytes a number."""
    values = np.hstack([targets, rows.embedding]).astype("<f2")
    columns = rows.ngrams.indices
    return [
        own.tobytes() + columns[start:end].astype("<u2").tobytes()
        for own, (start, end) in zip(values, pairwise(rows.ngrams.indptr), strict=True)
    ]


def unpack(version: Version, packed: Sequence[bytes]) -> tuple[Features, Floats]:
    assert version.student
    outputs = len(version.labels) + FURTHER_OUTPUTS
    width = outputs
    if version.student.embeds:
        width += version.fingerprint.embedding.shape[1]
    values = np.frombuffer(b"".join(row[: 2 * width] for row in packed), "<f2")
    targets, embedding = np.hsplit(values.reshape(len(packed), width).astype(np.float32), [outputs])
    columns = np.frombuffer(b"".join(row[2 * width :] for row in packed), "<u2")
    counts = np.array([len(row) // 2 - width for row in packed], dtype=int)
    return Features(from_columns(columns, counts), embedding), targets


@dataclass(frozen=True)
class ReadyStudent:
    student: Student
    examples: dict[int, Flags]  # the labels that people gave, by the hash of each text


class Students:
    """Built from their stored rows, and built again once one of those has been erased."""

    def __init__(self, store: StudentStore, record: RecordStore) -> None:
        self._store = store
        self._record = record
        self._building = asyncio.Lock()
        self._ready: LRUCache[tuple[str, int], tuple[int, ReadyStudent]] = LRUCache(
            CACHED_BYTES, lambda entry: min(entry[1].student.nbytes, CACHED_BYTES)
        )

    async def of(self, cached: CachedVersion) -> ReadyStudent:
        key, count = (cached.task, cached.number), cached.student_rows
        if count is None:
            count = cached.student_rows = await asyncio.to_thread(self._store.count, *key)
        if self._outdated(key, count):
            async with self._building:
                if self._outdated(key, count):
                    self._ready[key] = await asyncio.to_thread(self._build, cached)
        return self._ready[key][1]

    def students_without_rows(
        self, cached: CachedVersion, student: Student, rows: Sequence[Row]
    ) -> Iterator[tuple[Flags, Student]]:
        """Groups of `rows`, each with the student as it would be had it not learned them.

        On its own rows a student repeats its teacher, which says nothing of new rows.
        """
        version, packed = cached.version, self._store.numbers(cached.task, cached.number)
        assert version.student
        part_of = {text: place % PARTS for place, text in enumerate(packed)}
        parts = np.array([part_of.get(row.normalised_hash, -1) for row in rows])
        if (parts < 0).any():
            yield parts < 0, student
        if used := np.unique(parts[parts >= 0]).tolist():
            asked = {row.normalised_hash for row in rows}
            own = np.array([part if text in asked else -1 for text, part in part_of.items()])
            stored = unpack(version, [*packed.values()])
            others = rebuild_without(version.student.gates, *stored, (own == n for n in used))
            yield from zip((parts == n for n in used), others, strict=True)

    def _outdated(self, key: tuple[str, int], count: int) -> bool:
        return key not in self._ready or self._ready[key][0] > count

    def _build(self, cached: CachedVersion) -> tuple[int, ReadyStudent]:
        version, packed = cached.version, self._store.numbers(cached.task, cached.number)
        assert version.student
        student = rebuild(version.student.gates, *unpack(version, [*packed.values()]))
        rows = examples_of(self._record, cached)
        texts, _ = version.plan.texts_of([row.fields for row in rows])
        hashes = (hash(plain_text(text)) for text in texts)
        examples = dict(zip(hashes, truth_matrix(rows, version.labels), strict=True))
        return len(packed), ReadyStudent(student, examples)
