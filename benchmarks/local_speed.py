"""The embedded backend over HTTP, against plain transformers and the processor's own limit."""

import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
import typer
from transformers import AutoModelForCausalLM, AutoTokenizer

from benchmarks.harness import GPT2, DataSet, print_table, seconds
from linc.client import Client
from service.backends.local.layers import PrepackedLinear
from service.backends.local.scheduler import TOKENS_PER_BULK_BATCH
from testbed.processes import gateway_client, wait_until

ROUNDS, ROWS, PLAIN_ROWS, CLIENTS = 8, 96, 6, 32
PRODUCTS, PRODUCT_SHAPE = 30, (1024, 768, 3072)


@torch.inference_mode()
def plain_scores(model: Any, tokenizer: Any, prompts: list[str], labels: list[str]) -> Any:
    """The labels' normalised log-probabilities, from one padded batch."""
    columns = [tokenizer(" " + label).input_ids[0] for label in labels]
    batch = tokenizer(prompts, padding=True, return_tensors="pt")
    last = batch.attention_mask.sum(dim=1) - 1
    return model(**batch).logits[torch.arange(len(last)), last][:, columns].log_softmax(dim=1)


@torch.inference_mode()
def seconds_an_operation(dtype: str) -> float:
    """The better of a plain and a prepacked matrix product, each kept up for a while."""
    rows, depth, columns = PRODUCT_SHAPE
    left, right = (torch.randn(size, depth).to(getattr(torch, dtype)) for size in (rows, columns))
    packed = PrepackedLinear(right, None)
    products: list[Callable[[], object]] = [lambda: left @ right.T, lambda: packed(left)]
    took = min(np.median([seconds(product) for _ in range(PRODUCTS)]) for product in products)
    return float(took) / (2 * rows * depth * columns)


def slowest_wait_during_a_batch(client: Client, reviews: DataSet) -> float:
    job = client.request("POST", "/batches", json={"task": "wide", "inputs": reviews.pool}).json()
    wait_until(lambda: client.request("GET", f"/jobs/{job['id']}").json()["status"] == "running")
    waits = []
    for index in range(10):
        time.sleep(0.07 * index)
        waits.append(seconds(partial(client.predict, "wide", ["dull"])))
    client.request("DELETE", f"/jobs/{job['id']}")
    return max(waits)


def throughput(client: Client, reviews: DataSet, dtype: str) -> list[list[Any]]:
    sets = reviews.task["demonstration_sets"]
    options = reviews.paper_prompt() | {"demonstrations": sets[0] + sets[1]}
    prompt = client.calibrate("wide", reviews.pool[:30], method="wide", **options).prompt
    model: Any = AutoModelForCausalLM.from_pretrained(GPT2, dtype=torch.float32)
    tokenizer: Any = AutoTokenizer.from_pretrained(GPT2)
    tokenizer.pad_token = tokenizer.eos_token
    rows = reviews.test[:ROWS]
    prompts = [prompt.replace("{text}", row["text"]) for row in rows[:PLAIN_ROWS]]
    plain = partial(plain_scores, model, tokenizer, prompts, sorted(reviews.task["labels"]))
    answers = client.predict("wide", rows[:PLAIN_ROWS]).predictions
    found = np.log([list(row.raw.probabilities.values()) for row in answers if row.raw])
    difference = np.abs(found - plain().numpy()).max()

    tokens = np.mean([len(tokenizer(f" {row['text']}\nSentiment:").input_ids) for row in rows])
    weights = sum(p.numel() for p in model.transformer.h.parameters() if p.ndim == 2)
    # Seconds a row. Taking turns keeps a machine's changing speed out of the ratios.
    with ThreadPoolExecutor(CLIENTS) as pool:
        turns = [
            [
                seconds(lambda: client.predict("wide", rows)) / ROWS,
                seconds_an_operation(dtype) * 2 * weights * tokens,
                seconds(lambda: list(pool.map(lambda r: client.predict("wide", [r]), rows))) / ROWS,
                seconds(plain) / PLAIN_ROWS,
            ]
            for _ in range(ROUNDS)
        ]
    ours, limit, crowd, theirs = np.mean(turns, axis=0)
    model_batch = ours * TOKENS_PER_BULK_BATCH["cpu"] / tokens
    wait = slowest_wait_during_a_batch(client, reviews)
    return [
        ["rows a second", 1 / ours],
        ["against plain batched transformers", theirs / ours],
        ["share of the processor's limit", limit / ours],
        ["32 clients of one row, against one large request", f"{ours / crowd:.2f}"],
        ["largest log-probability difference", f"{difference:.1e}"],
        ["slowest one-row /predict during a batch, in model batches", wait / model_batch],
    ]


def main(data: Path, dtype: str = "float32") -> None:
    with gateway_client(model=GPT2, dtype=dtype) as client:
        lines = throughput(client, DataSet(data / "paper" / "sst2"), dtype)
    with gateway_client(dtype=dtype) as client:
        short = DataSet(data / "paper" / "trec").pool[:100]
        calibrating = seconds(lambda: client.calibrate("short", short))
        predicting = seconds(lambda: client.predict("short", short))
    lines.append(["calibrating 100 short rows, against predicting them", calibrating / predicting])
    print_table(["", dtype], lines)


if __name__ == "__main__":
    typer.run(main)
