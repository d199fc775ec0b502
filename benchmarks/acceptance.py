"""The share of rows that is accepted at 95% precision, over many draws of the examples."""

from pathlib import Path
from typing import Annotated, Any

import numpy as np
import typer

from benchmarks.embedded import TASK, Embedded, embedded
from benchmarks.harness import DataSet, Rows, print_table, progress
from linc.inference.likeness import Impression, is_unlike
from service.settings import DEFAULT_LOCAL_MODEL

TARGET, SHOTS = 0.95, 8
# How many examples there are, and how many rows of the pool they are drawn from.
SIZES = {"banking77": (385, 1600), "agnews": (200, 900), "trec": (200, 1200)}
FILES = {100: 50, 100_000: 3}  # by their rows, how many for each draw


def judged(service: Embedded, test: Rows, **options: Any) -> tuple[float, bool]:
    """The share that is accepted, and whether those rows fall short of the target."""
    answers = service.predict(test, target_precision=TARGET, top_k=1, **options)
    pairs = zip(answers, test, strict=True)
    right = [answer["label"] == row["label"] for answer, row in pairs if answer["accepted"]]
    return len(right) / len(test), bool(right and np.mean(right) < TARGET)


def false_alarms(service: Embedded, test: Rows, seed: int) -> list[float]:
    """For each size of file, how often rows that are drawn from `test` are called unlike."""
    version = service.runner.run(service.context.cache.load(TASK, None))
    evidence = version.assessment.evidence().standing_estimate
    assert evidence
    sample, answers = Impression(evidence.familiar, evidence.confidence), service.predict(test)
    familiar = np.array([not answer["unfamiliar"] for answer in answers])
    confidence = np.array([answer["confidence"] for answer in answers])
    random, shares = np.random.default_rng(seed), []
    for size, files in FILES.items():
        drawn = random.integers(len(test), size=(files, size))
        seen = [Impression(familiar[rows], confidence[rows]) for rows in drawn]
        alarms = [is_unlike(sample, x) for x in seen]
        shares.append(float(np.mean(alarms)))
    return shares


def main(
    data: Path,
    draws: int = 20,
    students: Annotated[int, typer.Option(help="How many of the draws get a student.")] = 5,
    sets: list[str] = [*SIZES],  # noqa: B006
) -> None:
    """In percent. A student learns from the rows that were not drawn, without their labels."""
    table = []
    with embedded(DEFAULT_LOCAL_MODEL, embeds=True) as service:
        for name in sets:
            rows, (size, drawn_from) = DataSet(data / "pools" / name), SIZES[name]
            shown, others = rows.pool[:SHOTS], rows.pool[SHOTS:drawn_from]
            by_model, with_student, alarms = [], [], []
            for seed in progress(range(draws)):
                order = np.random.default_rng(seed).permutation(len(others))
                shuffled = [others[index] for index in order]
                service.calibrate(shuffled[: size - SHOTS], demonstrations=shown)
                by_model.append(judged(service, rows.test))
                alarms.append(false_alarms(service, rows.test, seed))
                if seed < students:
                    service.distill([{"text": row["text"]} for row in shuffled[size - SHOTS :]])
                    with_student.append(judged(service, rows.test))
                service.context.tasks.delete(TASK)
            shares, broken = np.array(by_model).T
            line = [name, 100 * shares.mean(), 100 * broken.mean(), 100 * (shares == 0).mean()]
            line += list(100 * np.mean(alarms, axis=0))
            if with_student:
                line += [100 * shares[:students].mean(), 100 * np.mean(with_student, axis=0)[0]]
            table.append(line)
    unlike = [f"unlike, of {size:,} rows" for size in FILES]
    titles = ["accepted", "broken", "nothing accepted", *unlike, "first draws", "with a student"]
    print_table(["", *titles], table)


if __name__ == "__main__":
    typer.run(main)
