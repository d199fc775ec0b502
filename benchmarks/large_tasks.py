"""What large tasks cost in disk, memory and waiting, on made-up readings of the usual size."""

import asyncio
import os
import time
from pathlib import Path
from typing import Any

import typer

from benchmarks.embedded import TASK, Embedded, in_process
from benchmarks.gateway import peak_megabytes
from benchmarks.harness import print_table
from linc.schemas.calibration import AddExamplesRequest, CalibrateRequest
from service.fitting.new_version import add_examples, calibrate
from service.store.database import scrub
from testbed.simulated import NoiseEmbedder, Problem, World

PROBES, CORRECTIONS = 512, 30


def _database_bytes(service: Embedded) -> int:
    scrub(service.context.engine)
    return Path(str(service.context.engine.url.database)).stat().st_size


def growth(labels: int) -> list[Any]:
    world = World(probes=PROBES)
    with in_process(world, NoiseEmbedder()) as service:
        rows = world.draw(Problem([1 / labels] * labels, 5), 2000)
        shown = [row["text"] for row in service.calibrate(rows).config.demonstrations]
        before = _database_bytes(service)
        corrected = [row for row in rows if row["text"] not in shown][:CORRECTIONS]
        edits = [row | {"text": row["text"] + ".", "label": "label0"} for row in corrected]
        most = max(service.add_examples([edit]).usage.prompts for edit in edits)
        found = f"{_database_bytes(service) / before:.2f} times the size; at most {most} row read"
    return [f"{CORRECTIONS} one-row corrections to 2,000 rows with {labels} labels", found]


def largest_fit() -> list[list[Any]]:
    world = World(probes=PROBES)
    rows = world.draw(Problem([1 / 500] * 500, 6), 20_000)
    large = CalibrateRequest.model_validate({"task": "large", "examples": rows})
    small, waits = Problem([0.5, 0.5], 3), []
    with in_process(world, NoiseEmbedder()) as service:
        service.calibrate(world.draw(small, 100))

        async def correct_meanwhile() -> None:
            fitting = asyncio.create_task(calibrate(service.context, large.task, large))
            while not fitting.done():
                request = AddExamplesRequest.model_validate({"examples": world.draw(small, 1)})
                started = time.perf_counter()
                await add_examples(service.context, TASK, request)
                waits.append(time.perf_counter() - started)
                await asyncio.wait([fitting], timeout=10)
            await fitting

        peak, took = peak_megabytes(os.getpid(), lambda: service.runner.run(correct_meanwhile()))
    return [
        ["peak memory, calibrating 20,000 rows with 500 labels", f"{peak:.0f} MB"],
        ["the slowest correction to a small task meanwhile", f"{max(waits):.1f} s of {took:.0f} s"],
    ]


def main() -> None:
    print_table(["", ""], largest_fit())
    print_table(["", ""], [growth(labels) for labels in (4, 77)])


if __name__ == "__main__":
    typer.run(main)
