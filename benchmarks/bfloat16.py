"""What bfloat16 costs in accuracy: GPT-2 with the paper's prompts and 100 labels."""

from pathlib import Path

import numpy as np
import typer

from benchmarks.embedded import embedded
from benchmarks.harness import GPT2, PAPER_SETS, DataSet, print_table, progress


def main(data: Path, name: list[str] | None = None) -> None:
    names, table = name or PAPER_SETS, []
    sets = [DataSet(data / "paper" / each) for each in names]
    for dtype in ("float32", "bfloat16"):
        with embedded(GPT2, dtype=dtype) as service:
            scores = [
                service.trial(rows.pool[:100], rows.test, **rows.paper_prompt(0)).accuracy
                for rows in progress(sets)
            ]
        table.append([dtype, *scores, np.mean(scores)])
    print_table(["", *names, "mean"], table)


if __name__ == "__main__":
    typer.run(main)
