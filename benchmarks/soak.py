"""Two replicas on one Postgres, with labellers, fits, batches, an audit and `kill -9` all at once.

Give it an empty database. One replica is killed again and again, and the other's memory is watched.
It exits with an error if any check fails.
"""

import csv
import json
import random
import time
import uuid
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from statistics import median
from threading import Event
from typing import Any

import httpx
import numpy as np
import psutil
import typer
from sqlalchemy import select

from benchmarks.harness import print_table
from service.store import tables
from service.store.database import connect
from testbed.processes import ROOT, Server, gateway, instant_server, wait_until

POOL_ROWS, BATCH_ROWS = 10_000, 1_000
LABELLERS = ("ann", "bo", "cy")
SECONDS_BETWEEN_KILLS = 70
# Of the lowest use, from the second fifth of the run, when all code has been loaded, to the last.
# The median also holds the fits in hand, which grow with the answers.
MOST_MEMORY_GROWTH = 1.1

with (ROOT / "examples" / "tickets.csv").open() as file:
    TRUTH = {row["text"]: row["label"] for row in csv.DictReader(file)}
TICKETS = list(TRUTH)


def new_text() -> str:
    return f"{random.choice(TICKETS)} #{random.getrandbits(48)}"


def label_of(text: str) -> str:
    return TRUTH[text.rpartition(" #")[0]]


@dataclass
class Soak:
    survivor: Server
    victim: Server
    victim_is_up: bool = True
    kills: int = 0
    statuses: list[int] = field(default_factory=list)
    cut_off: int = 0  # requests that a kill broke
    faults: list[str] = field(default_factory=list)
    answered: list[tuple[str, str]] = field(default_factory=list)  # id and labeller
    batches: list[str] = field(default_factory=list)
    fits: list[str] = field(default_factory=list)
    megabytes: list[float] = field(default_factory=list)

    def call(self, method: str, path: str, body: Any = None) -> Any:
        """As a client behind a load balancer: any replica, and again if that one is killed."""
        headers = {"Idempotency-Key": uuid.uuid4().hex, "Prefer": "respond-async"}
        while True:
            kills = self.kills
            server = self.victim if self.victim_is_up and random.random() < 0.5 else self.survivor
            try:
                reply = server.http.request(method, path, json=body, headers=headers)
            except httpx.TransportError as error:
                if server is self.survivor or (self.victim_is_up and kills == self.kills):
                    self.faults.append(f"{path}: {error!r}")
                self.cut_off += 1
                continue
            self.statuses.append(reply.status_code)
            if reply.is_success:
                return reply.json()
            self.faults.append(f"{path}: {reply.text}")
            return None

    def label(self, labeller: str) -> None:
        """Audit rows come first, so every other turn asks for the pool's alone."""
        purpose = random.choice(["auto", "fit"])
        asked = {"count": 4, "wait": False, "labeller": labeller, "purpose": purpose}
        items = (self.call("POST", "/tasks/t/queue", asked) or {}).get("items", [])
        answers = [{"id": x["id"], "label": label_of(x["fields"]["text"])} for x in items]
        if self.call("POST", "/tasks/t/answers", {"answers": answers, "labeller": labeller}):
            self.answered += [(each["id"], labeller) for each in answers]

    def predict(self) -> None:
        inputs = [new_text() for _ in range(5)]
        self.call("POST", "/predict", {"task": "t", "inputs": inputs, "target_precision": 0.9})

    def start_batch(self) -> None:
        inputs = [{"id": number, "text": new_text()} for number in range(BATCH_ROWS)]
        body = {"task": "t", "inputs": inputs, "target_precision": 0.9}
        if job := self.call("POST", "/batches", body):
            self.batches.append(job["id"])

    def start_fit(self) -> None:
        if job := self.call("POST", "/tasks/t/fit", {}):
            self.fits.append(job["id"])

    def kill(self) -> None:
        """While it has work in hand."""
        self.start_fit()
        self.start_batch()
        time.sleep(random.uniform(0, 1.5))
        self.victim_is_up = False
        self.kills += 1
        self.victim.restart()
        self.victim_is_up = True

    def watch(self) -> None:
        self.call("GET", "/tasks/t/audit")
        self.call("GET", "/ready")
        self.megabytes.append(psutil.Process(self.survivor.process.pid).memory_info().rss / 2**20)

    def ended(self, job_id: str) -> Any:
        def look() -> Any:
            job = self.call("GET", f"/jobs/{job_id}")
            return job if job["expires_at"] else time.sleep(0.5)

        return wait_until(look, 300)


