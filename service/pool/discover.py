"""Finds groups of like rows in a pool, for a person to name. Being in a group is never a label."""

import asyncio
import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Any

import numpy as np
from pydantic import BaseModel

from calibrators.clustering import groups_of
from calibrators.phrases import telling_phrases
from linc.schemas.common import Notice
from linc.schemas.discovery import Among, DiscoverRequest, Discovery, Group, TypicalRow
from service.context import Context
from service.data.record import LAST_RANK, Row
from service.errors import InvalidInput
from service.pool.unsure import are_unsure
from service.pool.view import PoolView, read_view
from service.reading.language import embedder_for_rows
from service.reading.openings import opening, vectors_of, within
from service.reading.reader import ReportProgress
from service.reading.rows import as_sent

# Only a random part of a large pool is read, so its size costs neither time nor memory.
MOST_ROWS_READ: dict[Among, int] = {"all": 4_000, "unsure": 2_000}
MOST_CHARACTERS_READ = 800_000
# `auto` gives 67 groups for 2,000 rows. Merging two is easy for a person, and splitting one is not.
# Unsure rows come from every label, so it takes more groups to set a new one apart.
GROUPS_PER_ROOT_OF_ROWS: dict[Among, float] = {"all": 1.5, "unsure": 2.0}
TYPICAL_ROWS_SHOWN, PHRASES_SHOWN = 3, 4


class FoundGroups(BaseModel):
    """What a job stores. It holds no text, so an erasure leaves nothing in it."""

    among: Among
    rows_read: int
    sizes: list[int]
    members: list[list[int]]  # each group's rows by their numbers, the most typical first
    warnings: list[Notice]


@dataclass(frozen=True)
class _Texts:
    """One row for each text that is to be grouped."""

    rows: list[Row]
    repeats: list[int]


async def discover(
    context: Context,
    task: str,
    request: DiscoverRequest,
    progress: ReportProgress | None = None,
    job_id: str | None = None,
) -> Discovery:
    view = await asyncio.to_thread(read_view, context, task)
    read = await asyncio.to_thread(_rows_to_read, context, view, request.among)
    texts = _distinct(read)
    if request.among == "unsure":
        is_unsure = await are_unsure(context, view, texts.rows, progress)
        texts = _Texts([*compress(texts.rows, is_unsure)], [*compress(texts.repeats, is_unsure)])

    groups, warnings = await _grouped(context, texts.rows, request, progress)
    counts = [sum(texts.repeats[place] for place in group) for group in groups]
    largest_first = sorted(range(len(groups)), key=lambda index: -counts[index])
    total = round(view.pool.size * sum(counts) / len(read))
    found = FoundGroups(
        among=request.among,
        rows_read=len(read),
        sizes=_scaled([counts[index] for index in largest_first], total),
        members=[[texts.rows[place].number for place in groups[index]] for index in largest_first],
        warnings=warnings,
    )
    if job_id:
        await asyncio.to_thread(context.jobs.end, job_id, "succeeded", result=found.model_dump())
    return await asyncio.to_thread(described_groups, context, task, found.model_dump())


def described_groups(context: Context, task: str, stored: dict[str, Any]) -> Discovery:
    """`FoundGroups` with today's text and answers. It blocks."""
    found, view = FoundGroups(**stored), read_view(context, task)
    with context.pools.reading(view.pool) as pool:
        numbers = (number for members in found.members for number in members)
        rows = {row.number: row for row in pool.having("number", numbers)}
    members = [[rows[number] for number in each if number in rows] for each in found.members]
    texts = [[opening(row.fields) for row in each] for each in members]

    def typical(row: Row) -> TypicalRow:
        answer, label = view.label_of(row), None
        if answer and answer.is_persons_label:
            label = as_sent(view.names(answer), view.scheme.multi_label)
        return TypicalRow(id=row.id, fields=row.fields, label=label)

    groups = [
        Group(rows=size, phrases=phrases, typical=[*map(typical, own[:TYPICAL_ROWS_SHOWN])])
        for size, phrases, own in zip(
            found.sizes, telling_phrases(texts, PHRASES_SHOWN), members, strict=True
        )
        if own
    ]
    return Discovery(
        among=found.among,
        rows=sum(group.rows for group in groups),
        rows_read=found.rows_read,
        groups=groups,
        warnings=found.warnings,
    )


def _rows_to_read(context: Context, view: PoolView, among: Among) -> list[Row]:
    with context.pools.reading(view.pool) as pool:
        rows = pool.from_the_end(LAST_RANK, MOST_ROWS_READ[among])
    if not rows:
        raise InvalidInput("no_rows", "The pool has no rows.")
    return within(rows, MOST_CHARACTERS_READ)


def _distinct(rows: Sequence[Row]) -> _Texts:
    repeats = Counter(row.fingerprint for row in rows)
    row_of_text = {row.fingerprint: row for row in rows}
    return _Texts(list(row_of_text.values()), [repeats[text] for text in row_of_text])


async def _grouped(
    context: Context, rows: Sequence[Row], request: DiscoverRequest, progress: ReportProgress | None
) -> tuple[list[list[int]], list[Notice]]:
    """Each group's places among `rows`, and any warning about how they were read."""
    if not rows:
        return [], []
    count = request.groups
    if count == "auto":
        count = math.ceil(GROUPS_PER_ROOT_OF_ROWS[request.among] * math.sqrt(len(rows)))
    embedder, warnings = await embedder_for_rows(context.embedders, rows)
    vectors = await vectors_of(rows, embedder, progress)
    groups = await asyncio.to_thread(groups_of, vectors, count)
    return [group.tolist() for group in groups], warnings


def _scaled(counts: Sequence[int], total: int) -> list[int]:
    """Whole numbers in proportion to `counts` that add up to `total`, by largest remainders."""
    if not counts:
        return []
    sizes, remainders = np.divmod(np.array(counts) * total, sum(counts))
    sizes[np.argsort(-remainders, kind="stable")[: total - sizes.sum()]] += 1
    return list(sizes.tolist())
