"""How many of a pile's categories discovery finds, and what their names are worth to a fit.

Each group is named by the true label of its most typical row. Every fit shows the same eight
demonstrations, so that the model reads each row once.
"""

import csv
import math
import time
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import psutil
import typer
from sklearn.cluster import KMeans

from benchmarks.embedded import Embedded, embedded
from benchmarks.gateway import peak_megabytes
from benchmarks.harness import DataSet, Rows, accuracy_and_ece, print_table
from benchmarks.labeller import Labeller
from linc.client import Client
from linc.inference.arrays import Floats, Integers
from service.settings import DEFAULT_LOCAL_MODEL
from testbed.processes import gateway, instant_server

PILES = {"pools/banking77": 3_000, "intents/clinc150": 1_950}
SHOTS, RANDOM_DRAWS, ENOUGH_FOUND = 8, 3, 0.8

app = typer.Typer()


def _centres(vectors: Floats, group_of_row: Integers) -> list[int]:
    """The row nearest each group's mean. BERTopic's outliers, which it calls -1, are no group."""
    groups = (np.flatnonzero(group_of_row == each) for each in set(group_of_row.tolist()) - {-1})
    return [int(rows[np.argmax(vectors[rows] @ vectors[rows].mean(axis=0))]) for rows in groups]


def _by_bertopic(texts: list[str], vectors: Floats, count: int) -> dict[str, list[int]]:
    from bertopic import BERTopic
    from umap import UMAP

    found = {}
    for smallest in (10, 4):  # its default, and a size at which it makes about as many groups
        seeded = UMAP(n_components=5, min_dist=0.0, metric="cosine", random_state=0)
        model = BERTopic(umap_model=seeded, min_topic_size=smallest, nr_topics=count + 1)
        topics = np.array(model.fit_transform(texts, vectors)[0])
        name = f"BERTopic, topics of {smallest} or more, {np.mean(topics < 0):.0%} left over"
        found[name] = _centres(vectors, topics)
    return found


def _fitted(service: Embedded, rows: DataSet, pile: Rows, answered: list[int]) -> list[float]:
    examples = [pile[index] for index in answered]
    service.calibrate(examples, demonstrations=rows.pool[:SHOTS])
    accuracy, _ = accuracy_and_ece(service.predict(rows.test), rows.test)
    service.delete_task()
    found = len({row["label"] for row in examples}) / len(rows.task["labels"])
    return [len(examples), 100 * found, accuracy]


@app.command()
def found(data: Path, bertopic: bool = False) -> None:
    """With half as many groups again as there are labels. BERTopic is in `.[alternatives]`."""
    with embedded(DEFAULT_LOCAL_MODEL, embeds=True) as service:
        embedder = service.context.embedders.default
        assert embedder
        for folder, size in PILES.items():
            rows = DataSet(data / folder)
            pile, count = rows.pool[:size], int(1.5 * len(rows.task["labels"]))
            texts = [row["text"] for row in pile]
            vectors = service.runner.run(embedder.embed(texts))
            with Labeller(service, pile) as person:
                groups = person.discover(groups=count).groups
            ways = {
                "discovery": [int(group.typical[0].id) for group in groups],
                "k-means": _centres(vectors, KMeans(count, random_state=0).fit_predict(vectors)),
                **(_by_bertopic(texts, vectors, count) if bertopic else {}),
            }
            table: list[list[Any]] = [
                [name, *_fitted(service, rows, pile, answered)] for name, answered in ways.items()
            ]
            random = np.random.default_rng(0)
            draws = (random.choice(size, count, replace=False) for _ in range(RANDOM_DRAWS))
            by_chance = [_fitted(service, rows, pile, draw.tolist()) for draw in draws]
            table.append(["random rows", *np.mean(by_chance, axis=0)])
            print_table([folder, "answers", "% of labels found", "accuracy"], table)


def _answers_to_find(labels: list[str], hidden: set[str]) -> float:
    """How many of these answers it takes to meet enough of the hidden labels."""
    met = set()
    for count, label in enumerate(labels, start=1):
        met |= {label} & hidden
        if len(met) >= ENOUGH_FOUND * len(hidden):
            return count
    return math.inf


@app.command()
def unsure(data: Path, draws: int = 5) -> None:
    """A task knows three quarters of Banking77's intents, from five rows each."""
    rows, table = DataSet(data / "pools" / "banking77"), []
    shown, pile, spare = rows.pool[:SHOTS], rows.pool[SHOTS:3_000], rows.pool[3_000:]
    labels = sorted(set(rows.task["labels"]) - {row["label"] for row in shown})
    with embedded(DEFAULT_LOCAL_MODEL, embeds=True) as service:
        for seed in range(draws):
            random = np.random.default_rng(seed)
            hidden = set(random.choice(labels, len(rows.task["labels"]) // 4, replace=False))
            examples = [
                row
                for label in sorted(set(rows.task["labels"]) - hidden)
                for row in islice((row for row in spare if row["label"] == label), 5)
            ]
            service.calibrate(examples, demonstrations=shown)
            with Labeller(service, pile) as person:
                groups = person.discover(among="unsure").groups
            named = [pile[int(group.typical[0].id)]["label"] for group in groups]
            orders = (random.permutation([row["label"] for row in pile]) for _ in range(100))
            by_chance = np.mean([_answers_to_find(order.tolist(), hidden) for order in orders])
            surfaced = 100 * len(hidden.intersection(named)) / len(hidden)
            table.append([seed, len(groups), surfaced, _answers_to_find(named, hidden), by_chance])
    print_table(["draw", "groups", "% of hidden found", "answers to 80%", "at random"], table)


@app.command()
def large(data: Path, most: int = 1_000_000) -> None:
    """The service's processor time and memory, with the real embedder."""
    texts, table = [row["text"] for row in DataSet(data / "pools" / "banking77").pool], []
    for count in (10_000, most):
        with TemporaryDirectory() as folder, instant_server() as model:
            settings = {"backend": "vllm", "backend_url": model.url}
            settings["database_url"] = f"sqlite:///{folder}/bench.db"
            with (path := Path(folder, "rows.csv")).open("w", encoding="utf-8") as file:
                numbered = ([f"{text} {n}"] for n, text in enumerate(islice(cycle(texts), count)))
                csv.writer(file).writerows([["text"], *numbered])
            with gateway(**settings) as server, Client(server.url) as client:
                client.add_file_to_pool("t", path)
            settings["embedding_model"] = "sentence-transformers/all-MiniLM-L6-v2"
            with gateway(**settings) as server, Client(server.url) as client:
                service, started = psutil.Process(server.process.pid), time.perf_counter()
                before = sum(service.cpu_times()[:2])
                peak, _ = peak_megabytes(service.pid, lambda: client.discover("t"))
                spent = sum(service.cpu_times()[:2]) - before
                table.append([count, peak, spent, time.perf_counter() - started])
    print_table(["rows", "peak MB", "processor s", "s"], table)


if __name__ == "__main__":
    app()
