"""What people would use instead, on the same rows: SetFit, and a regression on embeddings."""

import hashlib
import json
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import torch
import typer
from datasets import Dataset
from platformdirs import user_cache_path
from setfit import SetFitModel, Trainer, TrainingArguments
from sklearn.linear_model import LogisticRegression

from benchmarks.harness import (
    EMBEDDER,
    PAPER_SETS,
    DataSet,
    Rows,
    accuracy_and_ece,
    print_table,
    progress,
    texts_of,
)


def fit_head(model: Any, rows: Rows) -> None:
    model.model_head = LogisticRegression(C=30, max_iter=1000)
    model.model_head.fit(model.encode(texts_of(rows)), [row["label"] for row in rows])


def fit_setfit(model: Any, rows: Rows, iterations: int) -> None:
    examples = Dataset.from_dict({"text": texts_of(rows), "label": [row["label"] for row in rows]})
    with TemporaryDirectory() as folder:
        arguments = TrainingArguments(
            folder, num_iterations=iterations, report_to="none", save_strategy="no"
        )
        Trainer(model, arguments, train_dataset=examples).train()


def trained_setfit(rows: Rows, iterations: int = 10) -> Any:
    """Trained in mixed precision, and kept on disk, since that takes many minutes."""
    key = hashlib.sha256(json.dumps([rows, iterations]).encode()).hexdigest()[:16]
    folder = user_cache_path("linc-gateway") / "setfit" / key
    if not folder.exists():
        model = SetFitModel.from_pretrained(EMBEDDER)
        with torch.autocast("cpu", cache_enabled=False):
            fit_setfit(model, rows, iterations)
        model.fit(texts_of(rows), [row["label"] for row in rows], num_epochs=1)  # the head again
        model.save_pretrained(folder)
    return SetFitModel.from_pretrained(str(folder))


def measure(fit: Callable[[Any, Rows], None], rows: DataSet) -> list[float]:
    model = SetFitModel.from_pretrained(EMBEDDER)
    started = time.perf_counter()
    fit(model, rows.pool[:100])
    seconds = time.perf_counter() - started
    head = model.model_head
    predictions = [
        {"label": head.classes_[row.argmax()], "confidence": row.max()}
        for row in head.predict_proba(model.encode(texts_of(rows.test)))
    ]
    return [*accuracy_and_ece(predictions, rows.test), seconds]


def main(data: Path, iterations: int = 10) -> None:
    table = []
    fits: dict[str, Callable[[Any, Rows], None]] = {
        "logistic regression": fit_head,
        "SetFit": partial(fit_setfit, iterations=iterations),
    }
    for title, fit in fits.items():
        results = np.array(
            [measure(fit, DataSet(data / "paper" / n)) for n in progress(PAPER_SETS)]
        )
        table.append([title, *results[:, 0], *results.mean(axis=0)])
    print_table(["", *PAPER_SETS, "mean", "ECE", "seconds to fit"], table)


if __name__ == "__main__":
    typer.run(main)
