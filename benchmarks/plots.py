"""Draws the plots of docs/benchmarks.md from the figures in its own tables."""

from collections import defaultdict

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from benchmarks.tables import table_rows
from testbed.processes import ROOT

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
STUDENTS_HEADER = [
    *("Set", "Way", "Accuracy", "ECE", "Reported", "By the student", "Accepted", "Precision"),
    *("Rows a second", "Times the model's"),
]
ALTERNATIVES = {"SetFit": "v", "SetFit, freer head": "^", "n-gram classifier": "s"}


def number(cell: str) -> float:
    return float(cell.replace(",", ""))


def draw_curves(axes: Axes, title: str, rows: list[list[float]]) -> None:
    sizes, *curves = zip(*rows, strict=True)
    for name, accuracies in zip(RIVALS, curves, strict=True):
        axes.plot(sizes, accuracies, marker="o", label=name)
    axes.set(title=title, xlabel="examples", xscale="log")
    axes.set_xticks(sizes, [f"{size:,.0f}" for size in sizes])
    axes.minorticks_off()


def draw_fine_tuned(page: str) -> None:
    sets = defaultdict(list)
    for name, *cells in table_rows(page, HEADER):
        sets[name].append([*map(number, cells[: 1 + len(RIVALS)])])
    figure = Figure(figsize=(8, 3), layout="constrained")
    for axes, (name, rows) in zip(figure.subplots(1, len(sets)), sets.items(), strict=True):
        draw_curves(axes, name, rows)
    figure.axes[0].set_ylabel("accuracy, %")
    figure.axes[0].legend(frameon=False)
    figure.savefig(DOCS / "fine-tuned.png", dpi=90)


def draw_students(page: str) -> None:
    sets: dict[str, dict[str, tuple[float, float]]] = defaultdict(dict)
    for name, way, accuracy, *_, speed, _times in table_rows(page, STUDENTS_HEADER):
        sets[name][way] = number(speed), number(accuracy)
    figure = Figure(figsize=(9, 5.5), layout="constrained")
    for axes, (name, ways) in zip(figure.subplots(2, 2).flat, sets.items(), strict=True):
        curve = sorted(point for way, point in ways.items() if way not in ALTERNATIVES)
        axes.plot(*zip(*curve, strict=True), marker=".", label="from the model to a student alone")
        axes.plot(*ways["with a student"], "o", color="C0", label="the defaults")
        for way, marker in ALTERNATIVES.items():
            axes.plot(*ways[way], marker, label=way)
        axes.set(title=name, xscale="log", xlabel="rows a second", ylabel="accuracy, %")
    legend = figure.axes[0].get_legend_handles_labels()
    figure.legend(*legend, loc="outside lower center", ncols=3, frameon=False)
    figure.savefig(DOCS / "students.png", dpi=90)


def main() -> None:
    page = (DOCS / "benchmarks.md").read_text(encoding="utf-8")
    draw_fine_tuned(page)
    draw_students(page)


if __name__ == "__main__":
    main()
