"""The default model with all defaults, on the LinC paper's seven sets with 100 labels."""

from dataclasses import astuple
from pathlib import Path

import numpy as np
import typer

from benchmarks.embedded import Trial, embedded
from benchmarks.harness import PAPER_SETS, DataSet, print_table, progress
from service.settings import DEFAULT_LOCAL_MODEL


def main(data: Path, model: str = DEFAULT_LOCAL_MODEL) -> None:
    """The time includes reading the rows only in the first line, and only on an empty cache."""
    table = []
    for embeds in (False, True):
        trials: list[Trial] = []
        with embedded(model, embeds=embeds) as service:
            for name in progress(PAPER_SETS):
                rows = DataSet(data / "paper" / name)
                options = {"template": rows.task["template"]} if name == "rte" else {}
                trials.append(service.trial(rows.pool[:100], rows.test, **options))
        means = np.mean([astuple(trial) for trial in trials], axis=0)
        title = "with the embedder" if embeds else "no embedder"
        table.append([title, *(trial.accuracy for trial in trials), *means])
    print_table(["", *PAPER_SETS, "mean", "ECE", "reported", "seconds to fit"], table)


if __name__ == "__main__":
    typer.run(main)
