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


def main(data: Path, draws: int = 3) -> None:
    """In percent. Each draw labels other live rows."""
    table = []
    with embedded(DEFAULT_LOCAL_MODEL, embeds=True) as service:
        for name in BOTS:
            bot = DataSet(data / "traffic" / name)
            for seed in range(draws):
                service.calibrate(bot.pool)
                if seed == 0:
                    table += [[name, 0, x, *as_one_file(service, bot.test, x)] for x in TARGETS]
                live = [bot.test[i] for i in np.random.default_rng(seed).permutation(len(bot.test))]
                service.add_examples(live[:LIVE_LABELS], representative=True)
                for target in (TARGETS[0], TARGETS[-1]):
                    found = as_one_file(service, live[LIVE_LABELS:], target)
                    table.append([name, LIVE_LABELS, target, *found])
                service.context.tasks.delete(TASK)
    titles = ["live labels", "target", "status", "accepted", "precision", "best target"]
    print_table(["", *titles], table)


if __name__ == "__main__":
    typer.run(main)
