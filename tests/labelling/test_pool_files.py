"""A file goes into a pool with its labels, comes out whole, and can go in again."""

import io
import json
import uuid
from datetime import date, datetime, timedelta
from decimal import Decimal

import openpyxl
import pandas
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from linc import Client
from tests.support import (
    csv_rows,
    everything_stored,
    finished,
    ok,
    on_sqlite_only,
    refused,
    warning,
    warning_codes,
)


class Pool:
    def __init__(self, api):
        self.api, self.task = api, uuid.uuid4().hex
        self.path = f"/tasks/{self.task}"

    def send(self, content, name="a.csv", **query):
        query["filename"] = name
        return self.api.post(f"{self.path}/pool", content=content, params=query)

    def add(self, *file, **query):
        return ok(self.send(*file, **query))

    def download(self, **query):
        reply = self.api.get(f"{self.path}/pool/file", params=query)
        assert reply.status_code == 200, reply.text
        return reply.content

    def rows(self):
        return ok(self.api.get(f"{self.path}/pool"))["items"]

    def labels(self):
        return [row["label"] for row in self.rows()]

    def answer(self, place, label):
        answers = [{"id": self.rows()[place]["id"], "label": label}]
        ok(self.api.post(f"{self.path}/answers", json={"answers": answers, "labeller": "Ann"}))


@pytest.fixture
def pool(api):
    made = Pool(api)
    yield made
    api.delete(made.path)


def as_csv(rows):
    return pandas.DataFrame(rows).to_csv(index=False)


@on_sqlite_only
def test_a_files_labels_are_answers_that_are_scored_only_by_chance(api, pool):
    added = pool.add("text,label\nLate,delivery\nCall me,\nLate,billing\nBye,\n")
    assert (added["added"], added["labelled"]) == (4, 2)
    assert [(row["linc_label"], row["labelled_by"]) for row in csv_rows(pool.download())] == [
        ("delivery", "person"),
        ("", ""),
        ("billing", "person"),
        ("", ""),
    ]
    progress = ok(api.get(f"{pool.path}/progress"))
    assert (progress["labelled"], progress["measured"]) == (2, 0)
    queue = ok(api.post(f"{pool.path}/queue", json={"purpose": "measure"}))
    assert {item["fields"]["text"] for item in queue["items"]} == {"Call me", "Bye"}


@on_sqlite_only
@pytest.mark.parametrize(
    ("name", "content", "query", "labels"),
    [
        ("a.csv", "text,label\na,x\nb,", {"read_labels": False}, [None, None]),
        (
            "a.csv",
            "text,Team\na,0\nb,",
            {"label_column": "Team", "rename_label": "0\tx"},
            ["x", None],
        ),
        ("a.csv", "text,Labels,Labels\na,x,y\nb,,", {}, [["x", "y"], None]),
        ("a.csv", "text,label\na,[]\nb,", {"multi_label": True}, [[], None]),
        ("a.csv", 'text,label\na,"[""x""]"\nb,[]', {}, ["x", None]),
        ("a.csv", 'text,label\na,x\nb,"two\nlines"', {}, ["x", None]),
        ("a.csv", "text,label\na,x\nb,X.\nc,y", {}, ["x", "x", "y"]),
        ("a.csv", "text,label\na,north", {"labels": "x,y"}, [None]),
        ("a.csv", "text,label\na,z", {"labels": "x,y", "label_column": "label"}, ["z"]),
        ("a.csv", "text,label,answer\na,x,accept\nb,x,reject", {}, ["x", None]),
        ("a.csv", "text,label,confidence,entropy,error\na,x,0.9,0.1,", {}, [None]),
    ],
)
def test_which_labels_of_a_file_count(pool, name, content, query, labels):
    pool.add(content, name, **query)
    assert pool.labels() == labels


@on_sqlite_only
def test_an_empty_list_stays_a_gap_in_a_pool_of_several_labels_a_row(pool):
    for _ in range(2):
        pool.add('text,labels\na,"[x, y]"\nb,[]')
        assert pool.labels() == [["x", "y"], None]
    assert "'z'" in warning(pool.add("text,label,labelled_by\nb,[],person\nc,z,"), "new_labels")
    assert pool.labels() == [["x", "y"], [], ["z"]]


