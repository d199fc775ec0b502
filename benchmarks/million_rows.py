"""A large file with an n-gram student: `linc predict`, beside its arithmetic in a bare loop."""

import csv
import filecmp
import resource
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import chain, cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil
import pyarrow.csv
import pyarrow.parquet
import typer

from benchmarks.embedded import TASK
from benchmarks.gateway import peak_megabytes
from benchmarks.harness import DataSet, print_table
from linc.client import Client
from testbed.processes import LINC, environment, gateway, instant_server

LABELS, UNLABELLED = 200, 2_000


def write_rows(path: Path, texts: list[str], count: int) -> None:
    """Each text is made distinct, so that nothing is saved on repeats."""
    with path.open("w", newline="") as file:
        rows = ([f"{text} {number}"] for number, text in enumerate(islice(cycle(texts), count)))
        csv.writer(file).writerows(chain([["text"]], rows))


def same_rows(ours: str, bare: str) -> bool:
    if ours.endswith(".csv"):
        return filecmp.cmp(ours, bare, shallow=False)
    names = ["text", "label", "confidence"]
    written = pyarrow.parquet.read_table(ours, columns=names)
    return bool(written.equals(pyarrow.csv.read_csv(bare).select(names)))


def processor_seconds(service: int) -> tuple[float, float]:
    """Used so far by the commands that have ended, and by the service."""
    commands = resource.getrusage(resource.RUSAGE_CHILDREN)
    return commands.ru_utime + commands.ru_stime, sum(psutil.Process(service).cpu_times()[:2])


def main(
    data: Path,
    rows: int = 1_000_000,
    repeats: int = 3,
    database_url: str = "",
    parquet: bool = False,
) -> None:
    """The teacher is the stand-in server: it is not asked again once the student has learned."""
    pool = DataSet(data / "pools" / "trec").pool
    texts, table = [row["text"] for row in pool], []
    with TemporaryDirectory() as name, instant_server() as backend:
        source, bare = f"{name}/in.csv", f"{name}/bare.csv"
        ending = "parquet" if parquet else "csv"
        given, ours = f"{name}/in.{ending}", f"{name}/ours.{ending}"
        database = database_url or f"sqlite:///{name}/bench.db"
        with gateway(backend="vllm", backend_url=backend.url, database_url=database) as server:
            client = Client(server.url)
            client.calibrate(TASK, pool[:LABELS], method="wide")
            client.distill(TASK, texts[LABELS : LABELS + UNLABELLED])
            command = [LINC, "predict", TASK, given, "-o", ours, "--answer-with", "student"]
            script = [sys.executable, "-m", "benchmarks.bare_student", database, source, bare]
            for count in (rows // 10, *[rows] * repeats):
                write_rows(Path(source), texts, count)
                if parquet:
                    pyarrow.parquet.write_table(pyarrow.csv.read_csv(source), given)
                before = processor_seconds(server.process.pid)
                process = subprocess.Popen(
                    command, env=environment(url=server.url), stdout=subprocess.DEVNULL
                )
                with ThreadPoolExecutor(1) as threads:
                    of_service = threads.submit(peak_megabytes, server.process.pid, process.wait)
                    own, took = peak_megabytes(process.pid, process.wait)
                after = processor_seconds(server.process.pid)
                said = subprocess.run(script, check=True, capture_output=True).stdout
                plain, of_bare = map(float, said.split())
                if process.returncode or not same_rows(ours, bare):
                    raise RuntimeError("the two files differ")
                rates = [round(count / each) for each in (took, plain)]
                used = [after[0] - before[0], after[1] - before[1], of_bare]
                table.append([count, *rates, plain / took, own, of_service.result()[0], *used])
    titles = ["rows", "linc predict, rows/s", "bare, rows/s", "ratio", "command, MB", "service, MB"]
    titles += ["command, processor s", "service, processor s", "bare, processor s"]
    print_table(titles, table)


if __name__ == "__main__":
    typer.run(main)
