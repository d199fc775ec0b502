"""Many labels with five rows each, and a 95% precision target: Banking77 and CLINC150.

Then tasks with few labels: how much of their own text, and of CLINC's, counts as unfamiliar.
"""

import csv
from pathlib import Path
from typing import Any

import numpy as np
import typer
from sklearn.linear_model import LogisticRegression

from benchmarks.embedded import Embedded, embedded
from benchmarks.harness import DataSet, Rows, accuracy_and_ece, progress, read_rows
from benchmarks.results import save_table
from linc.inference.likeness import FEWEST_ROWS_TO_TELL
from service.settings import DEFAULT_LOCAL_MODEL
from testbed.processes import ROOT

SIZES = {"banking77": 385, "clinc150": 750}
TARGET = 0.95
FEW_LABELS, EXAMPLES, STRAYS = ("sst2", "agnews", "trec"), 100, 200


def embedding_baseline(service: Embedded, pool: Rows, test: Rows) -> tuple[float, float]:
    embedder = service.context.embedders.default
    assert embedder
    known, new = (
        service.runner.run(embedder.embed([r["text"] for r in rows])) for rows in (pool, test)
    )
    model = LogisticRegression(C=30, max_iter=1000).fit(known, [row["label"] for row in pool])
    predictions = [
        {"label": model.classes_[row.argmax()], "confidence": row.max()}
        for row in model.predict_proba(new)
    ]
    return accuracy_and_ece(predictions, test)


def accepted_share(service: Embedded, rows: Rows, target: float) -> float:
    """In percent. The requests are too small to be judged whole, so each row is judged alone."""
    size = FEWEST_ROWS_TO_TELL - 1
    parts = (rows[start : start + size] for start in range(0, len(rows), size))
    answers = [x for part in parts for x in service.predict(part, target_precision=target)]
    return 100 * float(np.mean([answer["accepted"] for answer in answers]))


def example_task(service: Embedded, data: Path) -> list[float]:
    """What the example task accepts at 90%: of its own inbox, and of CLINC's out-of-scope rows."""
    with (ROOT / "examples" / "tickets.csv").open(encoding="utf-8") as file:
        service.calibrate(list(csv.DictReader(file)))
    with (ROOT / "examples" / "inbox.csv").open(encoding="utf-8") as file:
        inbox = list(csv.DictReader(file))
    strays = read_rows(data / "intents" / "clinc150" / "out_of_scope.jsonl")
    return [accepted_share(service, rows, 0.9) for rows in (inbox, strays)]


def measure(service: Embedded, folder: Path, pool: Rows, test: Rows) -> list[Any]:
    metrics = service.calibrate(pool).metrics
    assert metrics
    predictions = service.predict(test, target_precision=TARGET, coverage=0.9)
    pairs = list(zip(predictions, test, strict=True))
    right = [p["label"] == row["label"] for p, row in pairs if p["accepted"]]
    strays: Any = ""
    if (path := folder / "out_of_scope.jsonl").exists():
        strays = accepted_share(service, read_rows(path), TARGET)
    return [
        *accuracy_and_ece(predictions, test),
        100 * metrics.calibrated.accuracy,
        100 * len(right) / len(test),
        100 * np.mean(right) if right else "",
        strays,
        100 * np.mean([row["label"] in p["prediction_set"] for p, row in pairs]),
    ]


def unfamiliar_share(service: Embedded, rows: Rows) -> float:
    return 100 * float(np.mean([answer["unfamiliar"] for answer in service.predict(rows)]))


def main(data: Path) -> None:
    table, few_labels, example = [], [], []
    strays = DataSet(data / "intents" / "clinc150").pool[:STRAYS]
    for embeds in (False, True):
        title = "with the embedder" if embeds else "no embedder"
        with embedded(DEFAULT_LOCAL_MODEL, embeds=embeds) as service:
            for name, size in progress(list(SIZES.items())):
                rows = DataSet(folder := data / "intents" / name)
                pool = rows.pool[:size]
                table.append([name, title, *measure(service, folder, pool, rows.test)])
                if embeds:
                    baseline = embedding_baseline(service, pool, rows.test)
                    table.append([name, "embedding alone", *baseline, *[""] * 5])
            example.append([title, *example_task(service, data)])
            for name in FEW_LABELS:
                rows = DataSet(data / "paper" / name)
                service.calibrate(rows.pool[:EXAMPLES])
                shares = (unfamiliar_share(service, each) for each in (rows.test, strays))
                few_labels.append([name, title, *shares])
    titles = ["accuracy", "ECE", "reported", "accepted", "precision", "out of scope", "coverage"]
    save_table("intents", ["set", "way", *titles], sorted(table, key=lambda row: row[0]))
    save_table(
        "unfamiliar_text",
        ["set", "way", "own rows unfamiliar", "CLINC's unfamiliar"],
        sorted(few_labels),
    )
    save_table("example_task", ["way", "its inbox accepted", "out of scope accepted"], example)


if __name__ == "__main__":
    typer.run(main)
