"""The fit alone, with all its choosing and folds: against reading, and as rows grow."""

import asyncio
import resource
import time
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import typer

from benchmarks.embedded import embedded, in_process
from benchmarks.harness import DataSet, print_table, seconds
from calibrators.crossfit import fold_classifiers, out_of_fold
from calibrators.method import FitData
from calibrators.methods import METHODS
from calibrators.ngrams import ngram_features
from calibrators.novelty import fit_novelty
from calibrators.readings import Readings
from linc.schemas.calibration import AddExamplesRequest, CalibrateRequest
from service.backends.protocol import Tokens
from service.fitting.new_version import add_examples, calibrate
from service.settings import DEFAULT_LOCAL_MODEL
from testbed.simulated import EVEN, NoiseEmbedder, Problem, World

SAMPLE = 100
TURNS = 3


class OneTokenWorld(World):
    """Its labels are read whole, so `auto` also weighs the methods that need that."""

    async def tokenize(self, model: str, context: str, endings: Sequence[str]) -> list[Tokens]:
        return [tokens[:1] for tokens in await super().tokenize(model, context, endings)]


def synthetic_fit_seconds(count: int, labels: int) -> float:
    """With 512 probes and 384 embedding dimensions, as the defaults read."""
    random, targets = np.random.default_rng(0), np.arange(count) % labels
    values = 0.15 * random.standard_normal((labels, 896))[targets] + random.standard_normal(
        (count, 896)
    )
    ngrams = ngram_features([random.bytes(40).hex() for _ in targets])
    observed = Readings(values[:, :0], values[:, :512], values[:, 512:] / 20, ngrams)
    data = FitData(observed, targets, np.arange(count), np.arange(labels))

    def fit() -> None:
        method = METHODS["auto"].fit
        method(data)
        out_of_fold(fold_classifiers(method, data), data)
        fit_novelty(data)

    return seconds(fit)


def through_the_service() -> list[list[Any]]:
    """On a made-up model that takes no time, with readings of the usual size."""
    world, problem = OneTokenWorld(probes=512), Problem(EVEN, 3.0)
    with in_process(world, NoiseEmbedder()) as service:
        context = service.context

        def processor_seconds(count: int) -> float:
            rows, started = world.draw(problem, count), time.process_time()
            service.calibrate(rows)
            return time.process_time() - started

        async def correct() -> float:
            request = AddExamplesRequest.model_validate({"examples": world.draw(problem, 1)})
            started = time.perf_counter()
            await add_examples(context, "corrected", request)
            return time.perf_counter() - started

        async def slowest_correction_beside_a_fit() -> float:
            body = {"task": "fitted", "examples": world.draw(problem, 200)}
            request = CalibrateRequest.model_validate(body)
            fitting = asyncio.create_task(calibrate(context, "fitted", request))
            waits = []
            while not fitting.done():
                waits.append(await correct())
            await fitting
            return max(waits)

        small = {"task": "corrected", "examples": world.draw(problem, 15)}
        service.runner.run(calibrate(context, "corrected", CalibrateRequest.model_validate(small)))
        alone = np.median([service.runner.run(correct()) for _ in range(TURNS)])
        beside = service.runner.run(slowest_correction_beside_a_fit())
        turns = [(processor_seconds(200), processor_seconds(2000)) for _ in range(TURNS)]
    few, many = np.median(turns, axis=0)
    return [
        ["calibrating 200 rows, processor seconds", few],
        ["200 rows / 2,000 rows", few / many],
        ["the slowest correction beside another task's 200 rows / one alone", beside / alone],
    ]


def against_reading(data: Path) -> list[list[Any]]:
    # Imported after the memory is measured, as it loads torch.
    from service.backends.local.backend import LocalBackend

    lines = []
    with embedded(DEFAULT_LOCAL_MODEL, embeds=True) as service:
        cached = service.context.backend
        uncached = LocalBackend(DEFAULT_LOCAL_MODEL, device="auto", dtype="auto", cached_prefixes=1)
        for name, count in (("paper/trec", 100), ("intents/clinc150", 750)):
            rows = DataSet(data / name).pool[:count]
            service.context.backend = cached
            fitting = min(seconds(partial(service.calibrate, rows)) for _ in range(2))
            service.context.backend = uncached
            service.predict([{"text": "warm up"}])
            reading = seconds(partial(service.predict, rows[:SAMPLE])) * count / SAMPLE
            lines.append([f"{name}, {count} rows: fit / reading", fitting / reading])
    return lines


def main(data: Annotated[Path | None, typer.Argument()] = None) -> None:
    """With `data`, the fit is also timed against the default model's reading."""
    lines: list[list[Any]] = []
    for labels in (10, 150):
        growth = synthetic_fit_seconds(3000, labels) / synthetic_fit_seconds(300, labels)
        lines.append([f"{labels} labels: 3,000 rows / 300 rows", growth])
    lines.append(["peak memory, MB", resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024])
    lines += through_the_service()
    if data:
        lines += against_reading(data)
    print_table(["", ""], lines)


if __name__ == "__main__":
    typer.run(main)