@on_sqlite_only
def test_a_label_may_be_a_models_and_json_inputs_give_theirs_on_request(api, pool):
    rows = [{"text": "a", "label": "x"}, {"text": "a", "label": "y", "labelled_by": "model"}]
    assert warning_codes(ok(api.post(f"{pool.path}/pool", json={"inputs": rows}))) == {
        "labels_not_read"
    }
    assert pool.labels() == [None, None]
    ok(api.post(f"{pool.path}/pool", json={"inputs": rows, "read_labels": True}))
    pool.add("text,label,labelled_by\nb,y,model")
    found = [(row["label"], row["labelled_by"]) for row in pool.rows()]
    assert found == [("x", "person"), ("y", "model"), ("y", "model")]
    detail = refused(pool.send("text,label,label\nc,x,y"), 422, "one_label_needed")
    assert "line 2" in detail


@on_sqlite_only
@pytest.mark.parametrize("format", ["csv", "xlsx", "parquet", "jsonl"])
def test_a_download_goes_back_in_without_adding_a_row_or_undoing_an_answer(pool, format):
    original = "text,Town,label\n=1+1,Leeds,x\nnothing,,\n,York,\nnothing,,\nnothing,Hull,\n"
    pool.add(original)
    pool.answer(1, "y")
    early = pool.download(format=format)
    pool.answer(0, "z")
    late = pool.download()
    for added in pool.add(early, f"a.{format}"), pool.add(original):
        assert (added["added"], added["labelled"]) == (0, 0)
        assert warning(added, "outdated_labels").startswith("1 of")
    assert pool.download() == late


@on_sqlite_only
def test_labels_that_are_filled_in_later_reach_their_rows(pool):
    pool.add("text,Town,label\na,Leeds,\na,Leeds,\nb,York,x\n")
    assert pool.add("text,Town,label\na,Leeds,\na,Leeds,y\nb,York,x\n")["added"] == 0
    assert pool.labels() == [None, "y", "x"]
    edited = csv_rows(pool.download())
    edited[2]["linc_label"] = "z"
    assert pool.add(as_csv(edited))["labelled"] == 1
    assert pool.labels() == [None, "y", "z"]


@on_sqlite_only
def test_a_batchs_download_has_every_row_and_its_guesses_never_return(api, new_desk):
    desk = new_desk(60)
    desk.post("/pool", inputs=[{"id": "gap", "text": None}, {"id": "last", "text": "Hello"}, ""])
    desk.answer(desk.rows[:30])
    desk.post("/fit")
    job = finished(api, ok(api.post("/batches", json={"task": desk.task, "pool": True}), 202)["id"])
    content = api.get(desk.path("/pool/file"), params={"job": job["id"]}).content
    assert [
        (row["id"], row["labelled_by"], bool(row["error"])) for row in csv_rows(content)[60:]
    ] == [
        ("gap", "", True),
        ("last", "model", False),
        ("", "", True),
    ]
    added = ok(api.post(desk.path("/pool"), params={"filename": "a.csv"}, content=content))
    assert (added["added"], added["labelled"], added["total"]) == (0, 0, 61)


def test_rows_of_no_text_count_nowhere_and_can_be_moved_and_erased(api, pool):
    added = pool.add("id,text,note\n1,,okapi\n2,a,\n3,,\n3,,\n4,b,,spilt\n5,c,\n")
    assert (added["added"], added["unusable"], added["total"]) == (2, 4, 2)
    assert [row["id"] for row in csv_rows(pool.download())] == list("123345")
    queue = ok(api.post(f"{pool.path}/queue", json={"purpose": "fit"}))["items"]
    assert {item["id"] for item in queue} == {row["id"] for row in pool.rows()} == {"2", "5"}
    moved = Pool(api)
    ok(api.post(f"{moved.path}/import", content=api.get(f"{pool.path}/export").content))
    assert moved.download() == pool.download()
    ok(api.delete(moved.path), 204)
    ok(api.delete(f"{pool.path}/examples/1"), 204)
    ok(api.delete(f"{pool.path}/pool/3"), 204)
    assert "okapi" not in everything_stored(api.database_url)
    assert [row["id"] for row in csv_rows(pool.download())] == list("245")


