import json
import re
import signal
import subprocess

import openpyxl
import pytest

from testbed.processes import LINC, free_port, wait_until
from tests.support import TICKETS, calibrate, csv_rows, ok


@pytest.fixture(scope="module", autouse=True)
def task(api):
    calibrate(api, "t")


def test_output_keeps_the_users_columns_and_runs_no_formula(linc, tmp_path):
    (tmp_path / "in.csv").write_text("Body;Label;n\n=1+1;mine;-5\n;empty;007\n")
    for name in ("out.csv", "out.xlsx"):
        done = linc(f"predict t in.csv --text-column body --output {name} --target-precision 0.9")
        assert "1 rows have no label" in done.stderr
    first, second = csv_rows(tmp_path / "out.csv")
    assert list(first.values())[:3] == ["'=1+1", "mine", "-5"]
    assert list(first)[3:7] == ["predicted_label", "confidence", "entropy", "accepted"]
    assert (second["n"], second["predicted_label"]) == ("007", "")
    assert "line 3" in second["error"]
    cell = openpyxl.load_workbook(tmp_path / "out.xlsx").active["A2"]
    assert (cell.value, cell.data_type) == ("=1+1", "s")


def test_texts_come_from_arguments_or_standard_input(linc):
    piped = json.loads(linc("predict t --json", input="one\ntwo\n").stdout)["predictions"]
    assert piped == json.loads(linc("predict t one two --json").stdout)["predictions"]
    assert "[bold]x" in linc("predict t [bold]x").stdout


def test_evaluate_tasks_rollback_and_doctor(api, linc, tmp_path):
    calibrate(api, "t")
    (tmp_path / "fresh.json").write_text(json.dumps(TICKETS[20:26]))
    assert "From 6 unseen rows" in linc("evaluate t fresh.json").stdout
    assert "version 1" in linc("rollback t").stdout
    assert json.loads(linc("tasks t --json").stdout)["active_version"] == 1
    assert "ok    task t" in linc("doctor").stdout


def test_doctor_says_what_to_mend(linc, shell_options, sqlite_url):
    nowhere = f"http://127.0.0.1:{free_port()}"
    settings = {
        "URL": nowhere,
        "BACKEND": "vllm",
        "BACKEND_URL": nowhere,
        "BACKEND_ATTEMPTS": "1",
        "DATABASE_URL": sqlite_url,
    }
    variables = shell_options["env"] | {f"LINC_{name}": value for name, value in settings.items()}
    findings = json.loads(linc("doctor --json", 1, env=variables).stdout)
    assert [each["check"] for each in findings if not each["ok"]] == [
        "service",
        "backend and model",
    ]


def test_the_same_command_picks_up_after_ctrl_c(api, linc, tmp_path, shell_options):
    (tmp_path / "in.csv").write_text("text\n" + "\n".join(map(str, range(600))))

    def jobs():
        return len(ok(api.get("/jobs"))["items"])

    before, command = jobs(), "predict t in.csv -o out.csv"
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background run ignores it
    with subprocess.Popen(
        [LINC, *command.split()], stderr=subprocess.PIPE, **shell_options
    ) as running:
        wait_until(lambda: jobs() > before)
        running.send_signal(signal.SIGINT)
        assert "same command" in running.stderr.read()
    assert not (tmp_path / "out.csv").exists()
    assert "600 rows" in linc(command).stdout
    assert jobs() == before + 1


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        ("predict nope hello", "nope"),
        ("predict t typo.csv", "no file"),
        ("predict t in.csv -o in.csv", "input file"),
        ("calibrate t in.csv", "line 3"),
        ("calibrate t in.csv --label-column class", "--label-column"),
        ("serve --host 0.0.0.0", "LINC_API_KEYS"),
    ],
)
def test_an_error_is_one_line(linc, tmp_path, arguments, named):
    (tmp_path / "in.csv").write_text("text,label\na,x\nb,\n")
    (line,) = linc(arguments, 1).stderr.splitlines()
    assert named in line


def test_help_imports_nothing_heavy(shell_options):
    shell_options["env"]["PYTHONPROFILEIMPORTTIME"] = "1"
    imports = subprocess.run(
        [LINC, "--help"], capture_output=True, check=True, **shell_options
    ).stderr
    assert "typer" in imports
    assert not re.search(r"\b(torch|numpy|sqlalchemy|fastapi)\b", imports)
