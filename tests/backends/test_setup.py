"""The choice of torch's build, and what a database URL may leave out."""

import os
import subprocess

import pytest
from sqlalchemy import text

from service.store.database import connect
from testbed.processes import ROOT
from tests.support import calibrate, serving


@pytest.mark.parametrize(
    ("system", "succeeding", "asks_pytorch"),
    [
        ("Linux", "index-url", True),
        ("Linux", "nothing", True),
        ("Linux", "nvidia-smi", False),
        ("Linux", "show", False),
        ("Linux", "dry-run", False),
        ("Darwin", "nothing", False),
    ],
    ids=["no driver", "unreachable", "a driver", "installed", "a CPU build at hand", "macOS"],
)
def test_the_cpu_build_is_fetched_only_where_it_helps(tmp_path, system, succeeding, asks_pytorch):
    calls = tmp_path / "calls"
    stand_in = f'echo "${{0##*/}} $*" | tee -a "{calls}" | grep -q -- {succeeding}'
    for name, script in {
        "pip": stand_in,
        "nvidia-smi": stand_in,
        "uname": f"echo {system}",
    }.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o755)
    calls.touch()
    done = subprocess.run(
        [ROOT / "scripts" / "prefer-cpu-torch.sh", tmp_path / "pip"],
        env={"PATH": f"{tmp_path}:{os.environ['PATH']}"},
        capture_output=True,
    )
    assert (done.returncode, done.stdout, done.stderr) == (0, b"", b"")
    assert ("/whl/cpu torch==" in calls.read_text()) == asks_pytorch


def test_a_postgres_url_needs_no_database_name(postgres, backend):
    server, _, name = postgres.new_database().rpartition("/")
    engine = connect(f"{server}/{name}")
    with engine.begin() as connection:
        connection.execute(text(f"CREATE ROLE {name} LOGIN SUPERUSER"))
    engine.dispose()
    with serving(backend, server.replace("linc@", f"{name}@")) as api:
        assert calibrate(api, "t")["version"] == 1


@pytest.mark.parametrize(("query", "seconds"), [("", "5"), ("?connect_timeout=30", "30")])
def test_a_connect_timeout_in_the_url_is_kept(postgres, query, seconds):
    engine = connect(postgres.new_database() + query)
    with engine.connect() as connection:
        used = connection.connection.driver_connection.info.get_parameters()
    engine.dispose()
    assert used["connect_timeout"] == seconds
