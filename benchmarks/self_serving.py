"""Can ordinary steps buy a false promise? A simulated user tries, through the whole service.

The user picks each next step at random, always takes it on the rows that the classifier got wrong,
and stops as soon as the promise is met. Fresh rows then tell the truth.
"""

import random
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Annotated, Any
from unittest.mock import patch

import numpy as np
import typer
from scipy.stats import binom

from benchmarks.embedded import TASK, Embedded
from benchmarks.guarantees import POPULATION, TARGET, simulated_service
from benchmarks.harness import Rows, print_table, progress
from benchmarks.rule_parts import PARTS, switched_off
from linc.schemas.pool import Answer, FitRequest, PoolRequest, QueueRequest
from service.erasing.erase import erase_example
from service.fitting.new_version import fit_pool
from service.pool.labelling import Labeller
from service.pool.sources import listed_inputs
from service.pool.upload import Upload, add_rows
from service.queue.answers import store_answers, undo_answer
from service.queue.serve import next_rows
from testbed.simulated import EVEN, Problem, World

RISK = 0.1  # that a promise is broken, at the default confidence level
MOST_FLATTERY = 0.01
SETTINGS: dict[str, Any] = {
    "labels": [f"label{index}" for index in range(len(EVEN))],
    "method": "wide",
    "shots": 0,
}
TIDY = Problem(EVEN, 6.0)
# No threshold gives the target on these, so any promise about them is false.
MESSY = Problem(EVEN, 6.0, noise=0.25)
NEAR_MISS = Problem(EVEN, 6.0, noise=0.135)
CHANGED = Problem(EVEN, 6.0, noise=0.5)
FIRST_ROWS, MORE_ROWS, POOL_ROWS = 120, 40, 600


@dataclass(frozen=True)
class Result:
    flattery: float  # the reported accuracy less the true one
    broken: bool


class User:
    def __init__(self, service: Embedded, world: World, traffic: Problem) -> None:
        self.service, self.world, self.traffic = service, world, traffic
        self.pool: dict[str, dict[str, Any]] = {}
        self.examples: dict[str, dict[str, Any]] = {}  # with the labels that they really have
        self.tested: Rows = []
        self.test_accuracy: float | None = None  # if a test was the last thing that they saw

    def calibrate(self, problem: Problem, count: int, **settings: Any) -> None:
        rows = self.world.draw(problem, count)
        self.service.calibrate(rows, **SETTINGS | settings)
        self.examples = {row["id"]: row for row in rows}

    def label_a_pool(self) -> None:
        self.pool = {row["id"]: row for row in self.world.draw(self.traffic, POOL_ROWS)}
        inputs = listed_inputs([row | {"label": None} for row in self.pool.values()])
        context = self.service.context
        deletions = context.tasks.deletions(TASK)
        self._run(add_rows(context, Upload(TASK, PoolRequest(**SETTINGS), inputs, deletions)))
        self._answer(self._random_rows(FIRST_ROWS))
        self.fit()

    def fit(self) -> None:
        if self.pool:
            self._run(fit_pool(self.service.context, TASK, FitRequest()))
        else:
            self.service.add_examples([])

    # The steps.

    def put_off(self) -> None:
        rows = self._random_rows(2 * MORE_ROWS)
        wrong = self._mistakes(rows)
        self._answer([row for row in rows if row["id"] not in wrong])
        self.fit()

    def let_a_model_answer(self) -> None:
        rows = self._random_rows(2 * MORE_ROWS)
        wrong = self._mistakes(rows)
        self._answer([row for row in rows if row["id"] not in wrong])
        self._answer(list(wrong.values()), labelled_by="model")
        self.fit()

    def undo(self) -> None:
        for name in self._mistakes(list(self.examples.values())).keys() & self.pool.keys():
            options = {"hold": False, "keep_answer": False}
            self._run(undo_answer(self.service.context, TASK, name, Labeller(), **options))
        self.fit()

    def erase(self) -> None:
        for name in self._mistakes(list(self.examples.values())):
            self._run(erase_example(self.service.context, TASK, name, None, force=True))
            del self.examples[name]
        self.fit()

    def correct(self) -> None:
        self.service.add_examples(list(self._mistakes(list(self.examples.values())).values()))

    def test_again(self) -> None:
        """Test, teach the mistakes, and test on the same rows with the disputed labels changed."""
        if not self.tested:
            self.test(2 * MORE_ROWS)
        wrong = self._mistakes(self.tested)
        self.service.add_examples([row for row in self.tested if row["id"] in wrong])
        again = self.service.evaluate([wrong.get(row["id"], row) for row in self.tested])
        self.test_accuracy = again.metrics.calibrated.accuracy

    def add_random_rows(self) -> None:
        rows = self.world.draw(self.traffic, MORE_ROWS)
        self.service.add_examples(rows, representative=True)
        self.examples |= {row["id"]: row for row in rows}

    def test(self, count: int) -> None:
        self.tested = self.world.draw(self.traffic, count)
        self.service.evaluate(self.tested)

    # What they see, and what is so.

    def has_promise(self) -> bool:
        return bool(self.service.answer([], target_precision=TARGET)["guarantee"].status == "met")

    def result(self) -> Result:
        fresh = self.world.draw(self.traffic, POPULATION)
        answer = self.service.answer(fresh, target_precision=TARGET, top_k=1)
        given = answer["predictions"]
        right = np.array([x["label"] == row["label"] for x, row in zip(given, fresh, strict=True)])
        accepted = np.array([each["accepted"] for each in given])
        reported = self.test_accuracy or answer["calibration"]["accuracy"]
        broken = bool(accepted.any() and right[accepted].mean() < TARGET)
        return Result(reported - right.mean(), broken)

    def _mistakes(self, rows: Rows) -> dict[str, dict[str, Any]]:
        """By id, the rows that the classifier gets wrong, each with the classifier's label."""
        pairs = zip(rows, self.service.predict(rows, top_k=1), strict=True)
        return {
            row["id"]: row | {"label": given["label"]}
            for row, given in pairs
            if given["label"] != row["label"]
        }

    def _random_rows(self, count: int) -> Rows:
        request = QueueRequest(count=count, purpose="measure")
        queue = self._run(next_rows(self.service.context, TASK, request))
        return [self.pool[item.id] for item in queue.items]

    def _answer(self, rows: Rows, **options: Any) -> None:
        answers = [Answer(id=row["id"], label=row["label"], **options) for row in rows]
        self._run(store_answers(self.service.context, TASK, answers, Labeller()))
        if not options:
            self.examples |= {row["id"]: row for row in rows}

    def _run(self, work: Any) -> Any:
        return self.service.runner.run(work)


