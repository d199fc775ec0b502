"""A running vLLM or llama.cpp server: its speed beside the embedded backend's, and its accuracy."""

import asyncio
import time
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import typer

from benchmarks.harness import SMALL_MODEL, DataSet, Rows, accuracy_and_ece, print_table, seconds
from benchmarks.processes import gateway
from service.backends.factory import create_backend
from service.backends.protocol import Wanted
from service.client import Client
from service.prompts.prompt import Prompt
from service.settings import Settings

ROWS, ROUNDS = 32, 3


async def direct_rate(settings: Settings, prompt: Prompt, probes: list[int], rows: Rows) -> float:
    """Rows a second, with the requests that the gateway would send."""
    backend, wanted = create_backend(settings), [Wanted(tuple(probes))]
    model = (await backend.describe(None)).name
    await backend.read(
        model, prompt.for_rows([{"text": str(n)} for n in range(8)]), wanted, normalised=False
    )
    started = time.perf_counter()
    await backend.read(model, prompt.for_rows(rows), wanted, normalised=False)
    elapsed = time.perf_counter() - started
    await backend.aclose()
    return len(rows) / elapsed


def speed(client: Client, remote: Settings, reviews: DataSet) -> None:
    sets = reviews.task["demonstration_sets"]
    shown = sets[0] + sets[1]
    made = client.calibrate(
        "speed", reviews.pool[:8], method="wide", demonstrations=shown, **reviews.paper_prompt()
    )
    parameters = client.request("GET", f"/tasks/speed/versions/{made.version}/parameters").json()
    probes = [int(feature["name"].partition(":")[2]) for feature in parameters["features"]]
    prompt = Prompt(
        instruction=None,
        template_text=made.config.template,
        verbalizers=made.config.verbalizers,
        demonstrations=shown,
    )
    client.predict("speed", ["warm up"])
    # No row is sent twice, since the server would have it cached. The two sides get equal text.
    rows = sorted(reviews.test[: 2 * ROWS * ROUNDS], key=lambda row: len(row["text"]))
    embedded = Settings(backend="local", model=SMALL_MODEL)
    direct = through = local = 0.0
    for turn in range(ROUNDS):
        one, other = rows[turn :: 2 * ROUNDS], rows[2 * ROUNDS - 1 - turn :: 2 * ROUNDS]
        direct += asyncio.run(direct_rate(remote, prompt, probes, one)) / ROUNDS
        through += ROWS / seconds(partial(client.predict, "speed", other)) / ROUNDS
        local += asyncio.run(direct_rate(embedded, prompt, probes, one)) / ROUNDS
    titles = ["rows a second, direct", "gateway / direct", "embedded / direct"]
    print_table(titles, [[direct, f"{through / direct:.2f}", f"{local / direct:.2f}"]])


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
    with (
        TemporaryDirectory() as folder,
        gateway(database_url=database_url or f"sqlite:///{folder}/bench.db", **remote) as server,
        Client(server.url) as client,
    ):
        if method:
            accuracy(client, DataSet(data / "paper" / "trec"), method)
        else:
            speed(client, Settings.model_validate(remote), DataSet(data / "paper" / "sst2"))


if __name__ == "__main__":
    typer.run(main)
