"""The service's own code in this process, with no HTTP in between."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from tempfile import TemporaryDirectory
from typing import Any

from benchmarks.harness import EMBEDDER, Rows, accuracy_and_ece
from linc.schemas.calibration import (
    AddExamplesRequest,
    CalibrateRequest,
    Calibration,
    DistillRequest,
)
from linc.schemas.prediction import EvaluateRequest, Evaluation, PredictOptions
from service.backends.factory import create_backend, create_embedder
from service.backends.protocol import Backend, Embedder
from service.context import Context
from service.evaluation.evaluate import evaluate
from service.fitting.distill import distill
from service.fitting.new_version import add_examples, calibrate
from service.serving.predict import predict
from service.settings import NO_EMBEDDER, Settings
from service.store.database import migrate
from service.tasks.manage import get_version

TASK = "bench"


@dataclass(frozen=True)
class Trial:
    accuracy: float
    ece: float
    reported_accuracy: float


@dataclass(frozen=True)
class Embedded:
    context: Context
    runner: asyncio.Runner

    def calibrate(self, examples: Rows, **options: Any) -> Calibration:
        """The new version always serves, so that it is the one which is measured."""
        body = {"task": TASK, "examples": examples, "activate": True, **options}
        request = CalibrateRequest.model_validate(body)
        return self.version(self.runner.run(calibrate(self.context, TASK, request)))

    def add_examples(self, examples: Rows, **options: Any) -> Calibration:
        request = AddExamplesRequest.model_validate({"examples": examples, **options})
        return self.version(self.runner.run(add_examples(self.context, TASK, request)))

    def distill(self, inputs: Rows | None, **options: Any) -> Calibration:
        request = DistillRequest.model_validate({"inputs": inputs, **options})
        return self.version(self.runner.run(distill(self.context, TASK, request)))

    def version(self, number: int) -> Calibration:
        return self.runner.run(get_version(self.context, TASK, number))

    def evaluate(self, examples: Rows, **options: Any) -> Evaluation:
        request = EvaluateRequest.model_validate({"examples": examples, **options})
        return self.runner.run(evaluate(self.context, TASK, request))

    def answer(self, rows: Rows, **options: Any) -> dict[str, Any]:
        return self.runner.run(predict(self.context, PredictOptions(task=TASK, **options), rows))

    def predict(self, rows: Rows, **options: Any) -> Rows:
        return list(self.answer(rows, **options)["predictions"])

    def delete_task(self) -> None:
        """Delete the task, and wait for its queue to stop learning."""

        async def finish() -> None:
            for learning in list(self.context.learning.values()):
                await learning

        self.context.tasks.delete(TASK)
        self.runner.run(finish())
        self.context.cache.forget(TASK)

    def trial(self, examples: Rows, test: Rows, **options: Any) -> Trial:
        metrics = self.calibrate(examples, **options).metrics
        reported = 100 * metrics.calibrated.accuracy if metrics else float("nan")
        return Trial(*accuracy_and_ece(self.predict(test), test), reported)


@contextmanager
def in_process(backend: Backend, embedder: Embedder | None = None) -> Iterator[Embedded]:
    with TemporaryDirectory() as folder, asyncio.Runner() as runner:
        context = Context(Settings(database_url=f"sqlite:///{folder}/bench.db"), backend, embedder)
        migrate(context.engine)
        try:
            yield Embedded(context, runner)
        finally:
            context.close()


@contextmanager
def embedded(
    model: str,
    *,
    embeds: bool = False,
    embedder: str = EMBEDDER,
    dtype: str = "auto",
    cached: bool = True,
) -> Iterator[Embedded]:
    """With an embedded model. Its readings are `cached` on disk, unless time is being measured."""
    from benchmarks.cache import CachedBackend, CachedEmbedder  # they load torch

    settings = Settings.model_validate(
        {"model": model, "dtype": dtype, "embedding_model": embedder if embeds else NO_EMBEDDER}
    )
    # What is cached must not depend on the processor, or on a text's neighbours in a batch.
    embeddings = create_embedder(settings.model_copy(update={"dtype": "float32"} if cached else {}))
    if cached and embeddings:
        embeddings = CachedEmbedder(embeddings)
    backend = CachedBackend(model, dtype) if cached else create_backend(settings)
    with in_process(backend, embeddings) as service:
        yield service
