"""The fit alone, with all its choosing and folds: against reading, and as rows grow."""

import resource
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import typer

from benchmarks.harness import DataSet, print_table, seconds
from calibrators.crossfit import fold_classifiers, out_of_fold
from calibrators.method import FitData
from calibrators.methods import METHODS
from calibrators.ngrams import ngram_features
from calibrators.novelty import fit_novelty
from calibrators.readings import Readings
from service.settings import DEFAULT_LOCAL_MODEL

SAMPLE = 100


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


def against_reading(data: Path) -> list[list[Any]]:
    from benchmarks.embedded import embedded  # after the memory is measured, as it loads torch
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


def main(data: Path) -> None:
    lines: list[list[Any]] = []
    for labels in (10, 150):
        growth = synthetic_fit_seconds(3000, labels) / synthetic_fit_seconds(300, labels)
        lines.append([f"{labels} labels: 3,000 rows / 300 rows", growth])
    lines.append(["peak memory, MB", resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024])
    print_table(["", ""], [*lines, *against_reading(data)])


if __name__ == "__main__":
    typer.run(main)
