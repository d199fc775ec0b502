"""Banking messages that have several of 48 labels each."""

from pathlib import Path
from typing import Any

import numpy as np
import typer
from sklearn.metrics import f1_score
from sklearn.preprocessing import MultiLabelBinarizer

from benchmarks.baselines import chance_of_each, feature_sets
from benchmarks.embedded import embedded
from benchmarks.harness import DataSet, print_table
from calibrators.metrics import calibration_error
from service.settings import DEFAULT_LOCAL_MODEL

SIZES, TARGET = (200, 500), 0.8


def main(data: Path) -> None:
    rows = DataSet(data / "multilabel" / "nlupp_banking")
    columns = MultiLabelBinarizer(classes=rows.task["labels"]).fit([])
    truth = columns.transform([row["label"] for row in rows.test])

    def figures(chosen: Any) -> list[float]:
        whole = (chosen == truth).all(axis=1).mean()
        return [100 * f1_score(truth, chosen, average="micro"), 100 * whole]

    table = []
    with embedded(DEFAULT_LOCAL_MODEL, embeds=True) as service:
        for size in SIZES:
            metrics = service.calibrate(pool := rows.pool[:size], multi_label=True).metrics
            assert metrics
            answers = service.predict(rows.test, target_precision=TARGET)
            chosen = columns.transform([answer["labels"] for answer in answers])
            right = (chosen == truth).all(axis=1)
            confidence, accepted = (
                np.array([a[k] for a in answers]) for k in ("confidence", "accepted")
            )
            ours = [
                100 * (metrics.micro_f1 or 0),
                calibration_error(confidence, 1.0 * right),
                100 * accepted.mean(),
                100 * right[accepted].mean() if accepted.any() else "",
            ]
            table.append([size, "defaults", *figures(chosen), *ours])
            given = columns.transform([row["label"] for row in pool]).astype(bool)
            for title, known, new in feature_sets(service, pool, rows.test):
                chances = np.column_stack([chance_of_each(known, has, new) for has in given.T])
                table.append([size, title, *figures(1 * (chances >= 0.5)), *[""] * len(ours)])
    titles = ["micro-F1", "all right", "reported micro-F1", "ECE", "accepted", "precision"]
    print_table(["labels", "", *titles], table)


if __name__ == "__main__":
    typer.run(main)
