"""A calibration and a batch against a stand-in for a hosted API that has a rate limit.

Each job starts with none of the allowance used. At the default size this takes eight minutes.
"""

import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from tempfile import TemporaryDirectory
from typing import Any

import typer

from benchmarks.harness import print_table
from testbed.limited_server import Bucket, Limit, LimitedHost, Window, rows
from testbed.processes import gateway

LIMITS = ("any minute", "steady, a second's burst")


def new_limit(kind: str, per_minute: int) -> Limit:
    per_second = per_minute / 60
    return Window(per_minute, 60) if kind == "any minute" else Bucket(per_second, per_second)


def measure(kind: str, count: int, per_minute: int) -> list[list[Any]]:
    host, results = LimitedHost(), []
    inputs = [row["text"] for row in rows(count, start=count)]
    jobs = {
        "/calibrate": {"task": "t", "examples": rows(count)},
        "/batches": {"task": "t", "inputs": inputs, "target_precision": 0.9},
    }
    with (
        host.serving() as url,
        TemporaryDirectory() as folder,
        gateway(backend="openai", backend_url=url, database_url=f"sqlite:///{folder}/db") as server,
    ):
        for path, body in jobs.items():
            host.limit, host.billed, host.refused = new_limit(kind, per_minute), 0, 0
            started = time.monotonic()
            job = server.http.post(path, json=body, headers={"Prefer": "respond-async"}).json()
            while job["status"] in {"queued", "running"}:
                time.sleep(0.5)
                job = server.http.get(f"/jobs/{job['id']}").json()
            seconds = time.monotonic() - started
            of_allowed = f"{60 * count / seconds / per_minute:.0%}"
            extra = f"{host.billed / count - 1:.1%}"
            results.append(
                [kind, path, job["status"], seconds, of_allowed, host.billed, extra, host.refused]
            )
    return results


def main(rows: int = 2_000, per_minute: int = 500) -> None:
    with ThreadPoolExecutor() as pool:  # they mostly wait
        results = pool.map(partial(measure, count=rows, per_minute=per_minute), LIMITS)
    titles = ["Limit", "Job", "Status", "Seconds", "Of the allowed rate", "Billed", "Over", "429s"]
    print_table(titles, [line for lines in results for line in lines])


if __name__ == "__main__":
    typer.run(main)
