"""Who answers which row: a version's student first, if it has one, and then the model."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

import numpy as np

from calibrators.arrays import Flags, Integers
from calibrators.classifier import Guesses
from calibrators.ngrams import plain_text
from calibrators.students.features import Features, sparse_ngrams
from calibrators.students.student import StudentAnswers
from linc.schemas.prediction import AnswerWith
from service.context import Context
from service.errors import BackendError
from service.reading.reader import ROWS_WORTH_A_THREAD, Reader, ReadResult, ReportProgress
from service.reading.rows import Fields
from service.versions.cache import CachedVersion
from service.versions.nearby import familiar_rows

Result = TypeVar("Result")


@dataclass
class Responses:
    guesses: Guesses
    familiar: Flags
    by_student: Flags
    truncated: Flags
    read: ReadResult | None = None  # of the other rows

    @property
    def by_model(self) -> Integers:
        return np.flatnonzero(~self.by_student)


async def off_the_loop(work: Callable[[], Result], rows: int) -> Result:
    return await asyncio.to_thread(work) if rows > ROWS_WORTH_A_THREAD else work()


async def respond(
    context: Context,
    cached: CachedVersion,
    reader: Reader,
    rows: Sequence[Fields],
    way: AnswerWith,
    *,
    judge_familiar: bool = True,
    progress: ReportProgress | None = None,
) -> Responses:
    found = await ask_student(context, cached, reader, rows, way)
    if not len(rest := found.by_model):
        return found
    version = cached.version
    read = await read_rows(context, cached, reader, [rows[index] for index in rest], progress)
    novelty = await context.nearby.novelty(cached) if judge_familiar else None

    def classify() -> None:
        found.guesses.put(rest, version.classifier.classify(read.rows))
        found.familiar[rest] = familiar_rows(novelty, read.rows)
        found.truncated[rest], found.read = read.truncated, read

    await off_the_loop(classify, len(rest))
    return found


async def read_rows(
    context: Context,
    cached: CachedVersion,
    reader: Reader,
    rows: Sequence[Fields],
    progress: ReportProgress | None = None,
) -> ReadResult:
    try:
        return await reader.read(cached.version.serving_plan, rows, progress)
    except BackendError as error:
        if error.code == "backend_rejected":  # perhaps because the model is gone
            await context.model_check.ensure(cached, now=True)
        raise


async def ask_student(
    context: Context, cached: CachedVersion, reader: Reader, rows: Sequence[Fields], way: AnswerWith
) -> Responses:
    """Without asking the model. The rows that are left to it are blank."""
    version, count, alone = cached.version, len(rows), way == "student"
    if not version.student or way == "model" or not (alone or version.student.share):
        nobody = StudentAnswers.blank(count, len(version.labels))
        return Responses(nobody.guesses, nobody.familiar, nobody.answered, np.zeros(count, bool))
    ready = await context.students.of(cached)
    student, found = ready.student, StudentAnswers.blank(count, len(version.labels))

    def read() -> tuple[list[str], Flags, list[str], Features]:
        texts, truncated = version.plan.texts_of(rows)
        plain = [*map(plain_text, texts)]
        return texts, truncated, plain, Features(sparse_ngrams(plain), np.empty((count, 0)))

    texts, truncated, plain, features = await off_the_loop(read, count)
    for stage in student.stages_to_try(alone=alone):
        if not len(waiting := found.waiting):
            break
        own = features if len(waiting) == count else features[waiting]
        if stage.gate.reads == "embedding":
            embedding = await reader.embed(version.plan, [texts[index] for index in waiting])
            own = Features(own.ngrams, embedding)
        await off_the_loop(partial(student.try_stage, stage, found, own, alone=alone), len(own))

    if not alone:  # where a person has spoken, the student may only agree
        for index, text in enumerate(plain):
            given = ready.examples.get(hash(text))
            if given is not None and (given != found.guesses.chosen[index]).any():
                found.answered[index] = False
    return Responses(found.guesses, found.familiar, found.answered, truncated)
