"""The time and memory of teaching from a large pile with many labels. The model is a stand-in."""

import resource
import time

import numpy as np
import typer

from benchmarks.embedded import in_process
from benchmarks.harness import Rows, print_table
from testbed.simulated import NoiseEmbedder, Problem, World

EXAMPLES_A_LABEL, WORDS, WORDS_A_LABEL, WORDS_A_ROW, PROBES = 5, 20_000, 30, 10, 512


def with_words(rows: Rows, random: np.random.Generator) -> Rows:
    """Give each row about 80 characters, half of them from its label's own words."""
    words = [random.bytes(3).hex() for _ in range(WORDS)]
    for row in rows:
        first = WORDS_A_LABEL * int(row["label"].removeprefix("label"))
        own = random.integers(first, first + WORDS_A_LABEL, WORDS_A_ROW // 2)
        others = random.integers(WORDS, size=WORDS_A_ROW // 2)
        row["text"] = " ".join([row["text"], *(words[index] for index in (*own, *others))])
    return rows


def main(rows: int = 50_000, labels: int = 150) -> None:
    """The peak is of the whole process, which also holds the rows and the stand-in's readings."""
    world, count = World(probes=PROBES), EXAMPLES_A_LABEL * labels
    drawn = with_words(world.draw(Problem([1 / labels] * labels, 8.0), count + rows), world.random)
    with in_process(world, NoiseEmbedder()) as service:
        service.calibrate(drawn[:count], method="wide")
        before, started = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss, time.process_time()
        student = service.distill([{"text": row["text"]} for row in drawn[count:]]).student
        took, peak = (
            time.process_time() - started,
            resource.getrusage(resource.RUSAGE_SELF).ru_maxrss,
        )
    assert student
    titles = ["rows", "labels", "processor seconds", "peak before, MB", "peak, MB"]
    print_table(titles, [[student.rows, labels, took, before // 1024, peak // 1024]])


if __name__ == "__main__":
    typer.run(main)
