"""Reading files for a browser, giving them back labelled, and a version's findings."""

import io
import json

import openpyxl
import pytest

from linc import Client
from service.backends.factory import create_backend
from service.settings import Settings
from testbed.processes import ROOT
from tests.support import (
    TICKETS,
    calibrate,
    csv_rows,
    everything_stored,
    finished,
    ok,
    on_sqlite_only,
    predict,
    refused,
    serving,
)

MAIL = 'Ref,Body,label\n=1+1,"Late, again",zebra-mark\n2,,b\n3,Refund me,c,spilt\n4,Thanks,d\n'


@pytest.fixture(scope="module")
def api(instant_process, new_database):
    backend = create_backend(Settings(backend="vllm", backend_url=instant_process.url))
    limits = {"batch_chunk_rows": 2, "max_batch_bytes": 2_000_000}
    with serving(backend, new_database(), **limits) as client:
        calibrate(client, "tickets", TICKETS[:110])
        yield client


def send(api, path, content, filename="rows.csv", headers=None, **query):
    return api.post(path, params={"filename": filename, **query}, content=content, headers=headers)


def kept_batch(api, task="tickets", **more):
    reply = send(
        api, "/batches", MAIL, "Café.csv", task=task, text_column="Body", keep_file=True, **more
    )
    return finished(api, ok(reply, 202)["id"])["id"]


@on_sqlite_only
@pytest.mark.parametrize(
    ("content", "titles", "rows"),
    [
        ("Body;Team\nLate, again;a\nHi, all;b\n", ["Body", "Team"], 2),
        ("My export\n\nBody,Team\nLate,a\nHi,\nBye,\n", ["Body", "Team"], 3),
        ("My export,,\nRef,Body,Team\n1,Late,a\n2,Hi,b\n", ["Ref", "Body", "Team"], 2),
        (",Body,Team\n0,Late,a\n1,Hi,b\n", ["", "Body", "Team"], 2),
        ("Body\nLate, again\nHi\nBye\n", ["Body"], 3),
        ("Body\nLate, again\nHi, all\nBye, now\n", ["Body"], 3),
        ("Body,Team\nLate,\nHi,\n", ["Body", "Team"], 2),
    ],
)
def test_a_preview_finds_the_header(api, content, titles, rows):
    found = ok(send(api, "/files/preview", content))
    assert ([column["name"] for column in found["columns"]], found["rows"]) == (titles, rows)


@on_sqlite_only
@pytest.mark.parametrize(
    "content", ["Late again\nCall me\n", "Late,billing\nBye,billing\n", "1,Late\n2,Bye\n"]
)
def test_a_preview_asks_where_the_first_row_may_be_no_header(api, content):
    refused(send(api, "/files/preview", content), 422, "unclear_header")
    counts = [ok(send(api, "/files/preview", content, header=on))["rows"] for on in (True, False)]
    assert counts == [1, 2]


@on_sqlite_only
def test_a_preview_describes_each_column(api):
    found = ok(send(api, "/files/preview", '[{"a": "xx", "b": 1}, {"a": "xxxx"}]', "rows.json"))
    assert found["first_rows"] == [["xx", "1"], ["xxxx", ""]]
    assert found["columns"] == [
        {"name": "a", "filled": 2, "distinct": 2, "mean_length": 3},
        {"name": "b", "filled": 1, "distinct": 1, "mean_length": 1},
    ]


@on_sqlite_only
@pytest.mark.parametrize(
    ("content", "name", "code"),
    [
        ("", "a.csv", "no_rows"),
        ("Body,Team\n", "a.csv", "no_rows"),
        ("[]", "a.json", "no_rows"),
        ("{", "a.jsonl", "unreadable_file"),
        ("text\na", "a.xlsx", "unreadable_file"),
        (b"\xd0\xcf\x11\xe0", "a.xls", "unreadable_file"),
        ("text\né".encode("cp1252"), "a.csv", "wrong_encoding"),
    ],
)
def test_a_file_that_cannot_be_previewed(api, content, name, code):
    refused(send(api, "/files/preview", content, name), 422, code)


@on_sqlite_only
def test_a_partly_labelled_file_gives_its_examples(api):
    content = "Subject,Body,Team\nHi,Late,a; b\nYo,Thanks,\n"
    query = {"field": ["Subject", "text"], "text_column": "Body", "label_column": "Team"}
    assert "line 3" in refused(send(api, "/files/examples", content, **query), 422, "missing_field")
    query |= {"skip_unlabelled": True, "label_separator": ";"}
    found = ok(send(api, "/files/examples", content, **query))
    assert found["examples"] == [{"Subject": "Hi", "text": "Late", "label": ["a", "b"]}]
    assert found["unlabelled"] == 1


