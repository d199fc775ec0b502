"""Where a version's examples lie: to tell unfamiliar text, and to show the nearest of them."""

import asyncio
from dataclasses import dataclass
from typing import Any

import numpy as np
from cachetools import LRUCache

from calibrators.arrays import Flags, Floats
from calibrators.novelty import Likeness, NearestExample, NearestLabel, Novelty, directions
from calibrators.readings import Readings, concatenate
from service.reading.reader import Reader
from service.reading.rows import as_sent, truth_matrix
from service.reading.stored import unpack
from service.store.members import Role
from service.store.rows import RowStore
from service.versions.cache import CachedVersion
from service.versions.document import StoredNovelty
from service.versions.history import member_rows

CACHED_BYTES = 64 * 1024 * 1024  # for each of the two caches
ROWS_PER_PRODUCT = 500


@dataclass(frozen=True)
class _Places:
    events: list[int]
    centre: Floats
    directions: Floats

    @property
    def nbytes(self) -> int:
        return self.directions.nbytes


class Nearby:
    """Built from the task's readings, so that versions need no copy and erasure reaches it."""

    def __init__(self, store: RowStore) -> None:
        self._store = store
        self._places: LRUCache[tuple[Any, ...], _Places] = LRUCache(CACHED_BYTES, _size)
        self._likenesses: LRUCache[tuple[Any, ...], Likeness] = LRUCache(CACHED_BYTES, _size)

    async def novelty(self, cached: CachedVersion) -> Novelty | None:
        stored = cached.version.novelty
        if stored is None:
            return None
        if (likeness := self._likenesses.get(key := _key(cached))) is None:
            likeness = self._likenesses[key] = await asyncio.to_thread(
                self._likeness, cached, stored
            )
        return Novelty(likeness, stored.least_similarity)

    def _likeness(self, cached: CachedVersion, stored: StoredNovelty) -> Likeness:
        if stored.landmarks is not None:
            return NearestExample(stored.centre, stored.landmarks)
        events, rows, _ = self._stored(cached, Role.LANDMARK)
        if not stored.by_label:
            return NearestExample(stored.centre, directions(rows, stored.centre))
        examples = member_rows(self._store, cached.task, cached.members, events)
        return NearestLabel.of(rows, truth_matrix(examples, cached.version.labels), stored.centre)

    async def neighbours(
        self, cached: CachedVersion, reader: Reader, rows: Readings, count: int
    ) -> list[list[dict[str, Any]]]:
        """For each row, the nearest examples first. Their text is read afresh, never cached."""
        places = await self._find(cached, reader)
        return await asyncio.to_thread(self._nearest, cached, places, rows, count)

    def _nearest(
        self, cached: CachedVersion, places: _Places, rows: Readings, count: int
    ) -> list[list[dict[str, Any]]]:
        found: list[list[tuple[int, float]]] = []
        for start in range(0, len(rows), ROWS_PER_PRODUCT):
            part = directions(rows[start : start + ROWS_PER_PRODUCT], places.centre)
            for cosines in part @ places.directions.T / (1 + rows.has_embedding):
                nearest = np.argsort(-cosines, kind="stable")[:count]
                found.append([(places.events[i], min(float(cosines[i]), 1.0)) for i in nearest])
        wanted = {event for each in found for event, _ in each}
        version = cached.version
        examples = {
            row.event: version.plan.part_of(row.fields)
            | {"id": row.id, "label": as_sent(row.labels, version.multi_label)}
            for row in member_rows(self._store, cached.task, cached.members, wanted)
            if not row.erased
        }
        return [
            [
                examples[event] | {"similarity": cosine}
                for event, cosine in each
                if event in examples
            ]
            for each in found
        ]

    async def _find(self, cached: CachedVersion, reader: Reader) -> _Places:
        if (places := self._places.get(key := _key(cached))) is None:
            events, rows, unread = await asyncio.to_thread(self._stored, cached, Role.CURRENT)
            if unread:  # the demonstrations, which no fit has read
                shown = await asyncio.to_thread(
                    member_rows, self._store, cached.task, cached.members, unread
                )
                shown = [row for row in shown if not row.erased]
                plan = cached.version.plan.changed(reads_ngrams=False)
                read = await reader.read(plan, [row.fields for row in shown])
                events += [shown[index].event or 0 for index in np.flatnonzero(~read.failed)]
                rows = concatenate([rows, read.rows[~read.failed]])
            novelty = cached.version.novelty
            centre = novelty.centre if novelty else rows.features("probe").sum(0) / (len(rows) or 1)
            places = self._places[key] = _Places(events, centre, directions(rows, centre))
        return places

    def _stored(self, cached: CachedVersion, role: Role) -> tuple[list[int], Readings, list[int]]:
        """The events that have readings, those readings, and the events that have none."""
        found = self._store.events(cached.task, cached.members.having(role), with_fields=False)
        hashes = {
            number: found[number]["hash"] for number in sorted(found) if found[number]["hash"]
        }
        packed = self._store.readings(cached.task, cached.plan_key, set(hashes.values()))
        read = [number for number, hash in hashes.items() if hash in packed]
        version = cached.version
        rows = unpack(version.plan, version.fingerprint, [packed[hashes[n]] for n in read])
        return read, rows, [number for number, hash in hashes.items() if hash not in packed]


def _key(cached: CachedVersion) -> tuple[Any, ...]:
    return cached.task, cached.number, cached.state.rows_revision


def _size(kept: _Places | Likeness) -> int:
    return min(kept.nbytes + 1024, CACHED_BYTES)


def familiar_rows(novelty: Novelty | None, rows: Readings) -> Flags:
    return novelty.is_familiar(rows) if novelty else np.ones(len(rows), dtype=bool)
