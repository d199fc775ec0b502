"""Rows go into a pool and come out again, and a task's life reaches them."""

from tests.labelling.conftest import CLEAR, LABELS, Desk
from tests.support import csv_rows, everything_stored, finished, ok, refused, results, warning_codes

SHEET = 'Survey of May\n\nRef;Body;Stars\n1;"Späte; LIEFERUNG";2\n2;;5\n3;=1+1;4\n4;50% off;1\n'


def upload(api, task, content, **query):
    headers = {"Content-Type": "text/csv"}
    return api.post(f"/tasks/{task}/pool", content=content, params=query, headers=headers)


def table(api, task, **query):
    reply = api.get(f"/tasks/{task}/pool/file", params=query)
    assert reply.status_code == 200, reply.text
    return csv_rows(reply.content)


def test_a_file_keeps_its_columns_and_can_be_searched(api):
    added = ok(upload(api, "sheet", SHEET, text_column="Body", labels="late, other"))
    assert (added["added"], added["unusable"], added["total"]) == (3, 1, 3)
    assert "line 5" in added["warnings"][0]["detail"]
    again = ok(upload(api, "sheet", SHEET, text_column="Body"))
    assert (again["added"], again["duplicates"], again["total"]) == (0, 3, 3)

    def found(words):
        return ok(api.get("/tasks/sheet/pool", params={"q": words}))["items"]

    (row,) = found("lieferung SPÄTE")
    assert row["columns"] == {"Ref": "1", "Body": "Späte; LIEFERUNG", "Stars": "2"}
    assert [each["fields"] for each in found("%")] == [{"text": "50% off"}]
    ok(api.post("/tasks/sheet/answers", json={"answers": [{"id": row["id"], "label": "late"}]}))
    first, textless, formula, _ = table(api, "sheet")
    assert (textless["Ref"], textless["Body"], textless["label"]) == ("2", "", "")
    assert first == row["columns"] | {"label": "late", "labelled_by": "person"}
    assert (formula["Body"], formula["label"]) == ("'=1+1", "")
    assert ok(api.post("/tasks/sheet/queue"))["labels"] == ["late", "other"]


def test_repeats_within_an_upload_are_rows_and_a_repeated_upload_adds_none(api):
    inputs = ["a", "A ", {"id": 1, "text": "a"}, {"id": 1, "text": "b"}, {"text": "a", "day": 2}]
    added = ok(api.post("/tasks/repeats/pool", json={"inputs": inputs}))
    assert (added["added"], added["duplicates"]) == (5, 0)
    assert warning_codes(added) == {"repeated_ids"}
    assert ok(api.post("/tasks/repeats/pool", json={"inputs": inputs}))["added"] == 0
    page = ok(api.get("/tasks/repeats/pool", params={"limit": 3}))
    rest = ok(api.get("/tasks/repeats/pool", params={"cursor": page["next"]}))
    assert [row["fields"]["text"] for row in page["items"] + rest["items"]] == [
        "a",
        "A ",
        "a",
        "b",
        "a",
    ]


def test_a_refused_upload_leaves_nothing(api):
    broken = b"text\n" + b"fine\n" * 9000 + b"\xff\xfe\n"
    refused(upload(api, "refused", broken), 422, "wrong_encoding")
    refused(upload(api, "refused", "body\nfine\n"), 422, "missing_column")
    refused(api.post("/tasks/refused/pool", json={"inputs": [{"body": "x"}]}), 422, "no_rows")
    twice = {"inputs": ["x"], "labels": ["a", "a"]}
    refused(api.post("/tasks/refused/pool", json=twice), 422, "duplicate_label")
    refused(api.post("/tasks/refused/queue"), 404, "unknown_task")


def test_another_template_is_refused_by_name(new_desk):
    desk = new_desk(10)
    other = {"template": "Q: {question}\nA: {label}"}
    for route in ("/pool", "/fit"):
        refused(desk.api.post(desk.path(route), json=other), 422, "pool_fields")


def test_a_task_with_only_a_pool_is_listed_and_can_be_deleted(api, new_desk):
    desk = new_desk(40)
    desk.label(10, rounds=2)
    expected = {"task": desk.task, "active_version": None, "versions": [], "pool_rows": 40}
    listed = ok(api.get("/tasks", params={"limit": 1000}))["items"]
    assert any(task.items() >= expected.items() for task in listed)
    ok(api.delete(desk.path()), 204)
    refused(api.get(desk.path()), 404, "unknown_task")
    assert everything_stored(api.database_url).count(desk.task) == 1  # its name


