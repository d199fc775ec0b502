"""A Postgres cluster of the tests' own, on loopback."""

import os
import shutil
import subprocess
import tempfile
import uuid
from pathlib import Path

import psycopg

from testbed.processes import free_port
from tests.support import missing


class Postgres:
    def __init__(self):
        found = [*sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb")), shutil.which("initdb")]
        if not found[0]:
            missing("Postgres")
        self.programs = Path(found[0]).resolve().parent
        self.folder = tempfile.mkdtemp()
        self.port = free_port()
        self.user = "postgres" if os.geteuid() == 0 else None  # Postgres will not run as root
        if self.user:
            shutil.chown(self.folder, self.user)
        self.run("initdb", "-D", "data", "-U", "linc", "-A", "trust", "-E", "UTF8", "--no-sync")
        self.start()

    def run(self, program, *arguments, **options):
        command = [self.programs / program, *arguments]
        return subprocess.run(
            command, cwd=self.folder, user=self.user, check=True, capture_output=True, **options
        )

    def start(self):
        options = f"-h 127.0.0.1 -p {self.port} -k {self.folder} -F"
        self.run("pg_ctl", "-D", "data", "-l", "log", "-o", options, "-w", "start")

    def stop(self):
        self.run("pg_ctl", "-D", "data", "-m", "fast", "-w", "stop")

    def new_database(self):
        name, server = f"test_{uuid.uuid4().hex}", f"postgresql://linc@127.0.0.1:{self.port}"
        with psycopg.connect(f"{server}/postgres", autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return f"{server}/{name}"

    def remove(self):
        self.stop()
        shutil.rmtree(self.folder)
