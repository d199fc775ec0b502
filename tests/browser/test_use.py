"""Putting a version to work."""

import os
import subprocess
import sys

from playwright.sync_api import expect

from testbed.processes import ROOT, wait_until
from tests.browser.visitor import KEY, as_csv, clear_rows, label_next
from tests.support import add, calibrate, finished, ok, predict


def test_a_backend_that_fails_midway(visitor, api, instant):
    calibrate(api, "mail", clear_rows(60))
    visitor.open("tasks/mail/use")
    visitor.field("Text").fill(clear_rows(1)[0]["text"])
    visitor.press("Try it")
    visitor.sees("Nearest examples")
    instant.http.post("/fault", json={"mode": "garbage"})
    visitor.press("Try it")
    expect(visitor.page.get_by_role("alert")).to_contain_text("The model's answers make no sense")
    visitor.sees_no("Nearest examples")

    texts = [row["text"] for row in clear_rows(80, start=100)]

    def label_until_it_pauses():
        visitor.choose_file("new.csv", as_csv([["text"], *([text] for text in texts)]))
        instant.http.post("/fault", json={"mode": "garbage", "after": 4})
        visitor.press("Label 80 rows")
        visitor.sees("of 80 rows · paused")

    label_until_it_pauses()
    visitor.page.reload()
    visitor.sees("The work goes on by itself")
    visitor.check_screen()
    instant.http.post("/fault", json={})
    assert [row["text"] for row in visitor.download_csv() if row["label"]] == texts

    visitor.follow("← Back to mail")
    label_until_it_pauses()
    visitor.press("Cancel")
    visitor.sees("Cancelled.")
    found = visitor.download_csv()
    assert [row["text"] for row in found] == texts
    assert found[-1]["error"] == "The job ended before it came to this row."


def test_a_slow_answer_never_stands_for_a_later_text(visitor, api):
    calibrate(api, "mail", clear_rows(80))
    off_topic = " ".join(["Jupiter has moons"] * 30)
    (row,) = predict(api, "mail", [off_topic], target_precision=0.95)["predictions"]
    assert row["reason"] == "unfamiliar_text"
    visitor.open("tasks/mail/use")
    visitor.page.route("**/predict", lambda route: None, times=1)  # never answered
    visitor.field("Text").fill(clear_rows(1)[0]["text"])
    visitor.press("Try it")
    visitor.sees("Reading…")
    with visitor.page.expect_event("requestfailed"):
        visitor.field("Text").fill(off_topic)
    visitor.press("Try it")
    visitor.sees("Unfamiliar: do not trust a label")
    assert "%" not in visitor.page.locator("section", has_text="Try a text").inner_text()


def test_the_calls_to_copy_work(visitor, api):
    calibrate(api, "mail", clear_rows(20))
    visitor.open("tasks/mail/use")
    visitor.sees("Call it from a program")
    visitor.check_screen()
    curl, python = visitor.page.locator("pre").all_inner_texts()
    for command in (["sh", "-c", curl], [sys.executable, "-c", python]):
        variables = os.environ | {"LINC_API_KEY": KEY}
        done = subprocess.run(command, env=variables, cwd=ROOT, capture_output=True, text=True)
        assert "billing" in done.stdout or "delivery" in done.stdout, done.stderr


def test_flagging_a_label_and_making_a_student(visitor, api):
    calibrate(api, "fast", clear_rows(70))
    new = clear_rows(120, start=100)
    file = as_csv([["text"], *([row["text"]] for row in new)])
    visitor.open("tasks/fast/use")
    visitor.text("Make a student from a file").click()
    visitor.choose_file("pile.csv", file, place=1)
    visitor.press("Make a student")
    visitor.sees("Student's share")

    visitor.follow("Use")
    name, content = visitor.download("Download the student")
    assert (name.endswith(".student"), content[:2]) == (True, b"PK")
    visitor.text("Or find the rows of one label").click()
    visitor.field("Label to find").select_option("billing")
    visitor.sees("are flagged, and they hold at least 90%")
    visitor.choose_file("pile.csv", file)
    visitor.press("Label 120 rows")
    found = visitor.download_csv()
    assert {row["label"] for row in found if row["flagged"] == "true"} == {"billing"}
    assert "student" in {row["answered_by"] for row in found}


def test_a_file_without_a_promise_leads_to_labelling_its_own_rows(visitor, api):
    calibrate(api, "small", clear_rows(20))
    file = as_csv([["text"], *([row["text"]] for row in clear_rows(30, start=100))])
    visitor.open("tasks/small/use")
    visitor.choose_file("new.csv", file)
    visitor.press("Label 30 rows")
    visitor.sees("These labels come with no promise.")
    visitor.check_screen()
    visitor.press("Label random rows of this file")
    label_next(visitor)
    wait_until(lambda: ok(api.get("/tasks/small/progress"))["measured"] == 1)


def test_every_earlier_file_is_listed_by_its_name(visitor, api):
    calibrate(api, "daily", clear_rows(20), method="none")
    for day in range(1, 9):
        query = {"task": "daily", "filename": f"May {day}.csv", "keep_file": True}
        finished(api, ok(api.post("/batches", params=query, content="text\nhello"), 202)["id"])
    add(api, "daily")
    visitor.open("tasks/daily/use")
    visitor.sees("May 8.csv")
    visitor.text("2 older").click()
    visitor.follow("May 1.csv")
    visitor.sees("This is from version 1, and version 2 is in use now")


def test_a_rollback_elsewhere_is_followed(visitor, api):
    calibrate(api, "undone", clear_rows(20), method="none")
    add(api, "undone")
    visitor.open("tasks/undone/use")
    visitor.field("Text").fill("invoice")
    ok(api.put("/tasks/undone/active", json={"version": 1}))
    visitor.press("Try it")
    visitor.sees("Version 1 is in use now, and it answered")
    visitor.page.evaluate("dispatchEvent(new Event('focus'))")  # as on coming back to this tab
    visitor.sees("Version 1 in use")
