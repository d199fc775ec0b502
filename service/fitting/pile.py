"""The unlabelled rows that a student learns from: those sent, a pool's, or an earlier student's."""

import asyncio
import zlib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np
from scipy.sparse import csr_array

from calibrators.crossfit import FEWEST_ROWS_TO_CHOOSE
from calibrators.readings import Readings
from linc.schemas.calibration import STUDENT_ROWS
from linc.schemas.common import Notice
from service.context import Context
from service.data.record import LAST_RANK, Row
from service.data.texts import fingerprint
from service.errors import InvalidInput
from service.fitting.inputs import FitInputs
from service.prompts.labels import listed
from service.reading.reader import ReportProgress
from service.store.students import StudentRow
from service.store.tasks import TaskState
from service.versions import students
from service.versions.document import Version

# Repeats and examples are passed over, so more are looked at than are needed.
POOL_ROWS_LOOKED_AT = 5 * STUDENT_ROWS


@dataclass(frozen=True)
class Pile:
    """It holds no text. No text is in it twice, or is an example."""

    rows: list[StudentRow]  # as yet without their numbers
    ngrams: csr_array  # what the student reads
    read: Readings  # what its teacher reads
    agreement: float | None
    offered: Sequence[StudentRow]  # with repeats: a text can be erased by any of its ids

    def packed_readings(self) -> dict[str, bytes]:
        """By normalised hash. With these, a later version can teach a student without the text."""
        read = self.read
        values = np.hstack([read.labels, read.probes, read.embedding, read.ngrams]).astype("<f2")
        pairs = zip(self.rows, values, strict=True)
        return {row.normalised_hash: zlib.compress(own.tobytes(), 1) for row, own in pairs}


def rows_of_pool(context: Context, task: TaskState, fields: list[str]) -> list[Row]:
    pool = context.pools.find(task)
    if pool is None:
        raise InvalidInput(
            "no_rows",
            f"A student learns from unlabelled rows, and task {task.name!r} has no pool. "
            f"Send about {STUDENT_ROWS:,} as `inputs`, or to POST /tasks/{task.name}/pool.",
        )
    if set(pool.fields) != set(fields):
        raise InvalidInput(
            "missing_field",
            f"The pool's rows have the fields {listed(pool.fields)}, and the active version "
            f"reads {listed(fields)}. Send the rows as `inputs`.",
        )
    # Shares are counted on the other end of the order, where the student has seen nothing.
    with context.pools.reading(pool) as rows:
        return rows.from_the_end(LAST_RANK, POOL_ROWS_LOOKED_AT)


def unlabelled_texts(inputs: FitInputs, offered: Sequence[Row], most: int) -> list[Row]:
    """The first `most` of the rows, with each text once and no example."""
    labelled = _labelled_texts(inputs)
    first: dict[int, Row] = {}
    for row in offered:
        first.setdefault(fingerprint(inputs.draft.task.secret, row.normalised_hash), row)
    rows = [row for text, row in first.items() if text not in labelled][:most]
    check_enough(len(rows))
    return rows


def _labelled_texts(inputs: FitInputs) -> set[int]:
    """Erased rows too, which must not return as unlabelled ones."""
    snapshot = inputs.draft.snapshot()
    labelled = {snapshot.rows[label.row].fingerprint for label in snapshot.labels}
    return labelled | {each.row.fingerprint for each in inputs.draft.sample.rows}


async def read_pile(
    context: Context,
    inputs: FitInputs,
    rows: list[Row],
    offered: Sequence[Row],
    progress: ReportProgress | None,
) -> Pile:
    """Have the model read `rows`, which were picked from `offered`."""
    reader = context.reader()
    reader.usage = inputs.usage
    found = await inputs.stored.read(reader, [row.fields for row in rows], progress)
    check_enough(len(found.rows))
    if unread := len(rows) - len(found.rows):
        detail = f"The model could not read {unread} of the rows, so the student did without them."
        inputs.draft.warnings.append(Notice(code="rows_left_out", detail=detail))
    rows = list(compress(rows, found.readable))
    features = await asyncio.to_thread(
        students.features_of, inputs.stored.plan, rows, found.rows.embedding
    )
    return Pile(_without_text(rows), features.ngrams, found.rows, None, _without_text(offered))


def _without_text(rows: Sequence[Row]) -> list[StudentRow]:
    return [StudentRow(row.id, row.normalised_hash) for row in rows]


async def parents_pile(
    context: Context, inputs: FitInputs, progress: ReportProgress | None
) -> Pile | None:
    """If the parent has a student: the rows that it learned from, or else the pool's."""
    draft = inputs.draft
    if not (draft.parent and draft.parent.had_student) or draft.settings.feature_fields:
        return None
    stored = await asyncio.to_thread(
        context.versions.get, draft.task.name, draft.parent.number, "document"
    )
    parent = Version.model_validate_json(stored["document"]) if stored["document"] else None
    pile = await asyncio.to_thread(_stored_pile, context, inputs, parent) if parent else None
    if pile is None:
        fields = inputs.stored.plan.prompt.template.fields
        with suppress(InvalidInput):  # there is no pool that would do
            offered = await asyncio.to_thread(rows_of_pool, context, draft.task, fields)
            rows = unlabelled_texts(inputs, offered, STUDENT_ROWS)
            pile = await read_pile(context, inputs, rows, offered, progress)
    if pile and parent and parent.student:
        return replace(pile, agreement=parent.student.agreement_asked)
    return pile


def _stored_pile(context: Context, inputs: FitInputs, parent: Version) -> Pile | None:
    """None if the new version reads rows in another way than the parent's student was taught."""
    draft, store = inputs.draft, context.student_store
    assert draft.parent
    packed = store.readings(draft.task.name, inputs.stored.key)
    every, labelled = store.rows(draft.task.name, draft.parent.number), _labelled_texts(inputs)
    rows = [
        row
        for row in every
        if row.numbers
        and row.normalised_hash in packed
        and fingerprint(draft.task.secret, row.normalised_hash) not in labelled
    ]
    if len(rows) < FEWEST_ROWS_TO_CHOOSE:
        return None
    joined = b"".join(zlib.decompress(packed[row.normalised_hash]) for row in rows)
    values = np.frombuffer(joined, "<f2").reshape(len(rows), -1).astype(float)
    like = inputs.data.rows
    ends = np.cumsum([like.labels.shape[1], like.probes.shape[1], like.embedding.shape[1]])
    if values.shape[1] != ends[-1] + like.ngrams.shape[1]:
        return None
    features, _ = students.unpack(parent, [row.numbers for row in rows])
    bare = [replace(row, numbers=b"") for row in rows]
    offered = [replace(row, numbers=b"") for row in every]
    return Pile(bare, features.ngrams, Readings(*np.hsplit(values, ends)), None, offered)


def check_enough(count: int) -> None:
    if count < FEWEST_ROWS_TO_CHOOSE:
        raise InvalidInput(
            "too_few_rows",
            f"A student needs at least {FEWEST_ROWS_TO_CHOOSE} distinct unlabelled texts besides "
            f"the examples, and there are {count}. About {STUDENT_ROWS:,} make a good one.",
        )