@on_sqlite_only
@pytest.mark.parametrize(
    ("first", "again"),
    [
        ("id,text\n1,a\n007,b\n100000,c\nAB,d", "id,text\n100000.0,c\n1.0,a\n7,b\nab ,d"),
        ("id,text\n1.0,a\n1e+05,b", "id,text\n1,a\n100000,b"),
        (
            "text,n,on,day\na,5,true,2026-03-04\na,6,,",
            ",text,n,on,day\n0,a,5.0,TRUE,2026-03-04T00:00:00\n1,a,6.0,,",
        ),
    ],
)
def test_rows_are_known_again_after_another_tool_has_respelled_them(pool, first, again):
    pool.add(first)
    assert pool.add(again)["added"] == 0
    assert pool.add("id,text,n\n0007,other,\n,a,7")["added"] == 2


@on_sqlite_only
def test_ids_that_a_spreadsheet_has_rounded_do_not_double_the_pool(pool):
    pool.add("id,text\n123456789012345678,a")
    refused(pool.send("id,text\n1.23457E+17,a"), 422, "rounded_ids")


def cells_of(content):
    sheet = openpyxl.load_workbook(io.BytesIO(content)).active
    return [[(cell.value, cell.number_format) for cell in row[:5]] for row in sheet]


@on_sqlite_only
def test_a_workbook_keeps_its_titles_and_formats_and_its_sheet_is_asked_for(pool):
    book, file = openpyxl.Workbook(), io.BytesIO()
    book.active.append(["id", "text", "Sprint", "Sprint", "Sprint.1"])
    book.active.append([7, "Late", 0.25, date(2026, 3, 4), True])
    book.active["A2"].number_format, book.active["C2"].number_format = "00000", "0%"
    book.copy_worksheet(book.active)
    book.save(file)
    refused(pool.send(file.getvalue(), "a.xlsx"), 422, "ambiguous_sheet")
    pool.add(file.getvalue(), "a.xlsx", sheet="Sheet")
    assert pool.rows()[0]["id"] == "00007"
    assert cells_of(pool.download(format="xlsx")) == cells_of(file.getvalue())


@on_sqlite_only
def test_a_wide_table_is_stored_without_the_cells_that_its_rows_lack(pool):
    header = "text" + ",a" * 1_000
    pool.add(f"{header}\nLate,1\n")
    assert pool.rows()[0]["columns"] == {"text": "Late", "a": "1"}
    lines = pool.download().decode("utf-8-sig").split()
    assert lines == [f"{header},label,labelled_by", "Late,1" + "," * 1_001]


def test_parquet_keeps_its_values(pool):
    row = {
        "text": "Late",
        "sent": datetime.fromisoformat("2026-03-04 05:06:07.5+00:00"),
        "took": timedelta(days=1, microseconds=3),
        "price": Decimal("1.10"),
        "raw": b"\xff\x00",
        "score": float("inf"),
        "tags": [1, 2],
    }
    pq.write_table(pa.Table.from_pylist([row]), file := io.BytesIO())
    pool.add(file.getvalue(), "a.parquet")
    found = pq.read_table(io.BytesIO(pool.download(format="parquet")), use_threads=False)
    assert found.to_pylist() == [row | {"label": None, "labelled_by": None}]


@on_sqlite_only
def test_the_client_counts_repeats_in_more_rows_than_a_request_takes(api, pool, monkeypatch):
    monkeypatch.setattr("linc.rows.MAX_INPUTS", 2)
    with Client(str(api.base_url)) as client:
        for added in (5, 0):
            assert client.add_to_pool(pool.task, ["nothing"] * 5, labels=["x", "y"]).added == added
        assert client.queue(pool.task, purpose="measure").labels == ["x", "y"]
    assert json.loads(pool.download(format="json"))[4]["text"] == "nothing"
