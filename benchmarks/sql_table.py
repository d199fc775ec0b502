"""Labels a database's table with `linc predict`: killed halfway, run again, and then given more.

It makes the tables `bench_rows` and `bench_labels` in the database, and drops them at the end.
"""

import json
import subprocess
import time
from tempfile import TemporaryDirectory

import sqlalchemy as sa
import typer

from benchmarks.harness import print_table
from linc.client import Client
from service.cli.sql import connected
from testbed.processes import LINC, environment, gateway, instant_server, wait_until

EXAMPLES = [{"text": f"{label} {n}", "label": label} for n in range(10) for label in ("yes", "no")]
QUERY = "SELECT id, text FROM bench_rows"


def add_rows(engine: sa.Engine, ids: range) -> None:
    rows = [{"id": number, "text": f"parcel {number} is late"} for number in ids]
    with engine.begin() as connection:
        connection.execute(sa.text("INSERT INTO bench_rows VALUES (:id, :text)"), rows)


def labelled(engine: sa.Engine) -> tuple[int, int]:
    """Count the rows that have a label, and their different ids."""
    if not sa.inspect(engine).has_table("bench_labels"):
        return 0, 0
    with engine.connect() as connection:
        query = sa.text("SELECT count(label), count(DISTINCT id) FROM bench_labels")
        rows, ids = connection.execute(query).one()
    return rows, ids


def main(database_url: str, rows: int = 100_000, more: int = 1_000) -> None:
    command = [LINC, "predict", "sql", "--from", database_url, "--query", QUERY]
    command += ["--into", "bench_labels", "--json"]
    with (
        connected(database_url) as engine,
        TemporaryDirectory() as folder,
        instant_server() as backend,
        gateway(
            backend="vllm", backend_url=backend.url, database_url=f"sqlite:///{folder}/bench.db"
        ) as server,
        Client(server.url) as client,
    ):
        client.calibrate("sql", EXAMPLES, shots=0, method="linc")
        with engine.begin() as connection:
            connection.execute(sa.text("CREATE TABLE bench_rows (id BIGINT, text TEXT)"))
        table = []

        def run(name: str, kill_at: int | None = None) -> None:
            started = time.perf_counter()
            variables = environment(url=server.url)
            with subprocess.Popen(command, env=variables, stdout=subprocess.DEVNULL) as process:
                if kill_at:
                    wait_until(lambda: labelled(engine)[0] >= kill_at, seconds=900)
                    process.kill()
            jobs = json.loads(client.request("GET", "/jobs").content)["items"]
            table.append([name, jobs[0]["total"], *labelled(engine), time.perf_counter() - started])

        try:
            add_rows(engine, range(rows))
            run("killed halfway", kill_at=rows // 2)
            run("again")
            add_rows(engine, range(rows, rows + more))
            run("with more rows")
        finally:
            with engine.begin() as connection:
                connection.execute(sa.text("DROP TABLE bench_rows"))
                connection.execute(sa.text("DROP TABLE IF EXISTS bench_labels"))
    print_table(["run", "rows sent", "rows labelled", "different ids", "seconds"], table)


if __name__ == "__main__":
    typer.run(main)
