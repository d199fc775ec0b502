"""Draws the plots of docs/benchmarks.md from the figures in its own tables."""

from collections import defaultdict

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from benchmarks.processes import ROOT
from benchmarks.tables import table_rows

DOCS = ROOT / "docs"
RIVALS = ["This service", "Fine-tuned encoder"]
HEADER = [
    "Set",
    "Examples",
    *RIVALS,
    "This service's ECE",
    "The encoder's ECE",
    "Seconds to fine-tune",
]


def draw_curves(axes: Axes, title: str, rows: list[list[float]]) -> None:
    sizes, *curves = zip(*rows, strict=True)
    for name, accuracies in zip(RIVALS, curves, strict=True):
        axes.plot(sizes, accuracies, marker="o", label=name)
    axes.set(title=title, xlabel="examples", xscale="log")
    axes.set_xticks(sizes, [f"{size:,.0f}" for size in sizes])
    axes.minorticks_off()


def main() -> None:
    sets = defaultdict(list)
    for name, *cells in table_rows((DOCS / "benchmarks.md").read_text(encoding="utf-8"), HEADER):
        sets[name].append([float(cell.replace(",", "")) for cell in cells[: 1 + len(RIVALS)]])
    figure = Figure(figsize=(8, 3), layout="constrained")
    for axes, (name, rows) in zip(figure.subplots(1, len(sets)), sets.items(), strict=True):
        draw_curves(axes, name, rows)
    figure.axes[0].set_ylabel("accuracy, %")
    figure.axes[0].legend(frameon=False)
    figure.savefig(DOCS / "fine-tuned.png", dpi=90)


if __name__ == "__main__":
    main()