def test_deleting_the_pool_leaves_the_version(api, new_desk):
    desk = new_desk(100)
    desk.label(40)
    desk.post("/fit")
    ok(api.delete(desk.path("/pool")), 204)
    refused(api.post(desk.path("/queue")), 404, "no_pool")
    body = {"task": desk.task, "inputs": [desk.rows[0]["text"]], "neighbours": 2}
    assert len(ok(api.post("/predict", json=body))["predictions"][0]["neighbours"]) == 2
    assert len(desk.examples()) == 40


def test_erasure_reaches_the_pool_its_answers_and_the_learners_prompt(api, world):
    rows = [row | {"text": f"{row['text']} secret{row['id']}."} for row in world.draw(CLEAR, 60)]
    desk = Desk(api, [*rows, rows[0] | {"id": "copy"}], labels=LABELS)
    desk.answer(rows[:45])
    desk.queue(1, wait=True)
    made = desk.post("/fit")
    shown = next(row for row in rows if row["text"] == made["config"]["demonstrations"][0]["text"])
    gone = {row["id"]: row for row in (rows[0], rows[59], shown)}
    for name in gone:
        ok(api.delete(desk.path(f"/examples/{name}"), params={"force": True}), 204)
    desk.queue(1, wait=True)
    desk.post("/fit")
    stored = everything_stored(api.database_url)
    assert not any(f"secret{name}." in stored for name in gone)
    progress = desk.get("/progress")
    assert (progress["rows"], progress["labelled"]) == (60 - len(gone), 46 - len(gone))


def test_an_id_with_two_texts_is_not_erased_by_guessing(api, world, new_desk):
    desk = new_desk(30)
    examples = world.draw(CLEAR, 30)
    name = examples[0]["id"] = desk.rows[0]["id"]
    ok(api.post("/calibrate", json={"task": desk.task, "examples": examples, "shots": 0}))
    desk.answer(desk.rows[:1])
    desk.post("/fit")
    assert len(desk.examples()) == 31
    refused(api.delete(desk.path(f"/examples/{name}")), 409, "ambiguous_id")
    ok(api.delete(desk.path(f"/pool/{name}")), 204)
    assert desk.examples()[name]["text"] == examples[0]["text"]
    assert (len(desk.examples()), desk.get("/pool")["total"]) == (30, 29)


def test_renames_and_corrections_reach_the_answers(new_desk):
    desk = new_desk(100)
    labelled = desk.label(40)
    assert "first" in desk.post("/fit", rename_labels={"label0": "first"})["labels"]
    item = next(item for item in labelled if desk.truth[item["id"]] == "label2")
    correction = {"id": item["id"], **item["fields"], "label": "label3"}
    desk.post("/examples", examples=[correction], rename_labels={"label1": "second"})
    assert desk.post("/fit")["labels"] == ["first", "second", "label2", "label3"]
    answers = {row["id"]: row["label"] for row in desk.get("/pool", status="labelled")["items"]}
    assert answers == {name: row["label"] for name, row in desk.examples().items()}
    assert answers[item["id"]] == "label3"


def test_export_and_import_carry_the_pool_and_its_sample(api, new_desk, world):
    desk = new_desk(120, demonstrations=world.draw(CLEAR, 4))
    desk.label(60)
    exported = api.get(desk.path("/export")).content
    assert ok(api.post("/tasks/moved/import", content=exported))["pool_rows"] == 120
    assert ok(api.get("/tasks/moved/progress")) == desk.get("/progress")
    assert table(api, "moved") == table(api, desk.task)
    assert ok(api.post("/tasks/moved/fit"))["metrics"] == desk.post("/fit")["metrics"]


def test_a_batch_labels_the_pool_and_a_persons_label_wins(api, new_desk, world):
    desk = new_desk(120)
    refused(api.post("/batches", json={"task": desk.task, "pool": True}), 409, "no_active_version")
    labelled = {item["id"] for item in desk.label(60)}
    desk.post("/fit")
    odd = next(row for row in desk.rows if row["id"] not in labelled)
    desk.post("/answers", answers=[{"id": odd["id"], "label": "odd"}])
    job = ok(api.post("/batches", json={"task": desk.task, "pool": True}), 202)
    assert finished(api, job["id"])["status"] == "succeeded"
    found = {row["id"]: row for row in results(api, job["id"])}
    assert list(found) == list(desk.truth)
    by_person = {name for name, row in found.items() if row["labelled_by"] == "person"}
    assert (by_person, found[odd["id"]]["label"]) == ({*labelled, odd["id"]}, "odd")
    assert sum(row["label"] == desk.truth[name] for name, row in found.items()) > 105
    rows = table(api, desk.task, job=job["id"])
    assert [(row["id"], row["label"]) for row in rows] == [
        (n, r["label"]) for n, r in found.items()
    ]
    other = new_desk(5)
    refused(api.get(other.path("/pool/file"), params={"job": job["id"]}), 409, "not_a_pool_batch")
