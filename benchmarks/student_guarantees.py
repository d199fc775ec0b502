"""How often the promises of a version with a student are broken, where the truth is known."""

from collections import defaultdict
from typing import Any
from unittest.mock import patch

import numpy as np
import typer

from benchmarks.embedded import TASK, Embedded
from benchmarks.guarantees import COVERAGE, POPULATION, RECALL, TARGET, Figures, simulated_service
from benchmarks.harness import Rows, print_table, progress
from testbed.simulated import EVEN, SKEWED, Problem, WordyWorld

UNLABELLED, AGREEMENT = 400, 0.93
# A problem, and how the student is made. Each is near a target, where a promise breaks most easily.
CASES: dict[str, tuple[Problem, dict[str, Any]]] = {
    "even, hard, embedder": (Problem(EVEN, 2.2), {"embeds": True}),
    "even, mislabelled": (Problem(EVEN, 3.2, noise=0.15), {}),
    "85/5/5/5, hard": (Problem(SKEWED, 1.5), {}),
    "70/30, set agreement": (Problem((0.7, 0.3), 1.6), {"agreement": AGREEMENT}),
    # The rows that it is judged on are in its pile, of which the model reads few.
    "even, two steps, own pile": (Problem(EVEN, 2.6), {"embeds": True, "own_pile": True}),
}
FIGURES = (
    "by student",
    "reported - true",
    "coverage",
    "accepted",
    "precision broken",
    "recall promised",
    "recall broken",
    "agreement broken",
)


def judge(service: Embedded, fresh: Rows, way: str, agreement: float) -> list[Any]:
    asked: dict[str, Any] = {"answer_with": way, "top_k": 1}
    answer = service.answer(fresh, target_precision=TARGET, coverage=COVERAGE, **asked)
    hunt = service.answer(fresh, positive_label="label1", target_recall=RECALL, **asked)
    truth, answers = np.array([row["label"] for row in fresh]), answer["predictions"]

    def column(rows: Rows, name: str) -> np.ndarray:
        return np.array([row[name] for row in rows])

    given, accepted = column(answers, "label"), column(answers, "accepted")
    of_model = column(service.predict(fresh, answer_with="model", top_k=1), "label")
    right = given == truth
    return [
        np.mean(column(answers, "answered_by") == "student"),
        answer["calibration"]["accuracy"] - right.mean(),
        np.mean(
            [label in row["prediction_set"] for row, label in zip(answers, truth, strict=True)]
        ),
        accepted.mean(),
        accepted.any() and right[accepted].mean() < TARGET,
        hunt["recall_guarantee"].status == "met",
        column(hunt["predictions"], "flagged")[truth == "label1"].mean() < RECALL,
        way == "auto" and np.mean(given == of_model) < agreement,
    ]


def simulate(case: str, rows: int, runs: int) -> Figures:
    """By `answer_with`, means over `runs` tasks, each judged on many fresh rows."""
    problem, options = CASES[case]
    world, found, agreement = WordyWorld(rows), defaultdict(list), options.get("agreement")
    with simulated_service(world, world.embedder() if options.get("embeds") else None) as service:
        for _ in range(runs):
            drawn = world.draw(problem, rows + UNLABELLED + POPULATION)
            # A row's number is in its text, so later rows would be unlike the student's.
            drawn = [drawn[place] for place in world.random.permutation(len(drawn))]
            service.calibrate(drawn[:rows])
            pile = drawn[rows:] if options.get("own_pile") else drawn[rows : rows + UNLABELLED]
            with patch("service.fitting.pile.STUDENT_ROWS", UNLABELLED):
                service.distill(pile, agreement=agreement or "auto")
            fresh = drawn[rows + UNLABELLED :]
            for way in ("auto", "student"):
                found[way].append(judge(service, fresh, way, agreement or 0))
            service.context.tasks.delete(TASK)
    return {
        way: dict(zip(FIGURES, np.mean(figures, axis=0).tolist(), strict=True))
        for way, figures in found.items()
    }


def main(runs: int = 100, rows: int = 200) -> None:
    """In percent."""
    table = [
        [case, way, *(f"{100 * value:.1f}" for value in figures.values())]
        for case in progress(list(CASES))
        for way, figures in simulate(case, rows, runs).items()
    ]
    print_table(["problem", "answer_with", *FIGURES], table)


if __name__ == "__main__":
    typer.run(main)
