"""Many labels with five rows each, and a 95% precision target: Banking77 and CLINC150.

Then tasks with few labels: how much of their own text, and of CLINC's, counts as unfamiliar.
"""

from pathlib import Path
from typing import Any

import numpy as np
import typer
from sklearn.linear_model import LogisticRegression

from benchmarks.embedded import Embedded, embedded
from benchmarks.harness import DataSet, Rows, accuracy_and_ece, print_table, progress, read_rows
from service.settings import DEFAULT_LOCAL_MODEL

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


def measure(service: Embedded, folder: Path, pool: Rows, test: Rows) -> list[Any]:
    metrics = service.calibrate(pool).metrics
    assert metrics
    predictions = service.predict(test, target_precision=TARGET, coverage=0.9)
    pairs = list(zip(predictions, test, strict=True))
    right = [p["label"] == row["label"] for p, row in pairs if p["accepted"]]
    strays: Any = ""
    if (path := folder / "out_of_scope.jsonl").exists():
        answers = service.predict(read_rows(path), target_precision=TARGET)
        strays = 100 * np.mean([answer["accepted"] for answer in answers])
    return [
        *accuracy_and_ece(predictions, test),
        100 * metrics.calibrated.accuracy,
        100 * len(right) / len(test),
        100 * np.mean(right) if right else "",
        strays,
        100 * np.mean([row["label"] in p["prediction_set"] for p, row in pairs]),
    ]


def unfamiliar_share(service: Embedded, rows: Rows) -> float:
    answers = service.predict(rows, target_precision=TARGET)
    return 100 * float(np.mean([answer["reason"] == "unfamiliar_text" for answer in answers]))


def main(data: Path) -> None:
    table, few_labels = [], []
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
            for name in FEW_LABELS:
                rows = DataSet(data / "paper" / name)
                service.calibrate(rows.pool[:EXAMPLES])
                shares = (unfamiliar_share(service, each) for each in (rows.test, strays))
                few_labels.append([name, title, *shares])
    titles = ["accuracy", "ECE", "reported", "accepted", "precision", "out of scope", "coverage"]
    print_table(["", "", *titles], sorted(table, key=lambda row: row[0]))
    print_table(["", "", "own rows unfamiliar", "CLINC's unfamiliar"], sorted(few_labels))


if __name__ == "__main__":
    typer.run(main)
