"""Whether a person waits for the queue, and what a large upload costs."""

import csv
import time
from collections.abc import Iterable
from functools import partial
from itertools import cycle
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import psutil
import typer

from benchmarks.gateway import peak_megabytes
from benchmarks.harness import DataSet, print_table, seconds
from linc.client import Client
from service.cli.label import ROWS_AT_ONCE
from testbed.processes import gateway, instant_server

app = typer.Typer()


def _write(path: Path, count: int, texts: Iterable[str]) -> Path:
    with path.open("w", encoding="utf-8", newline="") as file:
        rows = ([n, f"{text} ({n})"] for n, text in zip(range(count), cycle(texts), strict=False))
        writer = csv.writer(file)
        writer.writerow(["id", "text"])
        writer.writerows(rows)
    return path


@app.command()
def person(data: Path, rows: int = 50_000, answers: int = 100, pace: float = 2.0) -> None:
    """With the default model. The pool is AGNews's rows over and over, each with its number."""
    found, suggested = DataSet(data / "pools" / "agnews"), []
    waits: list[float] = []
    with (
        TemporaryDirectory() as folder,
        gateway(database_url=f"sqlite:///{folder}/bench.db") as server,
        Client(server.url) as client,
    ):
        path = _write(Path(folder, "rows.csv"), rows, (row["text"] for row in found.pool))
        upload = seconds(partial(client.add_file_to_pool, "t", path, labels=found.task["labels"]))
        started = time.perf_counter()
        while len(waits) < answers:
            for item in client.queue("t", ROWS_AT_ONCE).items:
                waits.append(time.perf_counter() - started)
                suggested += [bool(item.suggestion)] * (item.purpose == "fit")
                time.sleep(pace)
                started = time.perf_counter()
                label = found.pool[int(item.id) % len(found.pool)]["label"]
                client.answer("t", [{"id": item.id, "label": label}])
    print_table(
        ["upload, s", "first row, s", "median wait, s", "longest wait, s", "% with a suggestion"],
        [[upload, waits[0], np.median(waits[1:]), max(waits[1:]), 100 * np.mean(suggested)]],
    )


@app.command()
def upload(most: int = 1_000_000) -> None:
    """The service's memory and processor time, with a stand-in for the model."""
    table = []
    with TemporaryDirectory() as folder, instant_server() as model:
        settings = {"backend": "vllm", "backend_url": model.url}
        with (
            gateway(database_url=f"sqlite:///{folder}/bench.db", **settings) as server,
            Client(server.url) as client,
        ):
            service = psutil.Process(server.process.pid)
            for count in (most // 10, most):
                path = _write(Path(folder, "rows.csv"), count, ["My parcel is late"])
                task, before = str(count), sum(service.cpu_times()[:2])
                peak, _ = peak_megabytes(service.pid, partial(client.add_file_to_pool, task, path))
                spent = sum(service.cpu_times()[:2]) - before
                queues = [seconds(partial(client.queue, task)) for _ in range(2)]
                table.append(
                    [count, peak, spent, *queues, seconds(partial(client.pool, task, "zz"))]
                )
    print_table(["rows", "peak MB", "processor s", "first queue, s", "next, s", "search, s"], table)


if __name__ == "__main__":
    app()