def run(soak: Soak, seconds: float) -> None:
    stop = Event()

    def repeat(step: Callable[[], None], pause: float) -> None:
        while not stop.wait(pause * random.uniform(0.8, 1.2)):
            step()

    steps: list[tuple[Callable[[], None], float]] = [
        *((partial(soak.label, name), 12) for name in LABELLERS),
        (soak.predict, 0.5),
        (soak.start_batch, 20),
        (soak.start_fit, 100),
        (soak.kill, SECONDS_BETWEEN_KILLS),
        (soak.watch, 3),
    ]
    with ThreadPoolExecutor(len(steps)) as pool:
        running = [pool.submit(repeat, *step) for step in steps]
        try:
            time.sleep(seconds)
        finally:
            stop.set()
        for each in running:
            each.result()


def stored_answers(database_url: str) -> Counter[tuple[str, str]]:
    rows, labels, engine = tables.rows, tables.labels, connect(database_url)
    query = select(rows.c.id, labels.c.labeller).join(labels, labels.c.row == rows.c.number)
    with engine.connect() as connection:
        found = connection.execute(query.where(labels.c.labeller.in_(LABELLERS))).all()
    engine.dispose()
    return Counter((row.id, row.labeller) for row in found)


def checks(soak: Soak, database_url: str) -> dict[str, int]:
    """Each count should be zero."""
    jobs = [soak.ended(job_id) for job_id in (*soak.batches, *soak.fits)]
    soak.faults += [str(job["error"]) for job in jobs if job["error"]]
    broken_batches = 0
    for job_id in soak.batches:
        lines = soak.survivor.http.get(f"/jobs/{job_id}/results").text.splitlines()
        ids = [row["id"] for row in map(json.loads, lines) if row["label"]]
        broken_batches += ids != list(range(BATCH_ROWS))
    sent = Counter(soak.answered)
    stored = stored_answers(database_url)
    versions = len(soak.call("GET", "/tasks/t")["versions"]) - 1
    logs = soak.survivor.log.splitlines() + soak.victim.log.splitlines()
    errors = [line for line in logs if '"levelname": "ERROR"' in line]
    soak.faults += errors
    return {
        "5xx from a live replica": sum(status >= 500 for status in soak.statuses),
        "Jobs that did not succeed": sum(job["status"] != "succeeded" for job in jobs),
        "Answers lost": (sent - stored).total(),
        "Answers stored twice": (stored - sent).total(),
        "Rows served again once answered": sent.total() - len({name for name, _ in sent}),
        "Batches with a row missing or twice": broken_batches,
        "Versions missing or made twice": abs(versions - len(soak.fits)),
        "Errors in the logs": len(errors),
    }


def main(database_url: str, minutes: float = 10) -> None:
    with instant_server() as model:
        settings = {"backend": "vllm", "backend_url": model.url, "database_url": database_url}
        with gateway(**settings) as survivor, gateway(**settings) as victim:
            soak = Soak(survivor, victim)
            texts = [new_text() for _ in range(POOL_ROWS)]
            examples = [{"text": text, "label": label_of(text)} for text in texts[:300]]
            body = {"task": "t", "examples": examples, "method": "wide"}
            soak.ended(soak.call("POST", "/calibrate", body)["id"])
            soak.call("POST", "/tasks/t/pool", {"inputs": texts[300:]})
            soak.call("PUT", "/tasks/t/audit", {"share": 0.01, "target_precision": 0.9})
            model.http.post("/fault", json={"mode": "slow", "seconds": 0.2})
            run(soak, 60 * minutes)
            counts = checks(soak, database_url)
            audit = soak.call("GET", "/tasks/t/audit")

    work = {
        "Requests": len(soak.statuses),
        "Kills": soak.kills,
        "Requests cut off": soak.cut_off,
        "Answers": len(soak.answered),
        "To the audit": audit["labelled"],
        "Fits": len(soak.fits),
        "Batches": len(soak.batches),
    }
    print_table(list(work), [list(work.values())])
    print_table(["Check", "Count"], counts.items())
    fifths = np.array_split(soak.megabytes, 5)
    lowest, medians = ([float(of(part)) for part in fifths] for of in (min, median))
    titles = ["MB, by fifth of the run", *"12345"]
    print_table(titles, [["Lowest", *lowest], ["Median", *medians]])
    print(*soak.faults, sep="\n")
    if soak.faults or any(counts.values()) or lowest[-1] > MOST_MEMORY_GROWTH * lowest[1]:
        raise typer.Exit(1)


if __name__ == "__main__":
    typer.run(main)
