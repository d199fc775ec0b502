"""Every method on GPT-2, with the LinC paper's seven sets and prompts."""

from itertools import product
from pathlib import Path

import numpy as np
import typer

from benchmarks.embedded import embedded
from benchmarks.harness import GPT2, PAPER_SETS, DataSet, print_table, progress

METHODS = ("none", "contextual", "batch", "prototypical", "linc", "wide", "auto")


def main(data: Path, examples: int = 100, demonstration_sets: int = 1) -> None:
    """The paper's sets each come with three sets of four demonstrations."""
    sets = [DataSet(data / "paper" / name) for name in PAPER_SETS]
    trials: dict[str, list[tuple[float, float]]] = {method: [] for method in METHODS}
    with embedded(GPT2) as service:
        for rows, shown, method in progress([*product(sets, range(demonstration_sets), METHODS)]):
            options = rows.paper_prompt(shown) | {"method": method}
            trial = service.trial(rows.pool[:examples], rows.test, **options)
            trials[method].append((trial.accuracy, trial.ece))
    table = [[method, *np.mean(found, axis=0)] for method, found in trials.items()]
    print_table(["method", "accuracy", "ECE"], table)


if __name__ == "__main__":
    typer.run(main)
