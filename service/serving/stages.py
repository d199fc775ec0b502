"""A version as a list of stages. Each answers the rows that it can, and passes on the rest."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

import numpy as np

from calibrators.novelty import answers_of
from linc.inference.arrays import Flags, Integers
from linc.inference.cascade import StudentAnswers
from linc.inference.features import Features, Ngrams, plain_text
from linc.inference.guesses import Guesses
from linc.schemas.prediction import AnswerWith
from service.context import Context
from service.data.texts import Fields
from service.errors import BackendError
from service.reading.features import Values
from service.reading.reader import ROWS_WORTH_A_THREAD, Reader, ReadResult, ReportProgress
from service.versions.cache import CachedVersion

Result = TypeVar("Result")


@dataclass
class Responses:
    """The stages fill it in, one after the other."""

    guesses: Guesses
    familiar: Flags
    by_student: Flags
    truncated: Flags
    read: ReadResult | None = None  # of the rows that the model was asked about

    @property
    def by_model(self) -> Integers:
        return np.flatnonzero(~self.by_student)


async def run_in_thread_if_large(work: Callable[[], Result], rows: int) -> Result:
    return await asyncio.to_thread(work) if rows > ROWS_WORTH_A_THREAD else work()


@dataclass(frozen=True)
class Stages:
    """A version's stages, for one request."""

    context: Context
    cached: CachedVersion
    reader: Reader
    answer_with: AnswerWith = "auto"
    progress: ReportProgress | None = None

    async def check_backend(self) -> None:
        """Refuse if something that these stages need has changed since the version was made."""
        if "model" in self.cached.version.stages(self.answer_with):
            await self.context.model_check.ensure(self.cached)
        else:
            await self.context.model_check.ensure_embedder(self.cached)

    async def respond(self, rows: Sequence[Fields], features: Sequence[Values] = ()) -> Responses:
        """`features` has each row's feature fields, if the version has any."""
        version = self.cached.version
        blank = StudentAnswers.blank(len(rows), len(version.labels))
        found = Responses(blank.guesses, blank.familiar, blank.answered, np.zeros(len(rows), bool))
        for stage in version.stages(self.answer_with):
            if stage == "student":
                await self._ask_student(rows, found)
            elif not found.by_student.all():
                await self._ask_model(rows, features, found)
        return found

    async def read(self, rows: Sequence[Fields]) -> ReadResult:
        """The model's readings of the rows."""
        try:
            return await self.reader.read(self.cached.version.serving_plan, rows, self.progress)
        except BackendError as error:
            if error.code == "backend_rejected":  # perhaps because the model is gone
                await self.context.model_check.ensure(self.cached, now=True)
            raise

    async def _ask_model(
        self, rows: Sequence[Fields], features: Sequence[Values], found: Responses
    ) -> None:
        rest = found.by_model
        read = found.read = await self.read([rows[index] for index in rest])
        novelty = await self.context.nearby.novelty(self.cached)

        def classify() -> None:
            version = self.cached.version  # with feature fields, it has no student
            readings = version.coding.added_to(read.rows, features)
            guesses, familiar = answers_of(version.classifier, novelty, readings)
            found.guesses.put(rest, guesses)
            found.familiar[rest] = familiar
            found.truncated[rest] = read.truncated

        await run_in_thread_if_large(classify, len(rest))

    async def _ask_student(self, rows: Sequence[Fields], found: Responses) -> None:
        plan, ready = self.cached.version.plan, await self.context.students.of(self.cached)
        alone = self.answer_with == "student"
        answers = StudentAnswers(found.guesses, found.familiar, found.by_student)

        def read() -> tuple[list[str], list[str], Features]:
            texts, found.truncated = plan.texts_of(rows)
            plain = list(map(plain_text, texts))
            return texts, plain, Features(Ngrams.of(plain), np.empty((len(rows), 0)))

        texts, plain, features = await run_in_thread_if_large(read, len(rows))
        for stage in ready.cascade.stages_to_try(alone=alone):
            waiting = answers.waiting
            if not len(waiting):
                break
            own = features if len(waiting) == len(rows) else features[waiting]
            if stage.gate.reads == "embedding":
                embedding = await self.reader.embed(plan, [texts[index] for index in waiting])
                own = Features(own.ngrams, embedding)
            work = partial(ready.cascade.try_stage, stage, answers, own, alone=alone)
            await run_in_thread_if_large(work, len(own))
        if not alone:  # where a person has spoken, the student may only agree
            for index, text in enumerate(plain):
                given = ready.examples.get(hash(text))
                if given is not None and (given != found.guesses.chosen[index]).any():
                    found.by_student[index] = False
