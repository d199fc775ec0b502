"""A fine-tuned encoder against the service, on the same rows, from a hundred labels to thousands.

The hyperparameters are ordinary ones, set once and not tuned.
"""

import math
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
import typer
from transformers import AutoModel, AutoTokenizer, get_linear_schedule_with_warmup

from benchmarks.embedded import embedded
from benchmarks.harness import EMBEDDER, DataSet, Rows, accuracy_and_ece, texts_of
from benchmarks.results import save_table
from service.settings import DEFAULT_LOCAL_MODEL

SIZES = {"trec": (100, 400, 4_000), "banking77": (154, 770, 5_000)}
TEST_ROWS, SHOTS = 500, 8
BATCH, EPOCHS, FEWEST_STEPS = 32, 3, 100
ENCODER_RATE, HEAD_RATE = 1e-4, 3e-3
BATCHES_SORTED_TOGETHER = 4

app = typer.Typer()


class Encoder(torch.nn.Module):
    """The embedder's mean over tokens, then one linear layer."""

    def __init__(self, labels: int) -> None:
        super().__init__()
        self.tokenizer = AutoTokenizer.from_pretrained(EMBEDDER)
        self.body = AutoModel.from_pretrained(EMBEDDER)
        self.head = torch.nn.Linear(self.body.config.hidden_size, labels)

    def forward(self, texts: list[str]) -> Any:
        tokens = self.tokenizer(texts, padding=True, truncation=True, return_tensors="pt")
        mask = tokens["attention_mask"].unsqueeze(-1)
        return self.head((self.body(**tokens).last_hidden_state * mask).sum(1) / mask.sum(1))


def batches(texts: list[str]) -> Iterator[list[int]]:
    """Endless, shuffled, and with rows of like length together, which saves padding."""
    random = np.random.default_rng(0)
    while True:
        order = random.permutation(len(texts)).tolist()
        for start in range(0, len(order), span := BATCH * BATCHES_SORTED_TOGETHER):
            rows = sorted(order[start : start + span], key=lambda row: len(texts[row]))
            for first in random.permutation(range(0, len(rows), BATCH)):
                yield rows[first : first + BATCH]


def fine_tune(rows: Rows, labels: list[str]) -> Encoder:
    torch.manual_seed(0)
    model, texts = Encoder(len(labels)).train(), texts_of(rows)
    truth = torch.tensor([labels.index(row["label"]) for row in rows])
    steps = max(FEWEST_STEPS, EPOCHS * math.ceil(len(rows) / BATCH))
    groups = [
        {"params": model.body.parameters(), "lr": ENCODER_RATE},
        {"params": model.head.parameters(), "lr": HEAD_RATE},
    ]
    optimizer = torch.optim.AdamW(groups, fused=True)
    schedule = get_linear_schedule_with_warmup(optimizer, steps // 10, steps)
    for _, batch in zip(range(steps), batches(texts), strict=False):
        scores = model([texts[row] for row in batch])
        torch.autograd.backward(torch.nn.functional.cross_entropy(scores, truth[batch]))
        optimizer.step()
        schedule.step()
        optimizer.zero_grad()
    return model.eval()


@torch.inference_mode()
def predictions(model: Encoder, rows: Rows, labels: list[str]) -> Rows:
    texts = texts_of(rows)
    scores = torch.cat([model(texts[at : at + BATCH]) for at in range(0, len(texts), BATCH)])
    return [
        {"label": labels[int(row.argmax())], "confidence": float(row.max())}
        for row in scores.softmax(dim=1)
    ]


@app.command()
def encoder(data: Path) -> None:
    """all-MiniLM-L6-v2 with a classification head, all of it trained."""
    table = []
    for name, sizes in SIZES.items():
        found = DataSet(data / "pools" / name)
        labels, test = sorted({row["label"] for row in found.pool}), found.test[:TEST_ROWS]
        for size in sizes:
            started = time.process_time()
            model = fine_tune(found.pool[:size], labels)
            seconds = time.process_time() - started
            figures = accuracy_and_ece(predictions(model, test, labels), test)
            table.append([name, size, *figures, seconds])
    save_table(
        "fine_tuned_encoder",
        ["set", "labels", "accuracy", "ECE", "processor seconds to fit"],
        table,
    )


@app.command()
def service(data: Path) -> None:
    """The default model and embedder. The first rows are the demonstrations at every size."""
    table = []
    with embedded(DEFAULT_LOCAL_MODEL, embeds=True) as running:
        for name, sizes in SIZES.items():
            found = DataSet(data / "pools" / name)
            prompt = {"labels": found.task["labels"], "demonstrations": found.pool[:SHOTS]}
            for size in sizes:
                trial = running.trial(found.pool[SHOTS:size], found.test[:TEST_ROWS], **prompt)
                table.append([name, size, trial.accuracy, trial.ece])
    save_table("fine_tuned_service", ["set", "labels", "accuracy", "ECE"], table)


if __name__ == "__main__":
    app()
