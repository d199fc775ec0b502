"""The embedded backend over HTTP, against plain transformers and the processor's own limit."""

import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import torch
import typer
from transformers import AutoModelForCausalLM, AutoTokenizer

from benchmarks.harness import GPT2, DataSet, Rows, print_table, seconds
from benchmarks.processes import gateway, wait_until
from service.client import Client

ROWS, PLAIN_ROWS, CLIENTS = 160, 32, 32


@torch.inference_mode()
def plain_transformers(prompts: list[str], labels: list[str]) -> tuple[float, np.ndarray, float]:
    """Rows a second, the labels' normalised log-probabilities, and the arithmetic for a token."""
    model: Any = AutoModelForCausalLM.from_pretrained(GPT2, dtype=torch.float32)
    tokenizer: Any = AutoTokenizer.from_pretrained(GPT2)
    tokenizer.pad_token = tokenizer.eos_token
    columns = [tokenizer(" " + label).input_ids[0] for label in labels]
    scores = []

    def run() -> None:
        for start in range(0, len(prompts), 8):
            batch = tokenizer(prompts[start : start + 8], padding=True, return_tensors="pt")
            last = batch.attention_mask.sum(dim=1) - 1
            scores.append(model(**batch).logits[torch.arange(len(last)), last][:, columns])

    model(torch.zeros(1, 64, dtype=torch.long))
    rate = len(prompts) / seconds(run)
    weights = sum(p.numel() for p in model.transformer.h.parameters() if p.ndim == 2)
    return rate, torch.cat(scores).log_softmax(dim=1).numpy(), 2.0 * weights


def matrix_product_rate() -> float:
    """The best of torch's two libraries, in operations a second."""
    left, right = torch.randn(1024, 768), torch.randn(3072, 768)
    packed = right.to_mkldnn(), left.to_mkldnn()
    products: list[Callable[[], object]] = [
        lambda: left @ right.T,
        lambda: torch.nn.functional.linear(packed[1], packed[0]),
    ]
    return 2 * 1024 * 768 * 3072 / min(seconds(product) for product in products * 15)


def throughput(client: Client, reviews: DataSet) -> list[list[Any]]:
    sets = reviews.task["demonstration_sets"]
    options = reviews.paper_prompt() | {"demonstrations": sets[0] + sets[1]}
    prompt = client.calibrate("wide", reviews.pool[:30], method="wide", **options).prompt
    rows: Rows = reviews.test[:ROWS]
    client.predict("wide", ["warm up"])
    rate = ROWS / seconds(lambda: client.predict("wide", rows))
    with ThreadPoolExecutor(CLIENTS) as pool:
        crowd = ROWS / seconds(lambda: list(pool.map(lambda r: client.predict("wide", [r]), rows)))

    prompts = [prompt.replace("{text}", row["text"]) for row in rows]
    labels = sorted(reviews.task["labels"])
    plain, expected, per_token = plain_transformers(prompts[:PLAIN_ROWS], labels)
    answers = client.predict("wide", rows[:PLAIN_ROWS]).predictions
    found = np.log([list(row.raw.probabilities.values()) for row in answers if row.raw])
    tokenizer: Any = AutoTokenizer.from_pretrained(GPT2)
    own = np.mean([len(tokenizer(f" {row['text']}\nSentiment:").input_ids) for row in rows])
    limit = matrix_product_rate() / (own * per_token)

    job = client.request("POST", "/batches", json={"task": "wide", "inputs": reviews.pool}).json()
    wait_until(lambda: client.request("GET", f"/jobs/{job['id']}").json()["status"] == "running")
    waits = []
    for index, row in enumerate(rows[:15]):
        time.sleep(0.07 * index)
        waits.append(seconds(partial(client.predict, "wide", [row])))
    client.request("DELETE", f"/jobs/{job['id']}")
    return [
        ["rows a second", rate],
        ["against plain batched transformers", rate / plain],
        ["share of the processor's limit", rate / limit],
        ["32 clients of one row, against one large request", crowd / rate],
        ["largest log-probability difference", f"{np.abs(found - expected).max():.1e}"],
        [
            "slowest one-row /predict during a batch, in model batches",
            max(waits) * rate * own / 384,
        ],
    ]


def main(data: Path) -> None:
    with TemporaryDirectory() as folder:
        database = f"sqlite:///{folder}/bench.db"
        with gateway(model=GPT2, dtype="float32", database_url=database) as server:
            lines = throughput(Client(server.url), DataSet(data / "paper" / "sst2"))
        with gateway(database_url=database) as server, Client(server.url) as client:
            short = DataSet(data / "paper" / "trec").pool[:100]
            calibrating = seconds(lambda: client.calibrate("short", short))
            client.predict("short", ["warm up"])
            predicting = seconds(lambda: client.predict("short", short))
    lines.append(
        [
            "default model: calibrating 100 short rows, against predicting them",
            calibrating / predicting,
        ]
    )
    print_table(["", "ratio"], lines)


if __name__ == "__main__":
    typer.run(main)
