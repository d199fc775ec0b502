"""Lu et al.'s experiment for GPT-2 0.1B: four demonstrations, the best four of 24 orders."""

import random
from pathlib import Path

import numpy as np
import typer

from benchmarks.embedded import Embedded, embedded
from benchmarks.harness import GPT2, DataSet, Rows, print_table, progress

DEMONSTRATION_SETS = 5
BEST = 4
MEASURES = ("local_entropy", "global_entropy")


def accuracy(service: Embedded, rows: DataSet, orders: list[Rows], parts: int) -> float:
    """The orders take turns at `parts` slices of the test rows, so each row counts equally."""
    options = rows.paper_prompt() | {"method": "none"}
    trials = [
        service.trial([], rows.test[index % parts :: parts], demonstrations=shown, **options)
        for index, shown in enumerate(orders)
    ]
    return float(np.mean([trial.accuracy for trial in trials]))


def main(data: Path, full: bool = False) -> None:
    """With --full every order reads every test row, which takes three times as long."""
    rows = DataSet(data / "ordering" / "sst2")
    # That folder's own pool labels every row negative, so demonstrations come from the other.
    tested = {row["text"] for row in rows.test}
    pool = [
        row | {"label": row["label"].lower()}
        for row in DataSet(data / "paper" / "sst2").pool
        if row["text"] not in tested
    ]
    table = []
    with embedded(GPT2) as service:
        for seed in progress(range(DEMONSTRATION_SETS)):
            draw = random.Random(seed).sample
            shown = [
                row
                for label in rows.task["labels"]
                for row in draw([row for row in pool if row["label"] == label], 2)
            ]
            options = rows.paper_prompt() | {"demonstrations": shown, "probing_set": "generate"}
            rankings = [
                service.calibrate(
                    [], method="none", ordering=measure, seed=seed, **options
                ).orderings
                for measure in MEASURES
            ]
            ranked = [[[shown[i] for i in entry.order] for entry in each] for each in rankings]
            best = [accuracy(service, rows, each[:BEST], 1 if full else 4) for each in ranked]
            table.append([accuracy(service, rows, ranked[0], 1 if full else 12), *best])
    lines = [[seed, *row] for seed, row in enumerate(table)] + [["mean", *np.mean(table, axis=0)]]
    print_table(["set", "all orders", *MEASURES], lines)


if __name__ == "__main__":
    typer.run(main)
