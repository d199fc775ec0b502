"""The gateway's own time and memory, against a backend that answers at once."""

import csv
import json
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

import psutil
import typer

from benchmarks.harness import print_table, seconds
from linc.client import Client, LincError
from testbed.processes import LINC, ROOT, Server, environment, gateway, instant_server

MEGABYTE = 1024 * 1024
CLIENTS = 32
REQUESTS = 2000


def peak_megabytes(process_id: int, work: Callable[[], object]) -> tuple[float, float]:
    """The process's peak resident memory while `work` runs, and the seconds that took."""
    process, peak = psutil.Process(process_id), 0
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(seconds, work)
        while not running.done():
            try:
                peak = max(peak, process.memory_info().rss)
            except psutil.NoSuchProcess:
                break
            time.sleep(0.05)
        return peak / MEGABYTE, running.result()


def texts(count: int) -> Iterator[str]:
    return (f"parcel {number} is late" for number in range(count))


def run_batch(client: Client, count: int) -> None:
    lines = (
        json.dumps({"id": i, "text": text}).encode() + b"\n" for i, text in enumerate(texts(count))
    )
    pieces = (b"".join(next(lines) for _ in range(1000)) for _ in range(count // 1000))
    headers = {"Content-Type": "application/x-ndjson"}
    job = client.request("POST", "/batches?task=t", content=pieces, headers=headers).json()
    while not job["expires_at"]:
        time.sleep(0.5)
        job = client.request("GET", f"/jobs/{job['id']}").json()
    ids = (json.loads(line)["id"] for line in client.lines(f"/jobs/{job['id']}/results"))
    if not all(found == expected for found, expected in zip(ids, range(count), strict=True)):
        raise RuntimeError("the results are out of order")


def status_of(client: Client, body: dict[str, Any]) -> int:
    try:
        return client.request("POST", "/predict", json=body).status_code
    except LincError as error:
        if error.status is None:
            raise
        return error.status


def latency(server: Server, backend: Server) -> list[list[Any]]:
    body = {"task": "t", "inputs": ["where is my parcel"]}
    with Server([sys.executable, "-m", "benchmarks.empty_route", backend.url]) as empty:
        times = [
            [seconds(partial(each.http.post, "/predict", json=body)) for each in (server, empty)]
            for _ in range(500)
        ]
    ours, bare = (median(column) for column in zip(*times, strict=True))
    # Unlike `server.http`, a `Client` is safe for threads to share.
    with Client(server.url, timeout=900) as client, ThreadPoolExecutor(CLIENTS) as pool:
        statuses = pool.map(partial(status_of, client), [body] * REQUESTS)
        failed = sum(status != 200 for status in statuses)
    return [
        ["one-row /predict, against an empty route with one httpx call", f"{ours / bare:.2f}"],
        [f"failures in {REQUESTS:,} requests from {CLIENTS} clients", failed],
    ]


def command_line_peak(url: str, folder: Path, count: int) -> float:
    (folder / "in.csv").write_text("text\n" + "\n".join(texts(count)))
    command = [LINC, "predict", "t", str(folder / "in.csv"), "--output", str(folder / "out.csv")]
    process = subprocess.Popen(command, env=environment(url=url), stdout=subprocess.DEVNULL)
    peak, _ = peak_megabytes(process.pid, process.wait)
    if process.returncode:
        raise RuntimeError("linc predict failed")
    return peak


def main(database_url: str = "", largest: int = 1_000_000) -> None:
    with (ROOT / "examples" / "tickets.csv").open() as file:
        examples = list(csv.DictReader(file))
    with TemporaryDirectory() as folder, instant_server() as backend:
        database = database_url or f"sqlite:///{folder}/bench.db"
        with gateway(backend="vllm", backend_url=backend.url, database_url=database) as server:
            client, process_id = Client(server.url), server.process.pid
            client.calibrate("t", examples, method="wide")
            lines = latency(server, backend)
            for count in (largest // 10, largest):
                peak, took = peak_megabytes(process_id, partial(run_batch, client, count))
                lines.append([f"a batch of {count:,} rows", f"{peak:.0f} MB, {took:.0f} s"])
            for count in (10_000, 100_000):
                peak = command_line_peak(server.url, Path(folder), count)
                lines.append(
                    [f"`linc predict` on {count:,} rows, its own process", f"{peak:.0f} MB"]
                )
    print_table(["", ""], lines)


if __name__ == "__main__":
    typer.run(main)
