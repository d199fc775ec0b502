"""A running vLLM or llama.cpp server: its speed beside the embedded backend's, and its accuracy."""

import asyncio
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import typer

from benchmarks.harness import (
    SMALL_MODEL,
    DataSet,
    Rows,
    accuracy_and_ece,
    print_table,
    progress,
    seconds,
)
from linc.client import Client
from linc.schemas.calibration import Calibration
from service.backends.factory import create_backend
from service.backends.protocol import Wanted
from service.prompts.prompt import Prompt
from service.settings import Settings
from testbed.processes import gateway_client

ROWS, ROUNDS = 32, 6
# vLLM keeps a core busy for a second after its last reply, which would slow the next sender.
REST_SECONDS = 1.5

Send = Callable[[Rows], object]


@contextmanager
def direct_client(settings: Settings, client: Client, made: Calibration) -> Iterator[Send]:
    """Sends the server the requests that the gateway would send for this calibration."""
    parameters = client.request("GET", f"/tasks/speed/versions/{made.version}/parameters").json()
    probes = [int(feature["name"].partition(":")[2]) for feature in parameters["features"]]
    prompt = Prompt(
        instruction=None,
        template_text=made.config.template,
        verbalizers=made.config.verbalizers,
        demonstrations=made.config.demonstrations,
    )
    backend, wanted = create_backend(settings), [Wanted(tuple(probes))]
    with asyncio.Runner() as runner:
        yield lambda rows: runner.run(
            backend.read(made.model, prompt.for_rows(rows), wanted, normalised=False)
        )
        runner.run(backend.aclose())


def rows_a_second(senders: Sequence[Send], rows: Rows) -> list[float]:
    """They take turns, on rows of like length. None is sent twice, since a server caches it."""
    parts = len(senders) * ROUNDS
    by_length = sorted(rows[: parts * ROWS], key=lambda row: len(row["text"]))
    took = [0.0] * len(senders)
    for send in senders:
        send([{"text": str(number)} for number in range(16)])
    for part in progress(range(parts)):
        # Each round starts with another sender, so that none always gets the shortest rows.
        turn = (part + part // len(senders)) % len(senders)
        time.sleep(REST_SECONDS)
        took[turn] += seconds(partial(senders[turn], by_length[part::parts]))
    return [ROUNDS * ROWS / each for each in took]


def speed(client: Client, remote: Settings, reviews: DataSet) -> None:
    sets = reviews.task["demonstration_sets"]
    options = reviews.paper_prompt() | {"method": "wide", "demonstrations": sets[0] + sets[1]}
    made = client.calibrate("speed", reviews.pool[:8], **options)
    with gateway_client(model=SMALL_MODEL) as local, direct_client(remote, client, made) as send:
        local.calibrate("speed", reviews.pool[:8], **options)
        senders: list[Send] = [send, *(partial(each.predict, "speed") for each in (client, local))]
        direct, through, embedded = rows_a_second(senders, reviews.pool[8:])
    titles = ["rows a second, direct", "gateway / direct", "embedded / direct"]
    print_table(titles, [[direct, f"{through / direct:.2f}", f"{embedded / direct:.2f}"]])


def accuracy(client: Client, questions: DataSet, methods: list[str]) -> None:
    lines: list[list[Any]] = []
    for method in methods:
        client.calibrate("trec", questions.pool[:100], method=method, **questions.paper_prompt(0))
        answers = client.predict("trec", questions.test).model_dump()["predictions"]
        lines.append([method, *accuracy_and_ece(answers, questions.test)])
    print_table(["TREC", "accuracy", "ECE"], lines)


def main(
    data: Path, backend: str, url: str, method: list[str] | None = None, database_url: str = ""
) -> None:
    """The server must run SmolLM2-135M-Instruct. Measures speed, or each --method's accuracy."""
    remote = {"backend": backend, "backend_url": url, "backend_timeout": 900}
    with gateway_client(database_url, **remote) as client:
        if method:
            accuracy(client, DataSet(data / "paper" / "trec"), method)
        else:
            speed(client, Settings.model_validate(remote), DataSet(data / "paper" / "sst2"))


if __name__ == "__main__":
    typer.run(main)
