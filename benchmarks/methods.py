"""Every method on GPT-2 with the LinC paper's prompts: seven sets, three demonstration sets."""

from itertools import product
from pathlib import Path

import numpy as np
import typer

from benchmarks.embedded import embedded
from benchmarks.harness import GPT2, PAPER_SETS, DataSet, print_table, progress

METHODS = ("none", "contextual", "batch", "prototypical", "linc", "wide", "auto")
SIZES = (30, 100, 300)
DEMONSTRATION_SETS = 3


def main(data: Path) -> None:
    sets = [DataSet(data / "paper" / name) for name in PAPER_SETS]
    shape = (len(sets), DEMONSTRATION_SETS, len(SIZES), len(METHODS))
    accuracy, ece, reported = np.zeros((3, *shape))
    with embedded(GPT2) as service:
        for cell in progress(list(product(*map(range, shape)))):
            rows, demonstrations, size, method = sets[cell[0]], cell[1], cell[2], cell[3]
            options = rows.paper_prompt(demonstrations) | {"method": METHODS[method]}
            trial = service.trial(rows.pool[: SIZES[size]], rows.test, **options)
            accuracy[cell], ece[cell] = trial.accuracy, trial.ece
            reported[cell] = trial.reported_accuracy

    at_100 = SIZES.index(100)
    columns = [
        *accuracy.mean(axis=(0, 1)),
        ece[:, :, at_100].mean(axis=(0, 1)),
        accuracy[:, :, at_100].std(axis=1).mean(axis=0),
        (reported - accuracy).mean(axis=(0, 1, 2)),
    ]
    titles = ["method", *(f"N={size}" for size in SIZES), "ECE", "spread", "reported - test"]
    print_table(titles, zip(METHODS, *columns, strict=True))
    by_set = accuracy[:, :, at_100].mean(axis=1)
    print_table(["N=100", *PAPER_SETS], zip(METHODS, *by_set, strict=True))


if __name__ == "__main__":
    typer.run(main)
