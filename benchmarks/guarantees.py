"""How often the promises are broken, through the whole service, where the truth is known."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np
import typer

from benchmarks.embedded import TASK, Embedded, in_process
from benchmarks.harness import Rows, print_table, progress
from linc.schemas.calibration import Calibration
from service.backends.protocol import Embedder
from service.erasing.erase import erase_example
from service.tasks.manage import activate
from testbed.simulated import EVEN, SKEWED, Problem, World, without_ngrams

POPULATION = 2000
TARGET, COVERAGE, RECALL = 0.9, 0.9, 0.9
# Each is near the target, where a promise is most easily broken.
PROBLEMS = {
    "even, hard": Problem(EVEN, 1.9),
    "even, mislabelled": Problem(EVEN, 3.2, noise=0.15),
    "85/5/5/5, hard": Problem(SKEWED, 1.3),
    "85/5/5/5, mislabelled": Problem(SKEWED, 3.0, noise=0.4),
}
DRIFT_NOISE, DRIFT_ROWS = 0.5, 300
FIGURES = ("reported - true", "coverage", "broken", "accepted")

Figures = dict[str, dict[str, float]]


@contextmanager
def simulated_service(world: World, embedder: Embedder | None = None) -> Iterator[Embedded]:
    with without_ngrams(), in_process(world, embedder) as service:
        yield service


def judge(service: Embedded, made: Calibration, fresh: Rows) -> list[float]:
    answers = service.predict(fresh, target_precision=TARGET, coverage=COVERAGE, top_k=1)
    pairs = list(zip(answers, (row["label"] for row in fresh), strict=True))
    right = np.array([answer["label"] == label for answer, label in pairs])
    accepted = np.array([answer["accepted"] for answer in answers])
    assert made.metrics
    return [
        made.metrics.calibrated.accuracy - right.mean(),
        float(np.mean([label in answer["prediction_set"] for answer, label in pairs])),
        bool(accepted.any() and right[accepted].mean() < TARGET),
        accepted.mean(),
    ]


def simulate(problem: Problem, rows: int, runs: int) -> Figures:
    """By stage of a task's life, means over `runs` tasks, each judged on many fresh rows."""
    world, found = World(rows), defaultdict(list)
    drifted = replace(problem, shares=EVEN, noise=DRIFT_NOISE)
    labels = [f"label{index}" for index in range(len(problem.shares))]
    with simulated_service(world) as service:
        run, context = service.runner.run, service.context
        for _ in range(runs):
            examples, fresh = world.draw(problem, rows), world.draw(problem, POPULATION)
            if len(seen := {row["label"] for row in examples}) < 2:
                continue
            first = service.calibrate(examples)
            found["calibrated"].append(judge(service, first, fresh))

            by_id = {row["id"]: row for row in examples}
            agreed = [
                by_id[each.id] | {"label": each.predicted} for each in first.suspected_mislabels
            ]
            kept = {"labels": sorted(seen)} if _would_lose_labels(examples, agreed) else {}
            found["suspects corrected"].append(
                judge(service, service.add_examples(agreed, **kept), fresh)
            )

            run(activate(context, TASK, first.version))
            for row in agreed:
                run(erase_example(context, TASK, row["id"], None, force=False))
            found["suspects erased"].append(judge(service, service.add_examples([], **kept), fresh))

            service.add_examples([], labels=labels)
            drift = service.evaluate(world.draw(drifted, DRIFT_ROWS)).drift
            if drift and drift.drifted:
                refitted, traffic = service.add_examples([]), world.draw(drifted, POPULATION)
                found["drifted, refitted"].append(judge(service, refitted, traffic))
            context.tasks.delete(TASK)
    return {
        stage: dict(zip(FIGURES, np.mean(figures, axis=0).tolist(), strict=True))
        for stage, figures in found.items()
    }


def _would_lose_labels(examples: Rows, suspects: Rows) -> bool:
    """Whether too few labels would be left for a task, unless they are declared."""
    gone = {row["id"] for row in suspects}
    return len({row["label"] for row in examples if row["id"] not in gone}) < 2


def simulate_recall(prevalence: float, rows: int, runs: int) -> dict[str, float]:
    world, found = World(rows), []
    problem = Problem((1 - prevalence, prevalence), 1.6)
    options: dict[str, Any] = {"positive_label": "label1", "target_recall": RECALL, "top_k": 1}
    with simulated_service(world) as service:
        for _ in range(runs):
            service.calibrate(world.draw(problem, rows))
            answer = service.answer(
                world.draw(replace(problem, shares=(0, 1)), POPULATION), **options
            )
            recall = np.mean([row["flagged"] for row in answer["predictions"]])
            promise = answer["recall_guarantee"]
            found.append([promise.status == "met", recall < RECALL, recall, promise.flagged_share])
            service.context.tasks.delete(TASK)
    names = ("promised", "broken", "recall", "flagged")
    return dict(zip(names, np.mean(found, axis=0).tolist(), strict=True))


def main(runs: int = 200, recall: bool = True, precision: bool = True) -> None:
    """In percent."""
    if precision:
        table = [
            [name, rows, stage, *(f"{100 * value:.1f}" for value in figures.values())]
            for name, rows in progress(list(product(PROBLEMS, (60, 300))))
            for stage, figures in simulate(PROBLEMS[name], rows, runs).items()
        ]
        print_table(["problem", "rows", "stage", *FIGURES], table)
    if recall:
        cases = [(0.02, 1500), (0.02, 3000), (0.1, 300), (0.1, 1000)]
        results = [simulate_recall(*case, runs) for case in progress(cases)]
        table = [
            [f"{share:.0%}", rows, *(f"{100 * value:.1f}" for value in result.values())]
            for (share, rows), result in zip(cases, results, strict=True)
        ]
        print_table(["prevalence", "rows", *results[0]], table)


if __name__ == "__main__":
    typer.run(main)
