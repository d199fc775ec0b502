"""Draws the plot of docs/benchmarks.md from the tables in `benchmarks/results`."""

from collections import defaultdict

from matplotlib.figure import Figure

from benchmarks.harness import Rows
from benchmarks.results import load_table
from testbed.processes import ROOT

DOCS = ROOT / "docs"
SET_TITLES = {"trec": "TREC", "banking77": "Banking77"}
RIVALS = {"This service": "fine_tuned_service", "Fine-tuned encoder": "fine_tuned_encoder"}


def rows_by_set(table: str) -> dict[str, Rows]:
    sets = defaultdict(list)
    for row in load_table(table):
        name: str = row["set"]
        sets[SET_TITLES.get(name, name)].append(row)
    return sets


def draw_fine_tuned() -> None:
    figure = Figure(figsize=(8, 3), layout="constrained")
    axes_of_set = figure.subplot_mosaic([[*rows_by_set(RIVALS["This service"])]])
    for rival, table in RIVALS.items():
        for name, rows in rows_by_set(table).items():
            axes, sizes = axes_of_set[name], [row["labels"] for row in rows]
            axes.plot(sizes, [row["accuracy"] for row in rows], marker="o", label=rival)
            axes.set(title=name, xlabel="examples", xscale="log")
            axes.set_xticks(sizes, [f"{size:,}" for size in sizes])
            axes.minorticks_off()
    figure.axes[0].set_ylabel("accuracy, %")
    figure.axes[0].legend(frameon=False)
    figure.savefig(DOCS / "fine-tuned.png", dpi=90)


if __name__ == "__main__":
    draw_fine_tuned()
