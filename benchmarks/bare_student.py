"""A student's arithmetic from CSV to CSV, with no service and no checks.

It prints its seconds: by the clock, and of the processor.
"""

import asyncio
import csv
import time
from itertools import islice, repeat
from pathlib import Path

import numpy as np
import typer

from benchmarks.embedded import TASK
from linc.inference.features import Features, Ngrams, plain_text
from linc.inference.guesses import entropy
from service.context import Context
from service.settings import Settings
from testbed.simulated import World

ROWS_AT_ONCE = 10_000
HEADER = ["text", "label", "confidence", "entropy", "error", "truncated", "answered_by"]
HEADER += ["unfamiliar"]


def main(database_url: str, source: Path, output: Path) -> None:
    context = Context(Settings(database_url=database_url), World(), None)
    cached = asyncio.run(context.cache.load(TASK, None))
    (stage,) = asyncio.run(context.students.of(cached)).cascade.stages
    labels, started = np.array(cached.version.labels, dtype=object), time.perf_counter()
    processor_at_start = time.process_time()
    with (
        source.open(newline="") as rows,
        output.open("w", encoding="utf-8-sig", newline="") as file,
    ):
        reader, writer = islice(csv.reader(rows), 1, None), csv.writer(file)
        writer.writerow(HEADER)
        while texts := [text for (text,) in islice(reader, ROWS_AT_ONCE)]:
            features = Features(Ngrams.of([*map(plain_text, texts)]), np.empty((len(texts), 0)))
            scores = stage.regression.scores(features)
            guesses = stage.gate.guesses(scores)
            unfamiliar = np.where(stage.gate.is_familiar(scores), "false", "true").tolist()
            chances = guesses.probabilities
            found = labels[chances.argmax(axis=1)], guesses.confidence, entropy(chances)
            constant = map(repeat, (None, "false", "student"))
            writer.writerows(
                zip(texts, *(each.tolist() for each in found), *constant, unfamiliar, strict=False)
            )
    print(time.perf_counter() - started, time.process_time() - processor_at_start)


if __name__ == "__main__":
    typer.run(main)
