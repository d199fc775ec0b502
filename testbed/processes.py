"""Real server processes on loopback, for the benchmarks and the tests."""

import os
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import NamedTemporaryFile, TemporaryDirectory
from typing import Self, TypeVar

import httpx

from linc.client import Client

ROOT = Path(__file__).parent.parent
LINC = str(Path(sys.executable).with_name("linc"))

Value = TypeVar("Value")


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def wait_until(check: Callable[[], Value | None], seconds: float = 90) -> Value:
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        with suppress(httpx.TransportError):
            if value := check():
                return value
        time.sleep(0.05)
    raise TimeoutError(f"still waiting after {seconds} seconds")


def environment(**settings: object) -> dict[str, str]:
    """This process's environment, with these as its only LINC_ settings."""
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("LINC_")}
    return inherited | {f"LINC_{name.upper()}": str(value) for name, value in settings.items()}


class Server:
    """Runs `command` followed by a free port. It starts at once; `with` waits until it answers."""

    def __init__(self, command: Sequence[str], **settings: object) -> None:
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.http = httpx.Client(base_url=self.url, timeout=900)
        self._command = [*command, str(self.port)]
        self._environment = environment(**settings)
        self._log = NamedTemporaryFile(mode="a", suffix=".log")  # noqa: SIM115  closed on leaving
        self._start()

    def _start(self) -> None:
        self.process = subprocess.Popen(
            self._command, env=self._environment, cwd=ROOT, stdout=self._log, stderr=self._log
        )

    @property
    def log(self) -> str:
        return Path(self._log.name).read_text()

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()

    def restart(self) -> None:
        self.kill()
        self._start()
        self.__enter__()

    def __enter__(self) -> Self:
        def answers() -> bool:
            if self.process.poll() is not None:
                raise RuntimeError(self.log)
            return self.http.get("/health").is_success

        try:
            wait_until(answers)
        except BaseException:
            self.kill()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()
        self.http.close()
        self._log.close()


def gateway(**settings: object) -> Server:
    return Server([LINC, "serve", "--port"], **settings)


@contextmanager
def gateway_client(database_url: str = "", **settings: object) -> Iterator[Client]:
    with (
        TemporaryDirectory() as folder,
        gateway(database_url=database_url or f"sqlite:///{folder}/bench.db", **settings) as server,
        Client(server.url) as client,
    ):
        yield client


def instant_server() -> Server:
    return Server([sys.executable, "-m", "testbed.instant_server"])
