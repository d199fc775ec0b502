"""Draws the plots of docs/benchmarks.md from the tables in `benchmarks/results`."""

from collections import defaultdict

from matplotlib.figure import Figure

from benchmarks.harness import Rows
from benchmarks.results import load_table
from testbed.processes import ROOT

DOCS = ROOT / "docs"
SET_TITLES = {"trec": "TREC", "banking77": "Banking77", "agnews": "AGNews", "sst2": "SST-2"}
RIVALS = {"This service": "fine_tuned_service", "Fine-tuned encoder": "fine_tuned_encoder"}
ALTERNATIVES = {"SetFit": "v", "SetFit, freer head": "^", "n-gram classifier": "s"}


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


def draw_students() -> None:
    figure = Figure(figsize=(9, 5.5), layout="constrained")
    sets = rows_by_set("students")
    for axes, (name, rows) in zip(figure.subplots(2, 2).flat, sets.items(), strict=True):
        ways = {row["way"]: (row["rows a second"], row["accuracy"]) for row in rows}
        curve = sorted(point for way, point in ways.items() if way not in ALTERNATIVES)
        axes.plot(*zip(*curve, strict=True), marker=".", label="from the model to a student alone")
        axes.plot(*ways["with a student"], "o", color="C0", label="the defaults")
        for way, marker in ALTERNATIVES.items():
            axes.plot(*ways[way], marker, label=way)
        axes.set(title=name, xscale="log", xlabel="rows a second", ylabel="accuracy, %")
    legend = figure.axes[0].get_legend_handles_labels()
    figure.legend(*legend, loc="outside lower center", ncols=3, frameon=False)
    figure.savefig(DOCS / "students.png", dpi=90)


if __name__ == "__main__":
    draw_fine_tuned()
    draw_students()
