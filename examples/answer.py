"""Stands in for a person at `linc label`: it answers the queue from `inbox-answers.csv`."""

import csv
from pathlib import Path

import typer

from linc import Client

ANSWERS = Path(__file__).with_name("inbox-answers.csv")
ROWS_AT_ONCE = 20


def main(task: str, count: int, purpose: str = "auto") -> None:
    """Answer the next COUNT rows of TASK, whose pool must be inbox.csv."""
    with ANSWERS.open(encoding="utf-8", newline="") as file:
        label_of = {row["id"]: row["label"] for row in csv.DictReader(file)}
    answered = 0
    with Client() as client:
        while answered < count:
            wanted = min(ROWS_AT_ONCE, count - answered)
            items = client.queue(task, wanted, purpose=purpose, wait=True).items
            if not items:
                break
            if strangers := [item.id for item in items if item.id not in label_of]:
                raise typer.BadParameter(f"its row {strangers[0]} is not from inbox.csv")
            client.answer(task, [{"id": item.id, "label": label_of[item.id]} for item in items])
            answered += len(items)
            print(f"Answered {answered} of {count} rows.", flush=True)


if __name__ == "__main__":
    typer.run(main)
