"""The commands of the README and the tutorial, taken from the pages and run."""

import csv
import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from service.backends.local.backend import LocalBackend
from testbed.processes import ROOT, environment
from tests.docs.pages import DOCS, code_blocks
from tests.support import MODEL, serving


@pytest.fixture(scope="module")
def api(embedder, tmp_path_factory):
    backend = LocalBackend(MODEL, device="cpu", dtype="auto", cached_prefixes=8)
    database = f"sqlite:///{tmp_path_factory.mktemp('database')}/linc.db"
    with serving(backend, database, embedder) as client:
        yield client


@pytest.fixture
def run(api, tmp_path):
    """Runs a program in what looks like a clone after `make run`, and gives its output."""
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    (tmp_path / ".venv").symlink_to(Path(sys.executable).parent.parent)
    variables = environment(url=api.base_url) | {"XDG_STATE_HOME": str(tmp_path)}

    def run(language, code, typed=""):
        program = ["bash", "-ec"] if language == "sh" else [sys.executable, "-c"]
        code = code.replace("curl http://127.0.0.1:8000", f"curl --fail {api.base_url}")
        options = {"cwd": tmp_path, "env": variables, "input": typed, "text": True}
        done = subprocess.run([*program, code], capture_output=True, **options)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    return run


def read(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_the_readme_works_as_written(api, run, tmp_path):
    outputs = [
        run(language, code)
        for language, code in code_blocks(ROOT / "README.md", "sh", "python")
        if not re.search(r"^(make|docker|cp) ", code, re.MULTILINE)
    ]
    assert len(outputs) == 3
    answer = json.loads(outputs[0][outputs[0].rindex('{"task":') :])
    assert answer["predictions"][0]["label"] == "billing"
    assert 0 < answer["predictions"][0]["entropy"] < 2
    assert 0 < answer["calibration"]["ece"] < 0.2
    labels = [row["label"] for row in read(tmp_path / "labelled.csv")]
    assert labels[:3] == ["billing", "delivery", "account"]
    assert "is right about" in (tmp_path / "tickets-report.html").read_text()


def test_the_tutorial_ends_with_a_labelled_file_and_a_promise_that_holds(run, tmp_path):
    script = "".join(code for _, code in code_blocks(DOCS / "tutorial.md", "sh"))
    output = run("sh", script, typed="q")
    assert "300 of 700 rows are labelled" in output
    truth = {row["id"]: row["label"] for row in read(ROOT / "examples" / "inbox-answers.csv")}
    rows = read(tmp_path / "labelled.csv")
    assert [row["id"] for row in rows] == [*truth]
    assert all(row["label"] for row in rows)
    by_model = [row for row in rows if row["labelled_by"] == "model"]
    right = [row["label"] == truth[row["id"]] for row in by_model if row["accepted"] == "true"]
    assert len(by_model) == 400
    assert sum(right) >= 0.9 * len(right) > 0
    assert "is right about" in (tmp_path / "inbox-report.html").read_text()


def test_the_example_files_can_be_copied_out_but_never_over_a_folder(tmp_path):
    copy = [sys.executable, ROOT / "examples" / "__main__.py"]
    subprocess.run(copy, cwd=tmp_path, check=True)
    assert read(tmp_path / "examples" / "inbox.csv") == read(ROOT / "examples" / "inbox.csv")
    again = subprocess.run(copy, cwd=tmp_path, capture_output=True, text=True)
    assert (again.returncode, "nothing was copied" in again.stderr) == (1, True)
