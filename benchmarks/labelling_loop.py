"""Figures, promises and shares after the whole labelling loop, where the truth is known."""

from collections import Counter
from itertools import product

import numpy as np
import typer

from benchmarks.guarantees import FIGURES, POPULATION, PROBLEMS, TARGET, judge, simulated_service
from benchmarks.harness import print_table, progress
from benchmarks.labeller import Labeller
from calibrators.metrics import accuracy_interval
from testbed.simulated import Problem, WordyWorld, World

POOL_ROWS, BATCH = 1_500, 45
LABELS = [f"label{index}" for index in range(4)]
SETTINGS = {"labels": LABELS, "method": "wide"}
# The classifier comes out about 94% right.
COUNTED = Problem((0.45, 0.3, 0.22, 0.03), 2.85)
MOST_FITS, ROWS_BETWEEN_FITS = 5, 40

app = typer.Typer()


def simulate_promises(problem: Problem, labels: int, runs: int) -> dict[str, list[float]]:
    """The queue serves `labels` rows. Then someone measures and fits until the promise is met."""
    world, once, stubborn = World(labels), [], []
    with simulated_service(world) as service:
        for seed in range(runs):
            fresh = world.draw(problem, POPULATION)
            with Labeller(service, world.draw(problem, POOL_ROWS), seed=seed, **SETTINGS) as person:
                person.label_until(labels, BATCH)
                once.append(judge(service, made := person.fit(), fresh))
                for _ in range(MOST_FITS - 1):
                    if service.answer([], target_precision=TARGET)["guarantee"].status == "met":
                        break
                    person.label_until(
                        len(person.given) + ROWS_BETWEEN_FITS, BATCH, purpose="measure"
                    )
                    made = person.fit()
                stubborn.append(judge(service, made, fresh) if made.parent else once[-1])
    errors = [np.std(each, axis=0)[0] / np.sqrt(runs) for each in (once, stubborn)]
    return {
        "one fit": [*np.mean(once, axis=0), errors[0]],
        "fitted until met": [*np.mean(stubborn, axis=0), errors[1]],
    }


def simulate_shares(
    measured: int, runs: int, pool_rows: int, student: bool = False
) -> list[list[float]]:
    """By label: how often the interval holds the truth, and its width over that of counting."""
    world, found = (WordyWorld if student else World)(measured), []
    with simulated_service(world) as service:
        for seed in range(runs):
            rows = world.draw(COUNTED, pool_rows)
            truth = Counter(row["label"] for row in rows)
            with Labeller(service, rows, seed=seed, **SETTINGS) as person:
                person.label_until(measured // 2, measured, purpose="measure")
                person.label_until(len(person.given) + 2 * BATCH, BATCH, purpose="fit")
                sample = person.given[: measured // 2]
                person.label_until(measured + 2 * BATCH, measured, purpose="measure")
                sample += person.given[measured // 2 + 2 * BATCH :]
                if student:
                    person.fit()
                    service.distill(None)
                for each in person.shares().shares:
                    assert each.interval
                    low, high = each.interval
                    counted = accuracy_interval(sample.count(each.label) / measured, measured)
                    held = low <= truth[each.label] / pool_rows <= high
                    found.append([held, high - low, counted[1] - counted[0]])
    means = np.reshape(found, (runs, len(LABELS), 3)).mean(axis=0)
    return [[held, width / counted] for held, width, counted in means]


@app.command()
def promises(runs: int = 100, labels: int = 200, problems: list[str] = [*PROBLEMS]) -> None:  # noqa: B006
    """In percent."""
    table = [
        [name, stage, *(f"{100 * value:.1f}" for value in figures)]
        for name in progress(problems)
        for stage, figures in simulate_promises(PROBLEMS[name], labels, runs).items()
    ]
    print_table(["problem", "stage", *FIGURES, "standard error of the first"], table)


@app.command()
def shares(runs: int = 200, pool_rows: int = 5_000, student: bool = False) -> None:
    """In percent."""
    sizes = [100] if student else [100, 300]
    found = {count: simulate_shares(count, runs, pool_rows, student) for count in progress(sizes)}
    table = [
        [count, f"{COUNTED.shares[label]:.0%}", *(100 * value for value in found[count][label])]
        for count, label in product(found, range(len(LABELS)))
    ]
    print_table(["random labels", "true share", "held", "width, of counting's"], table)


if __name__ == "__main__":
    app()
