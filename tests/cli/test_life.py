"""A task's life, and long, rare and many-labelled rows, from the command line."""

import csv
import io
import json

import openpyxl
import pytest

from service.backends.factory import create_backend
from service.settings import Settings
from tests.support import (
    TICKETS,
    calibrate,
    csv_rows,
    finished,
    ok,
    probabilities,
    serving,
    write_rows,
)

LABELS = sorted({row["label"] for row in TICKETS})
RELEASED_COLUMNS = ["label", "confidence", "entropy", "error"]


@pytest.fixture(scope="module")
def api(instant_process, tmp_path_factory):
    backend = create_backend(Settings(backend="vllm", backend_url=instant_process.url))
    with serving(backend, f"sqlite:///{tmp_path_factory.mktemp('database')}/linc.db") as client:
        yield client


def stored(api, task):
    return {row["id"]: row["label"] for row in ok(api.get(f"/tasks/{task}/examples"))["items"]}


def test_rows_are_listed_corrected_added_and_erased(api, linc, tmp_path):
    calibrate(api, "rows", TICKETS[:40], shots=0, method="wide")
    assert TICKETS[3]["text"][:20] in linc("examples rows").stdout
    assert "Against the version before: " in linc("correct rows r0 account").stdout
    assert stored(api, "rows")["r0"] == "account"

    linc("examples rows -o rows.xlsx")
    workbook = openpyxl.load_workbook(tmp_path / "rows.xlsx")
    next(cells for cells in workbook.active if cells[0].value == "r1")[2].value = "product"
    workbook.active.append(["new", "Where is my parcel?", "delivery"])
    workbook.save(tmp_path / "rows.xlsx")
    made = json.loads(linc("add rows rows.xlsx --json").stdout)
    assert made["metrics"]["examples"] == 40
    changed = {"r0": "account", "r1": "product", "new": "delivery"}
    assert stored(api, "rows") == {row["id"]: row["label"] for row in TICKETS[:40]} | changed

    found = ok(api.get("/tasks/rows/compare?from=2&to=3"))
    assert f"{found['fixed']} fixed and {found['broken']} broken" in linc("compare rows").stdout
    linc("erase rows r2 new", input="y\n")
    assert not {"r2", "new"} & set(stored(api, "rows"))


def test_labels_are_declared_renamed_and_merged(api, linc, tmp_path):
    write_rows(tmp_path / "a.csv", TICKETS[0], [row.values() for row in TICKETS[:24]])
    linc(f"calibrate labels a.csv --shots 0 --labels '{', '.join(LABELS)}, spam'")
    linc("labels labels --add other")
    linc("labels labels --rename billing account")
    counts = {e["label"]: e["examples"] for e in json.loads(linc("labels labels --json").stdout)}
    assert set(counts) == {*LABELS, "spam", "other"} - {"billing"}
    assert counts["account"] == sum(r["label"] in {"account", "billing"} for r in TICKETS[:24])


def test_a_mistake_or_a_no_loses_nothing(api, linc):
    calibrate(api, "kept", shots=0)
    calibrate(api, "kept", shots=0)
    before = ok(api.get("/tasks/kept")), stored(api, "kept")
    for arguments, answer, named in [
        ("delete kept", "n\n", "Nothing was changed"),
        ("delete kept --version 1", "", "Nothing was changed"),
        ("erase kept r0", "\n", "Nothing was changed"),
        ("delete kpet --yes", "", "kpet"),
        ("delete kept --version 0 --yes", "", "version 0"),
        ("delete kept --version 2 --yes", "", "serves"),
        ("correct kept r99 billing", "", "r99"),
    ]:
        assert named in linc(arguments, 1, input=answer).stderr
    assert (ok(api.get("/tasks/kept")), stored(api, "kept")) == before


def test_a_task_is_moved_and_deleted(api, linc):
    calibrate(api, "old", shots=0)
    calibrate(api, "old", TICKETS[:20], shots=0)
    linc("export old")
    linc("import new old.linc.ndjson")
    assert probabilities(api, "new", ["hello"]) == probabilities(api, "old", ["hello"])
    linc("delete new --version 1 --yes")
    assert [each["version"] for each in ok(api.get("/tasks/new"))["versions"]] == [2]
    linc("delete old", input="y\n")
    assert api.get("/tasks/old").status_code == 404


def test_what_the_service_says_of_rows_is_said_of_lines(api, linc, tmp_path):
    (tmp_path / "a.csv").write_text("text,label\n\nsame,x\nb,y\nc,x\nsame,y\n")
    warnings = linc("calibrate lines a.csv --shots 0").stderr
    assert "line 3" in warnings
    assert "line 6" in warnings
    (tmp_path / "b.csv").write_text("text,label\nd,nope\ne,x\nf,neither\n")
    error = linc("evaluate lines b.csv", 1).stderr
    assert "line 2" in error
    assert "line 4" in error


