"""The unlabelled rows that a student learns from: those sent, a pool's, or an earlier student's."""

import asyncio
import zlib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import compress

import numpy as np

from calibrators.crossfit import FEWEST_ROWS_TO_CHOOSE
from calibrators.readings import Readings
from calibrators.students.teaching import Wishes
from linc.inference.features import FIRST_CHARACTERS, LAST_CHARACTERS, Ngrams
from linc.schemas.calibration import MOST_FURTHER_ROWS, STUDENT_ROWS
from linc.schemas.common import Notice
from service.context import Context
from service.data.record import LAST_RANK, Row
from service.data.texts import fingerprint
from service.errors import InvalidInput
from service.fitting.inputs import FitInputs
from service.prompts.labels import listed
from service.reading.plan import ReadingPlan
from service.reading.reader import ReportProgress
from service.store.students import StudentRow
from service.store.tasks import TaskState
from service.versions import students
from service.versions.document import Version

# Repeats and examples are passed over, so more are looked at than are needed.
POOL_ROWS_AT_ONCE = 5 * STUDENT_ROWS
# Of all further rows, as far as the n-grams read them. It bounds the time and the memory.
MOST_FURTHER_CHARACTERS = 12_000_000
# Without an embedder there are no further rows, so the model reads more of those that are sent.
MOST_INPUTS_READ = 2 * STUDENT_ROWS
ROWS_EMBEDDED_AT_ONCE = 500


@dataclass(frozen=True)
class Pile:
    """It holds no text. No text is in it twice, or is an example."""

    rows: list[StudentRow]  # those that the model read, as yet without their numbers
    ngrams: Ngrams  # what the student reads
    read: Readings  # what its teacher reads
    offered: Sequence[StudentRow]  # with repeats: a text can be erased by any of its ids
    further: Sequence[StudentRow] = ()  # those that only the embedder read
    further_features: Mapping[str, bytes] = field(default_factory=dict)  # by normalised hash
    wishes: Wishes = field(default_factory=Wishes)

    @property
    def size(self) -> int:
        return len(self.rows) + len(self.further)

    def packed_readings(self) -> dict[str, bytes]:
        """By normalised hash. With these, a later version can teach a student without the text."""
        read = self.read
        values = np.hstack([read.labels, read.probes, read.embedding, read.ngrams]).astype("<f2")
        pairs = zip(self.rows, values, strict=True)
        return {row.normalised_hash: zlib.compress(own.tobytes(), 1) for row, own in pairs}


def rows_of_pool(context: Context, task: TaskState, plan: ReadingPlan) -> list[Row]:
    fields = plan.prompt.template.fields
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
    # Shares are counted on the other end of the order, which the model does not read for a student.
    with context.pools.reading(pool) as rows:
        found = page = rows.from_the_end(LAST_RANK, POOL_ROWS_AT_ONCE)
        while plan.embedder and len(page) == POOL_ROWS_AT_ONCE and _has_room(found):
            page = rows.from_the_end(page[-1].rank, POOL_ROWS_AT_ONCE)
            found = found + page
    return found


def _has_room(rows: Sequence[Row]) -> bool:
    too_many = len(rows) >= STUDENT_ROWS + MOST_FURTHER_ROWS
    return not too_many and sum(map(_characters, rows)) < MOST_FURTHER_CHARACTERS


def _characters(row: Row) -> int:
    return min(row.length, FIRST_CHARACTERS + LAST_CHARACTERS)


@dataclass(frozen=True)
class Picked:
    """Of the rows on offer, each text once and no example."""

    offered: Sequence[Row]
    for_model: list[Row]
    further: list[Row]


def pick_rows(inputs: FitInputs, offered: Sequence[Row], *, were_sent: bool = False) -> Picked:
    """`offered` is in a random order, and the model gets the first."""
    labelled = _labelled_texts(inputs)
    first: dict[int, Row] = {}
    for row in offered:
        first.setdefault(fingerprint(inputs.draft.task.secret, row.normalised_hash), row)
    rows = [row for text, row in first.items() if text not in labelled]
    check_enough(len(rows))
    if not inputs.stored.plan.embedder:
        return Picked(offered, rows[: MOST_INPUTS_READ if were_sent else STUDENT_ROWS], [])
    further = rows[STUDENT_ROWS : STUDENT_ROWS + MOST_FURTHER_ROWS]
    within_bound = np.cumsum([*map(_characters, further)]) <= MOST_FURTHER_CHARACTERS
    return Picked(offered, rows[:STUDENT_ROWS], list(compress(further, within_bound)))


