"""Stance on global warming: how far eight crowd workers agree, and which of GPT-4o's labels hold.

It needs `pip install krippendorff`, to compare alpha with.
"""

from importlib import import_module
from pathlib import Path

import numpy as np
import typer

from benchmarks.embedded import TASK, Embedded, embedded
from benchmarks.harness import DataSet, Rows, accuracy_and_ece, print_table
from linc.schemas.pool import Answer, PoolRequest
from service.pool.labelling import Labeller
from service.pool.sources import listed_inputs
from service.pool.upload import Upload, add_rows
from service.queue.answers import store_answers
from service.settings import DEFAULT_LOCAL_MODEL
from service.tasks.agreement import agreement_of

FIELDS = ["llm_label", "llm_confidence"]
TARGETS = (0.8, 0.85, 0.9)


def agreement(service: Embedded, rows: Rows) -> None:
    """The nth vote on each row stands for one labeller."""
    context, run = service.context, service.runner.run
    inputs = [{"id": index, "text": row["text"]} for index, row in enumerate(rows)]
    run(
        add_rows(
            context,
            Upload(TASK, PoolRequest(), listed_inputs(inputs), context.tasks.deletions(TASK)),
        )
    )
    votes = np.array([row["votes"] for row in rows]).T
    for number, own in enumerate(votes):
        answers = [Answer(id=str(index), label=str(label)) for index, label in enumerate(own)]
        run(store_answers(context, TASK, answers, Labeller(f"worker {number}")))
    found = agreement_of(context, TASK)
    service.delete_task()

    codes = np.unique(votes, return_inverse=True)[1].reshape(votes.shape)
    alpha = import_module("krippendorff").alpha(codes, level_of_measurement="nominal")
    pairs = [votes[i] == votes[j] for i in range(len(votes)) for j in range(i)]
    print_table(
        ["", "rows", "agreement", "alpha"],
        [
            ["linc", found.rows, f"{found.agreement:.6f}", f"{found.alpha:.6f}"],
            ["every pair; krippendorff", len(rows), f"{np.mean(pairs):.6f}", f"{alpha:.6f}"],
        ],
    )


def figures(service: Embedded, rows: Rows) -> list[object]:
    line: list[object] = [*accuracy_and_ece(service.predict(rows), rows)]
    for target in TARGETS:
        pairs = zip(service.predict(rows, target_precision=target), rows, strict=True)
        right = [found["label"] == row["label"] for found, row in pairs if found["accepted"]]
        share = len(right) / len(rows)
        line.append(f"{share:.1%}, {np.mean(right):.1%} right" if right else "none")
    return line


def main(data: Path, model: str = DEFAULT_LOCAL_MODEL, examples: int = 300) -> None:
    stance = DataSet(data / "labellers" / "stance")
    texts = [{"text": row["text"], "label": row["label"]} for row in stance.test]
    own = 100 * np.mean([row["llm_label"] == row["label"] for row in stance.test])
    table: list[list[object]] = [["GPT-4o's label", own, "", "", "", ""]]
    with embedded(model, embeds=True) as service:
        service.calibrate(stance.pool[:examples], labels=stance.task["labels"])
        table.append(["the text alone", *figures(service, stance.test)])
        service.delete_task()
        service.calibrate(
            stance.pool[:examples], labels=stance.task["labels"], feature_fields=FIELDS
        )
        table.append(["with both fields", *figures(service, stance.test)])
        table.append(["the same, on rows without them", *figures(service, texts)])
        service.delete_task()
        print_table(["", "accuracy", "ECE", *(f"accepted at {x:.0%}" for x in TARGETS)], table)
        agreement(service, stance.pool)


if __name__ == "__main__":
    typer.run(main)
