"""Versions' students, ready to answer."""

import asyncio
import io
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from weakref import WeakValueDictionary
from zipfile import ZipFile

import numpy as np
from cachetools import LRUCache

from calibrators.students.solving import Material, Solver, rebuild, second_step_of
from linc.inference.arrays import Flags, Floats
from linc.inference.cascade import Cascade
from linc.inference.features import Features, Ngrams, plain_text
from linc.inference.regression import FURTHER_OUTPUTS
from linc.inference.weights import new_archive, read_weights, write_weights
from service.data.record import Row
from service.reading.plan import ReadingPlan
from service.reading.rows import truth_matrix
from service.store.record import RecordStore
from service.store.students import StudentRow, StudentStore
from service.versions.cache import CachedVersion
from service.versions.document import Version
from service.versions.examples import examples_of

CACHED_BYTES = 512 * 1024 * 1024
# An evaluation does without one such part of a student's rows at a time.
PARTS = 10


def features_of(plan: ReadingPlan, rows: Sequence[Row], embedding: Floats) -> Features:
    texts, _ = plan.texts_of([row.fields for row in rows])
    return Features(Ngrams.of([*map(plain_text, texts)]), embedding)


def pack(rows: Features, targets: Floats | None = None) -> list[bytes]:
    """Each row's targets and embedding, then the columns of its n-grams. Two bytes a number."""
    values = rows.embedding if targets is None else np.hstack([targets, rows.embedding])
    columns = rows.ngrams.columns.astype("<u2")
    return [
        own.tobytes() + columns[start:end].tobytes()
        for own, (start, end) in zip(
            values.astype("<f2"), pairwise(rows.ngrams.bounds), strict=True
        )
    ]


def unpack_features(packed: Sequence[bytes], width: int) -> Features:
    """Undo `pack`, for rows with `width` numbers before their n-grams."""
    values = np.frombuffer(b"".join(row[: 2 * width] for row in packed), "<f2")
    columns = np.frombuffer(b"".join(row[2 * width :] for row in packed), "<u2")
    counts = np.array([len(row) // 2 - width for row in packed], dtype=int)
    return Features(Ngrams(columns, counts), values.reshape(len(packed), width))


def unpack(version: Version, packed: Sequence[bytes]) -> tuple[Features, Floats]:
    """Undo `pack`, for a student's rows that have targets."""
    assert version.student
    outputs = len(version.labels) + FURTHER_OUTPUTS
    width = outputs
    if version.student.embeds or version.student.labeller:
        width += version.fingerprint.embedding.shape[1]
    rows = unpack_features(packed, width)
    targets, embedding = np.hsplit(rows.embedding.astype(np.float32), [outputs])
    return Features(rows.ngrams, embedding), targets


def pack_weights(cascade: Cascade) -> bytes:
    file = io.BytesIO()
    with new_archive(file) as archive:
        write_weights(archive, cascade.stages)
    return file.getvalue()


def further_rows(rows: Sequence[StudentRow], features: Mapping[str, bytes]) -> list[StudentRow]:
    """Those of a student's rows that only the embedder read, each under its first id."""
    with_targets = {row.normalised_hash for row in rows if row.numbers}
    first: dict[str, StudentRow] = {}
    for row in rows:
        if row.normalised_hash in features and row.normalised_hash not in with_targets:
            first.setdefault(row.normalised_hash, row)
    return list(first.values())


@dataclass(frozen=True)
class ReadyStudent:
    cascade: Cascade
    examples: dict[int, Flags]  # the labels that people gave, by the hash of each text
    row_count: int  # it has learned from no more rows than these


class Students:
    """Loaded from their stored weights. An erasure deletes those, and they are solved again."""

    def __init__(self, store: StudentStore, record: RecordStore) -> None:
        self._store = store
        self._record = record
        self._loading: WeakValueDictionary[tuple[str, int], asyncio.Lock] = WeakValueDictionary()
        self._ready: LRUCache[tuple[str, int], ReadyStudent] = LRUCache(
            CACHED_BYTES, lambda ready: min(ready.cascade.nbytes, CACHED_BYTES)
        )

    async def of(self, cached: CachedVersion) -> ReadyStudent:
        key, count = (cached.task, cached.number), cached.student_rows
        if count is None:
            count = cached.student_rows = await asyncio.to_thread(self._store.count, *key)
        if self._outdated(key, count):
            async with self._loading.setdefault(key, asyncio.Lock()):
                if self._outdated(key, count):
                    self._ready[key] = await asyncio.to_thread(self._load, cached)
        return self._ready[key]

    def students_without_rows(
        self, cached: CachedVersion, student: Cascade, rows: Sequence[Row]
    ) -> Iterator[tuple[Flags, Cascade]]:
        """Groups of `rows`, each with the student as it would be had it not learned them.

        On its own rows a kernel regression repeats its teacher, which says nothing of new rows. A
        second step has such scores ready for its own.
        """
        version = cached.version
        assert version.student
        stored = [row for row in self._store.rows(cached.task, cached.number) if row.numbers]
        part_of = {row.normalised_hash: place % PARTS for place, row in enumerate(stored)}
        parts = np.array([part_of.get(row.normalised_hash, -1) for row in rows])
        if (parts < 0).any():
            yield parts < 0, student
        if used := np.unique(parts[parts >= 0]).tolist():
            asked = {row.normalised_hash for row in rows}
            own = np.array([part if text in asked else -1 for text, part in part_of.items()])
            features, targets = unpack(version, [row.numbers for row in stored])
            solver = Solver(Material(features, _are_examples(stored)))
            gates, second_step = version.student.gates, second_step_of(student)
            for part in used:
                yield parts == part, solver.cascade(gates, targets, own == part, second_step)

    def _outdated(self, key: tuple[str, int], count: int) -> bool:
        return key not in self._ready or self._ready[key].row_count > count

    def _load(self, cached: CachedVersion) -> ReadyStudent:
        version, key = cached.version, (cached.task, cached.number)
        assert version.student
        # Count first, so that an erasure in between can only make the student look outdated.
        count = self._store.count(*key)
        if weights := self._store.weights(*key):
            with ZipFile(io.BytesIO(weights)) as archive:
                cascade = read_weights(archive, version.student.gates, len(version.labels))
        else:
            cascade = self._solve(cached)
            self._store.keep_weights(*key, pack_weights(cascade), count)
        rows = examples_of(self._record, cached)
        texts, _ = version.plan.texts_of([row.fields for row in rows])
        hashes = (hash(plain_text(text)) for text in texts)
        examples = dict(zip(hashes, truth_matrix(rows, version.labels), strict=True))
        return ReadyStudent(cascade, examples, count)

    def _solve(self, cached: CachedVersion) -> Cascade:
        version, rows = cached.version, self._store.rows(cached.task, cached.number)
        assert version.student
        stored = [row for row in rows if row.numbers]
        features, targets = unpack(version, [row.numbers for row in stored])
        further = None
        if version.student.labeller:
            by_text = self._store.features(cached.task, cached.plan_key)
            packed = [by_text[row.normalised_hash] for row in further_rows(rows, by_text)]
            further = unpack_features(packed, features.embedding.shape[1])
        material = Material(features, _are_examples(stored), further)
        return rebuild(version.student.gates, version.student.labeller, material, targets)


def _are_examples(rows: Sequence[StudentRow]) -> Flags:
    return np.array([row.is_example for row in rows], dtype=bool)
