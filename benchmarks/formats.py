"""What a program that asks through /v1/systemone gains by naming a task as its `model`."""

from pathlib import Path
from typing import Any

import typer

from benchmarks.harness import DataSet, Rows, accuracy_and_ece, print_table, progress
from linc.client import Client
from service.serving.decide import BARE_MODEL
from service.settings import DEFAULT_LOCAL_MODEL
from testbed.processes import gateway_client

# The folder, the labelled rows, and the program's question.
SETS = {
    "TREC": ("paper/trec", 300, "What type of answer does the question ask for?"),
    "Banking77": ("intents/banking77", 385, "What is the customer asking about?"),
}


def measure(client: Client, model: str, question: dict[str, Any], test: Rows) -> list[float]:
    predictions = []
    for row in progress(test):
        body = {"model": model, "state": row["text"], "questions": {"q": question}}
        answer = client.request("POST", "/v1/systemone", json=body).json()["answers"]["q"]
        likeliest = max(answer["probabilities"].values())
        predictions.append({"label": answer["choice"], "confidence": likeliest})
    return list(accuracy_and_ece(predictions, test))


def main(
    data: Path, model: str = DEFAULT_LOCAL_MODEL, rows: int | None = None, only: str | None = None
) -> None:
    """`rows` takes the first so many test rows, and `only` one data set."""
    table = []
    with gateway_client(model=model) as client:
        for name, (folder, size, instructions) in SETS.items():
            if only not in {None, name}:
                continue
            known = DataSet(data / folder)
            test, options = known.test[:rows], dict.fromkeys(known.task["labels"])
            question = {"type": "choice", "instructions": instructions, "criteria": options}
            client.calibrate(name, known.pool[:size], labels=list(options))
            for labelled, asked in ((0, BARE_MODEL), (size, name)):
                table.append([name, len(test), labelled, *measure(client, asked, question, test)])
    print_table(["", "test rows", "labelled rows", "accuracy", "ECE"], table)


if __name__ == "__main__":
    typer.run(main)