def _labelled_texts(inputs: FitInputs) -> set[int]:
    """Erased rows too, which must not return as unlabelled ones."""
    snapshot = inputs.draft.snapshot()
    labelled = {snapshot.rows[label.row].fingerprint for label in snapshot.labels}
    return labelled | {each.row.fingerprint for each in inputs.draft.sample.rows}


async def read_pile(
    context: Context,
    inputs: FitInputs,
    picked: Picked,
    progress: ReportProgress | None,
    known_features: Mapping[str, bytes] | None = None,
) -> Pile:
    """Have the model read its rows, and the embedder those further ones that are not yet known."""
    reader, rows = context.reader(), picked.for_model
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
    if known_features is None:
        key = inputs.draft.task.name, inputs.stored.key
        known_features = await asyncio.to_thread(context.student_store.features, *key)
    return Pile(
        _without_text(rows),
        features.ngrams,
        found.rows,
        _without_text(picked.offered),
        _without_text(picked.further),
        await _embed(context, inputs.stored.plan, picked.further, known_features, progress),
    )


async def _embed(
    context: Context,
    plan: ReadingPlan,
    rows: Sequence[Row],
    known: Mapping[str, bytes],
    progress: ReportProgress | None,
) -> dict[str, bytes]:
    """Return the rows' packed features, by normalised hash."""
    packed = {
        x.normalised_hash: known[x.normalised_hash] for x in rows if x.normalised_hash in known
    }
    missing = [row for row in rows if row.normalised_hash not in known]
    for start in range(0, len(missing), ROWS_EMBEDDED_AT_ONCE):
        part = missing[start : start + ROWS_EMBEDDED_AT_ONCE]
        texts, _ = await asyncio.to_thread(plan.texts_of, [row.fields for row in part])
        embedding = await context.reader().embed(plan, texts)
        features = await asyncio.to_thread(students.features_of, plan, part, embedding)
        hashes = [row.normalised_hash for row in part]
        packed.update(zip(hashes, students.pack(features), strict=True))
        if progress:
            await progress(start + len(part), len(missing))
    return packed


def _without_text(rows: Sequence[Row | StudentRow]) -> list[StudentRow]:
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
        with suppress(InvalidInput):  # there is no pool that would do
            offered = await asyncio.to_thread(rows_of_pool, context, draft.task, inputs.stored.plan)
            picked = await asyncio.to_thread(pick_rows, inputs, offered)
            pile = await read_pile(context, inputs, picked, progress)
    if pile and parent and parent.student:
        wishes = Wishes(parent.student.agreement_asked, parent.student.ngrams_only)
        return replace(pile, wishes=wishes)
    return pile


def _stored_pile(context: Context, inputs: FitInputs, parent: Version) -> Pile | None:
    """None if the new version reads rows in another way than the parent's student was taught."""
    draft, store = inputs.draft, context.student_store
    assert draft.parent
    packed = store.readings(draft.task.name, inputs.stored.key)
    every, labelled = store.rows(draft.task.name, draft.parent.number), _labelled_texts(inputs)
    unlabelled = [
        row for row in every if fingerprint(draft.task.secret, row.normalised_hash) not in labelled
    ]
    rows = [row for row in unlabelled if row.numbers and row.normalised_hash in packed]
    if len(rows) < FEWEST_ROWS_TO_CHOOSE:
        return None
    joined = b"".join(zlib.decompress(packed[row.normalised_hash]) for row in rows)
    values = np.frombuffer(joined, "<f2").reshape(len(rows), -1).astype(float)
    like = inputs.data.rows
    ends = np.cumsum([like.labels.shape[1], like.probes.shape[1], like.embedding.shape[1]])
    if values.shape[1] != ends[-1] + like.ngrams.shape[1]:
        return None
    features, _ = students.unpack(parent, [row.numbers for row in rows])
    by_text = store.features(draft.task.name, inputs.stored.key)
    further = students.further_rows(unlabelled, by_text)
    return Pile(
        _without_text(rows),
        features.ngrams,
        Readings(*np.hsplit(values, ends)),
        _without_text(every),
        further,
        {row.normalised_hash: by_text[row.normalised_hash] for row in further},
    )


def check_enough(count: int) -> None:
    if count < FEWEST_ROWS_TO_CHOOSE:
        raise InvalidInput(
            "too_few_rows",
            f"A student needs at least {FEWEST_ROWS_TO_CHOOSE} distinct unlabelled texts besides "
            f"the examples, and there are {count}. About {STUDENT_ROWS:,} make a good one.",
        )