def test_figures_and_promises_are_those_of_the_service(api, linc, tmp_path):
    write_rows(tmp_path / "a.csv", TICKETS[0], [row.values() for row in TICKETS[:44]])
    shown = linc("calibrate figures a.csv").stdout
    made = ok(api.get("/tasks/figures/versions/1"))
    assert made["verdict"]["text"] in shown
    assert f"commonest answer would be {made['metrics']['majority_accuracy']:.0%}" in shown
    assert all(f"\n{label} " in shown for label in LABELS)

    write_rows(tmp_path / "b.csv", TICKETS[0], [row.values() for row in TICKETS[44:50]])
    evaluated = linc("evaluate figures b.csv").stdout
    request = {"task": "figures", "inputs": [], "target_precision": 0.95}
    more = ok(api.post("/predict", json=request))["guarantee"]["more_examples"]
    (promise,) = linc("predict figures hi --target-precision 0.95").stderr.splitlines()[-1:]
    assert f"Label about {more} more" in promise
    assert promise in evaluated


def test_files_carry_flags_cuts_probabilities_and_neighbours(api, linc, tmp_path):
    write_rows(tmp_path / "a.csv", TICKETS[0], [row.values() for row in TICKETS])
    linc("calibrate rare a.csv --max-text-tokens 50 --method wide")
    texts = ["hello", "word " * 200_000, ""]
    write_rows(tmp_path / "in.csv", ["n", "text"], enumerate(texts))
    promise = "--positive-label billing --target-recall 0.99"
    done = linc(f"predict rare in.csv -o out.csv --probabilities {promise}")
    assert "Every row is flagged" in done.stderr
    assert "1 rows were long" in done.stderr
    rows, each = csv_rows(tmp_path / "out.csv"), [f"probability_{label}" for label in LABELS]
    assert list(rows[0])[2:] == [*RELEASED_COLUMNS, "flagged", "truncated", "unfamiliar", *each]
    assert [(row["flagged"], row["truncated"]) for row in rows] == [
        ("true", "false"),
        ("true", "true"),
        ("true", "false"),
    ]
    (expected,) = probabilities(api, "rare", ["hello"])
    assert [float(rows[0][name]) for name in each] == pytest.approx([*map(expected.get, LABELS)])

    body = {"task": "rare", "inputs": texts, "positive_label": "billing", "target_recall": 0.99}
    job = finished(api, ok(api.post("/batches", json=body), 202)["id"])
    reply = api.get(f"/jobs/{job['id']}/results?format=csv&probabilities=true")
    served = list(csv.DictReader(io.StringIO(reply.text)))
    assert list(served[0])[8:] == ["error", "flagged", "truncated", "unfamiliar", *each]
    for name in ("label", "flagged", "truncated"):
        assert [row[name] for row in served][:2] == [row[name] for row in rows][:2]
    assert float(served[0][each[0]]) == pytest.approx(expected[LABELS[0]])

    linc(f"predict rare '{TICKETS[5]['text']}' --neighbours 2 -o near.jsonl")
    assert json.loads((tmp_path / "near.jsonl").read_text())["neighbours"][0]["id"] == "r5"
    shown = linc(f"predict rare '{TICKETS[5]['text']}' --neighbours 2 --probabilities").stdout
    assert all(f"\n{name} " in shown for name in ("r5", *LABELS))


def test_several_labels_a_row_go_in_and_come_out(api, linc, tmp_path):
    rows = [[r["id"], r["text"], r["label"] + ";question" * ("?" in r["text"])] for r in TICKETS]
    write_rows(tmp_path / "a.csv", ["id", "text", "label"], rows[:90])
    write_rows(tmp_path / "b.csv", ["id", "text", "label"], rows[90:])
    assert "Micro-F1" in linc("calibrate many a.csv --label-separator ';' --shots 0").stdout
    assert "From 22 unseen rows" in linc("evaluate many b.csv --label-separator ';'").stdout
    linc("correct many r0 ''")
    linc("correct many r1 billing question")
    assert [stored(api, "many")[name] for name in ("r0", "r1")] == [[], ["billing", "question"]]

    linc("predict many b.csv -o out.csv")
    body = {"task": "many", "inputs": [row[1] for row in rows[90:]]}
    expected = [row["labels"] for row in ok(api.post("/predict", json=body))["predictions"]]
    assert [json.loads(row["labels"]) for row in csv_rows(tmp_path / "out.csv")] == expected
    job = finished(api, ok(api.post("/batches", json=body), 202)["id"])
    served = csv.DictReader(io.StringIO(api.get(f"/jobs/{job['id']}/results?format=csv").text))
    assert [json.loads(row["labels"]) for row in served] == expected
    assert "coverage" in linc("predict many hello --coverage 0.9", 1).stderr
