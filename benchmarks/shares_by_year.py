"""Whether intervals by group hold on real text: 27 topics of headlines, over eleven years."""

from pathlib import Path

import numpy as np
import typer
from scipy.stats import binomtest

from benchmarks.embedded import embedded
from benchmarks.harness import DataSet, Rows, print_table, progress
from benchmarks.labeller import Labeller
from linc.schemas.shares import CountedRows
from service.settings import DEFAULT_LOCAL_MODEL

SHOTS = 8


def _outcomes(counted: CountedRows, rows: Rows, measured: Rows) -> list[list[float]]:
    """For each label: whether its interval held; its width and error; and those of counting."""
    found = []
    for each in counted.shares:
        assert each.interval
        low, high = each.interval
        truth = np.mean([row["label"] == each.label for row in rows])
        seen = sum(row["label"] == each.label for row in measured)
        exact = binomtest(seen, len(measured)).proportion_ci()
        widths = [high - low, exact.high - exact.low]
        errors = [abs(each.share - truth), abs(seen / len(measured) - truth)]
        found.append([float(low - 1e-9 <= truth <= high + 1e-9), *widths, *errors])
    return found


def _of_year(rows: Rows, year: str | None) -> Rows:
    return [row for row in rows if row["date"][:4] == year]


def main(data: Path, draws: int = 30, labels: int = 300) -> None:
    rows = DataSet(data / "dated" / "nytimes")
    settings = {"labels": rows.task["labels"], "demonstrations": rows.pool[:SHOTS]}
    pile = rows.pool[SHOTS:]
    whole, by_year = [], []
    with embedded(DEFAULT_LOCAL_MODEL, embeds=True) as service:
        for seed in progress(range(draws)):
            with Labeller(service, pile, seed=seed, **settings) as person:
                person.label_until(labels, batch=labels, purpose="measure")
                found = person.shares(by="date", period="year")
            measured = [pile[int(name)] for name in person.answered]
            whole += _outcomes(found, pile, measured)
            for group in found.groups or ():
                year = group.value
                by_year += _outcomes(group, _of_year(pile, year), _of_year(measured, year))
    print_table(
        ["", "% held", "width", "exact binomial's", "error", "counting's"],
        [
            ["the whole pool", *(100 * np.mean(whole, axis=0))],
            ["by year", *(100 * np.mean(by_year, axis=0))],
        ],
    )
    held_by_label = np.array(whole)[:, 0].reshape(draws, -1).mean(axis=0)
    print(f"The least often that one label's interval held: {held_by_label.min():.0%}")


if __name__ == "__main__":
    typer.run(main)
