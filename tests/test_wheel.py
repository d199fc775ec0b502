"""What is installed from a wheel works away from the checkout."""

import os
import shutil
import site
import subprocess
import sys
import venv
from email import message_from_bytes
from zipfile import ZipFile

import httpx
import pytest

from testbed.processes import ROOT, environment, free_port, wait_until

PACKAGES = {
    "calibrators": "calibrators",
    "examples": "linc_examples",
    "linc": "linc",
    "service": "service",
    "migrations": "linc_migrations",
}
LEFT_OUT = shutil.ignore_patterns("__pycache__", "build", "*.egg-info", ".*")
USERS_PROGRAM = """
import sys
import linc, service
from linc import Client

assert service.MINE and linc.__file__.startswith(sys.prefix), linc.__file__
assert not {"numpy", "pandas", "polars", "sklearn", "fastapi"} & set(sys.modules)
with Client() as client:
    print(client.predict("tickets", ["I was billed twice."]).predictions[0].label)
"""
WHERE_PACKAGES_ARE = f"for name in {[*PACKAGES.values()]}: print(__import__(name).__file__)"


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def wheels(tmp_path_factory):
    """Built from a copy, so that no earlier build's leftovers can fill a gap."""
    source, built = tmp_path_factory.mktemp("source"), tmp_path_factory.mktemp("wheels")
    for folder in PACKAGES:
        shutil.copytree(ROOT / folder, source / folder, ignore=LEFT_OUT)
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)
    files = {
        "/".join([PACKAGES[folder], *path.relative_to(source / folder).parts])
        for folder in PACKAGES
        for path in (source / folder).rglob("*")
        if path.is_file() and path.name != "pyproject.toml"
    }
    for project in (source, source / "linc"):
        run(
            sys.executable,
            "-m",
            "build",
            "--wheel",
            "--no-isolation",
            "-o",
            built,
            project,
            cwd=built,
        )
    return {path.name.split("-")[0]: path for path in built.iterdir()}, files


def contents(wheel):
    with ZipFile(wheel) as archive:
        (metadata,) = (name for name in archive.namelist() if name.endswith("/METADATA"))
        files = {name for name in archive.namelist() if ".dist-info/" not in name}
        return files, message_from_bytes(archive.read(metadata))


def install(wheel, folder):
    """Into a new environment that borrows this one's libraries, but not its editable install."""
    venv.create(folder, symlinks=True)
    python = folder / "bin" / "python"
    options = ["install", "--no-deps", "--no-index", "--no-compile", "--quiet", wheel]
    run(sys.executable, "-m", "pip", "--python", python, *options, env=users_environment())
    # An editable install is a .pth file, and those count only in a real site folder.
    (packages,) = folder.glob("lib/python*/site-packages")
    (packages / "borrowed.pth").write_text("\n".join(site.getsitepackages()))
    return python


def users_environment(**settings):
    return {name: value for name, value in environment(**settings).items() if name != "PYTHONPATH"}


def test_the_wheels_hold_every_file(wheels):
    built, sources = wheels
    gateway, about_gateway = contents(built["linc_gateway"])
    client, about_client = contents(built["linc_client"])
    assert gateway == sources
    assert client == {name for name in sources if name.startswith("linc/")}
    assert about_client["Version"] == about_gateway["Version"]
    needs = {each for each in about_client.get_all("Requires-Dist") if "extra" not in each}
    assert {each.partition(">")[0] for each in needs} == {"httpx", "pydantic"}
    assert needs <= set(about_gateway.get_all("Requires-Dist"))


def test_the_installed_wheels_work_beside_a_users_own_service_module(wheels, instant, tmp_path):
    gateway, client = (
        install(wheels[0][name], tmp_path / name) for name in ("linc_gateway", "linc_client")
    )
    linc, port, project = gateway.with_name("linc"), free_port(), tmp_path / "project"
    project.mkdir()
    variables = users_environment(
        url=f"http://127.0.0.1:{port}",
        backend="vllm",
        backend_url=instant.url,
        database_url=f"sqlite:///{project}/linc.db",
    )
    there = {"cwd": project, "env": variables | {"XDG_STATE_HOME": str(tmp_path)}}
    for place in run(gateway, "-c", WHERE_PACKAGES_ARE, **there).splitlines():
        assert place.startswith(f"{tmp_path / 'linc_gateway'}{os.sep}")
    (project / "service.py").write_text("MINE = True\n")
    (project / "program.py").write_text(USERS_PROGRAM)
    for name in ("tickets.csv", "inbox.csv"):
        shutil.copy(ROOT / "examples" / name, project)
    with subprocess.Popen([linc, "serve", "--port", str(port)], **there) as server:
        try:
            health = f"{variables['LINC_URL']}/health"
            wait_until(lambda: server.poll() is not None or httpx.get(health).is_success)
            assert server.poll() is None
            assert "version 1" in run(linc, "calibrate", "tickets", "tickets.csv", **there)
            (label,) = {run(python, "program.py", **there) for python in (gateway, client)}
            assert f",{label}" in (project / "tickets.csv").read_text()
            assert "student" in run(linc, "distill", "tickets", "inbox.csv", **there)
            run(linc, "report", "tickets", **there)
            assert "data:text/javascript" in (project / "tickets-report.html").read_text()
            assert "<script" in httpx.get(variables["LINC_URL"]).text
            for path in ("main.js", "examples/tickets.csv", "swagger/swagger-ui-bundle.js"):
                assert httpx.get(f"{variables['LINC_URL']}/static/{path}").is_success
        finally:
            server.kill()
