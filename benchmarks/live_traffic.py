"""Promises on two chatbots' live traffic, which is unlike the examples that their makers wrote."""

from pathlib import Path
from typing import Any

import numpy as np
import typer

from benchmarks.embedded import TASK, Embedded, embedded
from benchmarks.harness import DataSet, Rows, print_table
from service.settings import DEFAULT_LOCAL_MODEL

BOTS = ("curekart", "sofmattress")
TARGETS = (0.8, 0.85, 0.9, 0.95)
LIVE_LABELS = 200


def as_one_file(service: Embedded, rows: Rows, target: float) -> list[Any]:
    """The status, the percentage accepted, its precision, and the best target."""
    answer = service.answer(rows, target_precision=target, top_k=1)
    pairs = zip(answer["predictions"], rows, strict=True)
    right = [given["label"] == row["label"] for given, row in pairs if given["accepted"]]
    promise, precision = answer["guarantee"], 100 * np.mean(right) if right else ""
    return [promise.status, 100 * len(right) / len(rows), precision, promise.best_target or ""]


def summary(draws: list[list[Any]], target: float) -> list[Any]:
    """How often the promise is met, and falls short; then the means of the other figures."""
    met = [(accepted, precision) for status, accepted, precision, _ in draws if status == "met"]
    best = [draw[-1] for draw in draws if draw[-1]]
    short = sum(precision < 100 * target for _, precision in met)
    means = list(np.mean(met, axis=0)) if met else ["", ""]
    return [len(met), short, *means, len(best), 100 * np.mean(best) if best else ""]


def main(data: Path, draws: int = 10) -> None:
    """In percent. Each draw labels other live rows."""
    written, labelled = [], []
    with embedded(DEFAULT_LOCAL_MODEL, embeds=True) as service:
        for name in BOTS:
            bot = DataSet(data / "traffic" / name)
            found: dict[float, list[list[Any]]] = {target: [] for target in TARGETS}
            for seed in range(draws):
                service.calibrate(bot.pool)
                if seed == 0:
                    written += [[name, x, *as_one_file(service, bot.test, x)[:2]] for x in TARGETS]
                live = [bot.test[i] for i in np.random.default_rng(seed).permutation(len(bot.test))]
                service.add_examples(live[:LIVE_LABELS], representative=True)
                for target in TARGETS:
                    found[target].append(as_one_file(service, live[LIVE_LABELS:], target))
                service.context.tasks.delete(TASK)
            labelled += [[name, target, *summary(found[target], target)] for target in TARGETS]
    print_table(["written examples", "target", "status", "accepted"], written)
    titles = ["target", "met", "short", "accepted", "precision", "names a best target", "which is"]
    print_table([f"and {LIVE_LABELS} live labels", *titles], labelled)


if __name__ == "__main__":
    typer.run(main)
