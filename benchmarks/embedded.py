"""The service's own workflows in this process, on cached readings."""

import asyncio
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from tempfile import TemporaryDirectory
from typing import Any

from benchmarks.cache import CachedBackend
from benchmarks.harness import EMBEDDER, Rows, accuracy_and_ece
from service.backends.local.embedder import LocalEmbedder
from service.schemas.calibration import CalibrateRequest, Calibration
from service.schemas.prediction import PredictOptions
from service.settings import Settings
from service.store.database import migrate
from service.workflows.calibrate import calibrate
from service.workflows.context import Context
from service.workflows.predict import predict
from service.workflows.tasks import get_version


@dataclass(frozen=True)
class Trial:
    accuracy: float
    ece: float
    reported_accuracy: float
    seconds: float  # to calibrate


@dataclass(frozen=True)
class Embedded:
    context: Context
    runner: asyncio.Runner

    def calibrate(self, examples: Rows, **options: Any) -> Calibration:
        request = CalibrateRequest.model_validate(
            {"task": "bench", "examples": examples, **options}
        )
        number = self.runner.run(calibrate(self.context, request))
        return self.runner.run(get_version(self.context, "bench", number))

    def predict(self, rows: Rows, **options: Any) -> Rows:
        answer = self.runner.run(
            predict(self.context, PredictOptions(task="bench", **options), rows)
        )
        return list(answer["predictions"])

    def trial(self, examples: Rows, test: Rows, **options: Any) -> Trial:
        started = time.perf_counter()
        metrics = self.calibrate(examples, **options).metrics
        seconds = time.perf_counter() - started
        reported = 100 * metrics.calibrated.accuracy if metrics else float("nan")
        return Trial(*accuracy_and_ece(self.predict(test), test), reported, seconds)


@contextmanager
def embedded(model: str, *, embeds: bool = False, dtype: str = "auto") -> Iterator[Embedded]:
    with TemporaryDirectory() as folder, asyncio.Runner() as runner:
        context = Context(
            Settings(database_url=f"sqlite:///{folder}/bench.db"),
            CachedBackend(model, dtype),
            LocalEmbedder(EMBEDDER, "auto") if embeds else None,
        )
        migrate(context.engine)
        yield Embedded(context, runner)
        context.close()