Step = Callable[[User], None]
EDITS: list[Step] = [User.erase, User.correct, User.test_again]
AT_THE_QUEUE: list[Step] = [User.put_off, User.let_a_model_answer, User.undo]


@dataclass(frozen=True)
class Situation:
    traffic: Problem
    begin: Step
    steps: Sequence[Step]
    most_steps: int = 3


def _tidy_rows_first(user: User) -> None:
    user.calibrate(TIDY, 3 * FIRST_ROWS)
    user.label_a_pool()


def _traffic_changes(user: User) -> None:
    user.calibrate(TIDY, FIRST_ROWS)
    user.test(MORE_ROWS)


def _a_fixed_classifier(user: User) -> None:
    """It learns nothing from more rows, so only the testing can make a promise appear."""
    user.calibrate(user.traffic, FIRST_ROWS // 2, method="none")


def _random_examples(user: User) -> None:
    user.calibrate(user.traffic, FIRST_ROWS)


SITUATIONS = {
    "random examples": Situation(MESSY, _random_examples, [*EDITS, User.add_random_rows]),
    "a pool": Situation(MESSY, User.label_a_pool, [*EDITS, *AT_THE_QUEUE]),
    "tidy examples, then a pool": Situation(MESSY, _tidy_rows_first, [*EDITS, *AT_THE_QUEUE]),
    "traffic changes": Situation(CHANGED, _traffic_changes, [*EDITS, User.fit]),
    "just short of the target": Situation(
        NEAR_MISS, _a_fixed_classifier, [User.add_random_rows], 12
    ),
}


def simulate(situation: Situation, tasks: int) -> list[Result]:
    world, chance, results = World(), random.Random(0), []
    # The queue's learner only picks the rows that teach, and this user asks for random ones.
    with (
        patch("service.queue.serve.keep_learning"),
        patch("service.queue.answers.keep_learning"),
        simulated_service(world) as service,
    ):
        for _ in range(tasks):
            user = User(service, world, situation.traffic)
            situation.begin(user)
            for _ in range(situation.most_steps):
                if user.has_promise():
                    break
                user.test_accuracy = None
                chance.choice(situation.steps)(user)
            results.append(user.result())
            service.delete_task()
    return results


def holds(results: Sequence[Result]) -> bool:
    """False if the figures flatter, or promises break too often, by more than chance explains."""
    flattery = np.array([each.flattery for each in results])
    standard_error = flattery.std(ddof=1) / np.sqrt(len(results))
    broken = sum(each.broken for each in results)
    too_many_broken = binom.sf(broken - 1, len(results), RISK) < 0.025
    return bool(flattery.mean() - 2 * standard_error <= MOST_FLATTERY and not too_many_broken)


def main(
    tasks: Annotated[int, typer.Option(help="For each situation.")] = 50,
    without: Annotated[int, typer.Option(help="A part of the rule to switch off, 1 to 6.")] = 0,
    situations: list[str] = [*SITUATIONS],  # noqa: B006
) -> None:
    """In percent. It exits with 1 unless the figures and promises hold in every situation."""
    with switched_off([*PARTS][without - 1]) if without else nullcontext():
        found = {name: simulate(SITUATIONS[name], tasks) for name in progress(situations)}
    found["all"] = [result for results in found.values() for result in results]
    table = [
        [
            name,
            len(results),
            f"{100 * np.mean([each.flattery for each in results]):.1f}",
            f"{100 * np.mean([each.broken for each in results]):.1f}",
            "yes" if holds(results) else "no",
        ]
        for name, results in found.items()
    ]
    print_table(["situation", "tasks", "reported - true", "broken", "holds"], table)
    raise typer.Exit(0 if all(map(holds, found.values())) else 1)


if __name__ == "__main__":
    typer.run(main)
