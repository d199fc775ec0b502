"""Where a version's examples lie: to tell unfamiliar text, and to show the nearest of them."""

import asyncio
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from cachetools import LRUCache

from calibrators.novelty import Likeness, NearestExample, NearestLabel, Novelty, directions
from calibrators.readings import Readings, concatenate
from linc.inference.arrays import Floats
from service.data.background import BACKGROUND_TEXTS
from service.data.record import Row
from service.data.texts import exact_hash
from service.reading.reader import Reader, same_text_rows
from service.reading.rows import as_sent, fields_of, truth_matrix
from service.reading.stored import unpack
from service.store.readings import ReadingStore
from service.store.record import RecordStore
from service.versions.cache import CachedVersion
from service.versions.document import StoredNovelty
from service.versions.examples import examples_of

CACHED_BYTES = 64 * 1024 * 1024  # for each of the two caches
ROWS_PER_PRODUCT = 500


@dataclass(frozen=True)
class _Places:
    examples: list[Row]  # without their text, which is read afresh each time
    centre: Floats
    directions: Floats

    @property
    def nbytes(self) -> int:
        return self.directions.nbytes


class Nearby:
    """Built from the task's readings, so that versions need no copy and erasure reaches it."""

    def __init__(self, record: RecordStore, readings: ReadingStore) -> None:
        self._record = record
        self._readings = readings
        self._places: LRUCache[tuple[Any, ...], _Places] = LRUCache(CACHED_BYTES, _size)
        self._likenesses: LRUCache[tuple[Any, ...], Likeness] = LRUCache(CACHED_BYTES, _size)

    async def novelty(self, cached: CachedVersion) -> Novelty | None:
        stored = cached.version.novelty
        if stored is None:
            return None
        key = _key(cached)
        likeness = self._likenesses.get(key)
        if likeness is None:
            likeness = self._likenesses[key] = await asyncio.to_thread(
                self._likeness, cached, stored
            )
        return Novelty(likeness, stored.least_similarity, stored.other)

    def _likeness(self, cached: CachedVersion, stored: StoredNovelty) -> Likeness:
        numbers = set(cached.row_use.landmarks)
        landmarks = [row for row in examples_of(self._record, cached) if row.number in numbers]
        landmarks, read, _ = self._with_readings(cached, landmarks)
        if not stored.by_label:
            return NearestExample(stored.centre, directions(read, stored.centre))
        texts = [BACKGROUND_TEXTS[place] for place in stored.background]
        rows = [Row("", fields, "") for fields in same_text_rows(cached.version.plan.prompt, texts)]
        _, background, _ = self._with_readings(cached, rows)
        truth = truth_matrix(landmarks, cached.version.labels)
        return NearestLabel.of(read, truth, stored.centre, background)

    async def neighbours(
        self, cached: CachedVersion, reader: Reader, rows: Readings, count: int
    ) -> list[list[dict[str, Any]]]:
        """For each row, the `count` nearest examples, the nearest first."""
        key = _key(cached)
        places = self._places.get(key)
        if places is None:
            places = self._places[key] = await self._place_examples(cached, reader)
        return await asyncio.to_thread(self._nearest, cached, places, rows, count)

    def _nearest(
        self, cached: CachedVersion, places: _Places, rows: Readings, count: int
    ) -> list[list[dict[str, Any]]]:
        found: list[list[tuple[Row, float]]] = []
        for start in range(0, len(rows), ROWS_PER_PRODUCT):
            part = directions(rows[start : start + ROWS_PER_PRODUCT], places.centre)
            for cosines in part @ places.directions.T / (1 + rows.has_embedding):
                nearest = np.argsort(-cosines, kind="stable")[:count]
                found.append([(places.examples[i], min(float(cosines[i]), 1.0)) for i in nearest])
        texts = self._record.rows(cached.state, {row.number for each in found for row, _ in each})
        plan = cached.version.plan

        def shown(row: Row, similarity: float) -> dict[str, Any]:
            stored = texts[row.number]
            fields = fields_of(stored.columns | stored.fields, plan.prompt.template.fields, row.id)
            label = as_sent(row.labels, cached.version.multi_label)
            return plan.part_of(fields) | {"id": row.id, "label": label, "similarity": similarity}

        return [[shown(*pair) for pair in each if pair[0].number in texts] for each in found]

    async def _place_examples(self, cached: CachedVersion, reader: Reader) -> _Places:
        examples = await asyncio.to_thread(examples_of, self._record, cached)
        examples, rows, unread = await asyncio.to_thread(self._with_readings, cached, examples)
        if unread:  # the demonstrations, which no fit has read
            plan = cached.version.plan.changed(reads_ngrams=False)
            read = await reader.read(plan, [row.fields for row in unread])
            examples += [unread[index] for index in np.flatnonzero(~read.failed)]
            rows = concatenate([rows, read.rows[~read.failed]])
        novelty = cached.version.novelty
        centre = novelty.centre if novelty else rows.features("probe").sum(0) / (len(rows) or 1)
        without_text = [replace(row, fields={}, cells=None) for row in examples]
        return _Places(without_text, centre, directions(rows, centre))

    def _with_readings(
        self, cached: CachedVersion, rows: list[Row]
    ) -> tuple[list[Row], Readings, list[Row]]:
        """The rows that have stored readings, those readings, and the rows that have none."""
        hashed = [(row, exact_hash(row.fields)) for row in rows]
        packed = self._readings.find(cached.task, cached.plan_key, {text for _, text in hashed})
        found = [packed[text] for _, text in hashed if text in packed]
        return (
            [row for row, text in hashed if text in packed],
            unpack(cached.version.plan, cached.version.fingerprint, found),
            [row for row, text in hashed if text not in packed],
        )


def _key(cached: CachedVersion) -> tuple[Any, ...]:
    return cached.task, cached.number, cached.state.rows_revision


def _size(kept: _Places | Likeness) -> int:
    return min(kept.nbytes + 1024, CACHED_BYTES)