def test_a_kept_file_comes_back_with_its_labels(api, monkeypatch):
    monkeypatch.setattr("service.store.job_files.PART_BYTES", 16)
    job, again = (kept_batch(api, headers={"Idempotency-Key": "once"}) for _ in range(2))
    assert job == again
    reply = api.get(f"/jobs/{job}/file")
    assert reply.headers["content-disposition"].endswith("Caf%C3%A9-labelled.csv")
    late, blank, spilt, thanks = csv_rows(reply.content)
    assert (late["Ref"], late["Body"], late["label"]) == ("'=1+1", "Late, again", "zebra-mark")
    expected = predict(api, "tickets", ["Late, again", "Thanks"])["predictions"]
    assert [row["predicted_label"] for row in (late, thanks)] == [row["label"] for row in expected]
    assert blank["error"] == "There is no text in line 3."
    assert spilt["error"].startswith("Line 4 has 4 cells")
    sheet = openpyxl.load_workbook(io.BytesIO(api.get(f"/jobs/{job}/file?format=xlsx").content))
    assert (sheet.active["A2"].value, sheet.active["A2"].data_type) == ("=1+1", "s")

    ok(api.delete(f"/jobs/{job}/file"), 204)
    refused(api.get(f"/jobs/{job}/file"), 404, "no_kept_file")
    assert api.get(f"/jobs/{job}/results").text.count("\n") == 4


@on_sqlite_only
def test_a_kept_file_gets_all_of_a_rows_labels(api):
    calibrate(api, "several", [row | {"label": [row["label"], "any"]} for row in TICKETS[:16]])
    job = kept_batch(api, "several")
    late, *_ = csv_rows(api.get(f"/jobs/{job}/file").content)
    (expected,) = predict(api, "several", [late["Body"]])["predictions"]
    assert json.loads(late["labels"]) == expected["labels"]
    ok(api.delete("/tasks/several"), 204)


def test_a_file_is_kept_only_when_asked_and_goes_with_its_task(api):
    calibrate(api, "brief")
    reply = send(api, "/batches", MAIL, task="brief", text_column="Body")
    refused(api.get(f"/jobs/{finished(api, ok(reply, 202)['id'])['id']}/file"), 404, "no_kept_file")
    assert "zebra-mark" not in everything_stored(api.database_url)
    kept_batch(api, "brief")
    assert "zebra-mark" in everything_stored(api.database_url)
    ok(api.delete("/tasks/brief"), 204)
    assert "zebra-mark" not in everything_stored(api.database_url)


@on_sqlite_only
def test_findings_agree_with_predictions(api):
    found = ok(api.get("/tasks/tickets/versions/1/findings"))
    metrics = found["metrics"]
    for promise in found["promises"]:
        target = promise.pop("target_precision")
        served = predict(api, "tickets", [], target_precision=target)
        assert promise == served["guarantee"] | {
            name: served[name] for name in ("warnings", "parent_guarantee")
        }
    accuracy = pytest.approx(metrics["calibrated"]["accuracy"], abs=0.01)  # that one is weighted
    assert found["curve"][-1] == {"share": 1, "precision": accuracy}
    sizes = [group["rows"] for group in found["reliability"]]
    assert (sum(sizes), min(sizes) >= 25, len(sizes)) == (metrics["examples"], True, 4)
    rows = {row["id"]: row for row in TICKETS}
    assert found["disputed"]
    for row in found["disputed"]:
        assert {"id": row["id"], "label": row["label"], **row["fields"]} == rows[row["id"]]


@on_sqlite_only
def test_the_client_reaches_these_routes(api, tmp_path):
    file, output = ROOT / "examples" / "tickets.csv", tmp_path / "labelled.xlsx"
    with Client(str(api.base_url)) as client:
        assert (client.me().keys_required, client.me().key) == (False, None)
        assert client.preview_file(file).rows == len(TICKETS)
        made = client.calibrate("few", client.examples_in_file(file).examples[:12])
        assert client.findings("few", made.version).metrics == made.metrics
        assert client.task("few").versions[0].few_examples
        job = client.label_file("few", file.with_name("new-tickets.csv"))
        finished(api, job.id)
        client.save_labelled_file(job.id, output)
        client.delete_kept_file(job.id)
    assert next(openpyxl.load_workbook(output).active.values)[:3] == ("id", "text", "label")


@on_sqlite_only
def test_giving_a_row_back_can_spare_its_answer(api):
    ok(api.post("/tasks/held/pool", json={"inputs": [{"id": "a", "text": "Late"}]}))
    ok(api.post("/tasks/held/answers", json={"answers": [{"id": "a", "label": "x"}]}))
    ok(api.delete("/tasks/held/answers/a?keep_answer=true"), 204)
    assert ok(api.get("/tasks/held/pool"))["items"][0]["label"] == "x"


@on_sqlite_only
def test_an_oversized_import_is_not_sent_to_batches(api):
    detail = refused(api.post("/tasks/big/import", content=b" " * 2_000_001), 413, "body_too_large")
    assert "LINC_MAX_BATCH_BYTES" in detail
    assert "/batches" not in detail


@on_sqlite_only
def test_pages_forbid_framing_and_serve_only_their_own_files(api):
    for path in ("/", "/docs"):
        policy = api.get(path).headers["content-security-policy"]
        assert "frame-ancestors 'none'" in policy
        assert "unsafe" not in policy
    for path in (
        "%2E%2E/page.py",
        "examples/%2E%2E%2Fpyproject.toml",
        "examples/__init__.py",
        "%00",
    ):
        assert api.get(f"/static/{path}").status_code == 404
