"""The workbench in a real browser, behind a root path and a key."""

import io
import os
import re
import subprocess
import sys

import openpyxl
from playwright.sync_api import expect

from testbed.processes import ROOT, wait_until
from tests.browser.visitor import KEY, as_csv, clear_rows
from tests.support import TICKETS, add, calibrate, evaluate, ok, predict, stored

MARKUP = "<img src=x onerror=\"document.title='run'\">"
ARABIC, HEBREW = "فاتورة", "איפה החבילה שלי?"


def workbook(**sheets):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(file)
    return file.getvalue()


def test_from_a_labelled_workbook_to_a_labelled_file(visitor, api):
    rows = [[row["text"], row["label"], "Leeds"] for row in clear_rows(130, labels=(0, 1))]
    rows[41][1] = 0
    mail = [["Exported on Monday"], [], ["Message", "Team", "Town"], *rows]
    visitor.open()
    visitor.sees("Example file with labels")
    visitor.check_screen()
    visitor.choose_file("Our mail.xlsx", workbook(Notes=[["Read me"], ["Hello"]], Mail=mail))
    expect(visitor.field("Sheet")).to_have_value("Mail")
    expect(visitor.field("Text column")).to_have_value("Message")
    visitor.field("Label column").select_option("Team")
    visitor.text("Rename the labels").click()
    visitor.field("Name for 0").fill("billing")
    visitor.field("Name for 1").fill("delivery")
    visitor.check_screen("dark")
    visitor.press("Create the task")

    visitor.sees("of your rows by itself")
    visitor.check_screen()
    visitor.page.get_by_label(f"Right label for: {rows[41][0]}").select_option("delivery")
    visitor.press("Save the corrections")
    visitor.sees("About version 2")
    labels = {row["text"]: row["label"] for row in stored(api, "Our-mail").values()}
    assert labels == {row["text"]: row["label"] for row in clear_rows(130)}

    slider = visitor.page.get_by_role("slider")
    slider.press("End")
    visitor.sees("There are too few examples to show it. Label about")
    slider.press("Home")
    visitor.follow("Use")
    visitor.sees("Try a text")
    visitor.sees("at least 70% of those are right")
    new = [
        ["Ref", "Body", "Café"],
        *([f"=A{n}", row["text"], "é"] for n, row in enumerate(clear_rows(25))),
    ]
    visitor.choose_file("new.csv", as_csv(new, ";", "cp1252"))
    visitor.field("Encoding").select_option("cp1252")
    visitor.press("Label 25 rows")
    visitor.sees("Download for Excel")
    visitor.page.reload()
    name, content = visitor.download("Download for Excel")
    visitor.check_screen("dark")
    header, *lines = openpyxl.load_workbook(io.BytesIO(content)).active.values
    assert (name, header[3:6]) == ("new-labelled.xlsx", ("label", "confidence", "entropy"))
    assert [list(line[:3]) for line in (header, *lines)] == new
    assert [line[3] for line in lines] == [row["label"] for row in clear_rows(25)]


def test_the_page_asks_about_the_sheet_the_header_and_bad_rows(visitor, api):
    rows = [[row["text"], row["label"]] for row in clear_rows(20)]
    visitor.open()
    visitor.choose_file("mail.xlsx", workbook(May=[["Body", "Team"], *rows], June=rows[:5]))
    visitor.sees("Several sheets have rows")
    visitor.field("Sheet").select_option("June")
    visitor.field("The first row is").select_option("false")
    visitor.sees("5 rows")
    visitor.press("Choose another")
    visitor.choose_file("mail.csv", as_csv([["text", "label"], *rows, ["", "billing"]]))
    visitor.press("Create the task")
    visitor.sees("tick the box to leave them out")
    visitor.field("Leave out the 1 row that cannot be used").check()
    visitor.press("Create the task")
    visitor.sees("About version 1")
    assert len(stored(api, "mail")) == 20


def test_a_partly_labelled_file_goes_to_the_pool_and_is_not_scored(visitor, api):
    def partly_labelled(start, labels):
        rows = [list(row.values()) for row in clear_rows(12, labels, start)]
        return as_csv([["Body", "Topic"], *rows, *([f"gap {start + n}", "[]"] for n in range(8))])

    visitor.open()
    visitor.choose_file("part.csv", partly_labelled(0, labels=(0, "delivery")))
    visitor.sees("8 rows without a label")
    visitor.text("Rename the labels").click()
    visitor.field("Name for 0").fill("billing")
    visitor.press("Create the task")
    visitor.sees("12 labels kept as answers")
    assert ok(api.get("/tasks/part/progress"))["by_label"] == {"billing": 6, "delivery": 6}
    visitor.press("Make a version")
    visitor.sees("About version 1")

    visitor.follow("Add rows")
    visitor.choose_file("more.csv", partly_labelled(100, labels=("billing", "delivery")))
    visitor.sees("8 rows without a label")
    visitor.sees_no("They were picked at random")
    visitor.field("What to do with the labelled rows").select_option("evaluate")
    visitor.press("Add the rows")
    visitor.sees("A test needs a label on every row")
    visitor.field("What to do with the labelled rows").select_option("examples")
    visitor.press("Add the rows")
    visitor.sees("About version 2")
    rows = stored(api, "part").values()
    assert len(rows) == 24
    assert not any(row["representative"] for row in rows if int(row["text"].split()[-1]) >= 100)


def test_from_an_unlabelled_file_to_a_download(visitor, api):
    truth = {row["text"]: row["label"] for row in clear_rows(60)}
    page, shown = visitor.page, visitor.page.get_by_role("group", name="Text")

    def key(name):
        """Returns the row that was on the screen."""
        before = shown.inner_text()
        page.keyboard.press(name)
        expect(shown).not_to_have_text(before)
        return before

    visitor.open()
    visitor.choose_file(
        "pile.csv", as_csv([["Body", "Town"], *([text, text[-2:]] for text in truth)])
    )
    visitor.field("Labels to choose from").fill("billing\ndelivery")
    visitor.press("Create the task")
    visitor.sees("60 rows added")
    first = key("s")
    key("u")
    expect(shown).to_have_text(first)
    for _ in range(30):
        key("1" if truth[shown.inner_text()] == "billing" else "2")
    visitor.sees("30 of 60 rows labelled")
    visitor.check_screen("dark")

    visitor.text("Find a row").click()
    visitor.field("Words").fill(first)
    visitor.press("Search")
    page.get_by_role("listitem").filter(has=page.get_by_text(first, exact=True)).get_by_role(
        "button"
    ).click()
    visitor.sees("Your answer so far")
    key("2" if truth[first] == "billing" else "1")
    key("u")  # back to the earlier answer, and not to none

    visitor.press("Make a version")
    visitor.sees("About version 1")
    assert len(ok(api.post("/tasks/pile/queue", json={"count": 60}))["items"]) == 30  # none is held
    visitor.follow("Use")
    visitor.press("Count the shares")
    expect(page.get_by_role("list", name="Shares by label").get_by_role("listitem")).to_have_count(
        2
    )
    page.go_back()
    visitor.press("Label the pool")
    found = visitor.download_csv()
    assert [(row["Body"], row["Town"], row["label"]) for row in found] == [
        (text, text[-2:], label) for text, label in truth.items()
    ]
    assert sum(row["labelled_by"] == "person" for row in found) == 30


def test_several_of_150_labels_by_search(visitor, api):
    labels = [f"intent_number_{number}" for number in range(150)]
    pool = {"inputs": ["one", "two"], "labels": labels, "multi_label": True}
    ok(api.post("/tasks/many/pool", json=pool))
    visitor.open("tasks/many")
    search = visitor.field("Find or add a label")
    for typed in ("number 14", "Brand new"):
        search.fill(typed)
        search.press("Enter")
    visitor.press("intent_number_149")
    visitor.press("Save 3 ticked")
    visitor.sees("Last row saved")
    visitor.press("Sign out")  # which gives the other row back
    (other,) = wait_until(lambda: ok(api.post("/tasks/many/queue", json={}))["items"])
    ok(api.delete(f"/tasks/many/answers/{other['id']}"), 204)
    visitor.open("tasks/many")
    visitor.press("Save with no label")
    visitor.sees("No row is waiting")
    answers = sorted(row["label"] for row in ok(api.get("/tasks/many/pool"))["items"])
    assert answers == [[], ["Brand new", "intent_number_14", "intent_number_149"]]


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
    share = ok(api.get("/tasks/fast/versions/2"))["student"]["share"]
    assert (
        f"<strong>{share:.0%}</strong> of the rows" in api.get("/tasks/fast/versions/2/report").text
    )

    visitor.follow("Use")
    visitor.text("Or find the rows of one label").click()
    visitor.field("Label to find").select_option("billing")
    visitor.sees("of rows are flagged")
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
    visitor.sees("No row was accepted.")
    visitor.check_screen()
    visitor.press("Label random rows of this file")
    label_next(visitor)
    wait_until(lambda: ok(api.get("/tasks/small/progress"))["measured"] == 1)


def test_signing_in_and_keys(visitor, api):
    calibrate(api, "keyed", clear_rows(20))
    visitor.open("tasks/keyed/report?version=1", key=None)
    for key, refusal in (("wrong", "was not accepted"), ("ke’y", "is not a key")):  # noqa: RUF001
        visitor.sign_in(key)
        visitor.sees(refusal)
    visitor.check_screen()
    visitor.sign_in(f" “{KEY}” ")
    visitor.sees("About version 1")
    visitor.page.reload()
    visitor.sees("About version 1")
    assert visitor.page.context.cookies() == []

    visitor.follow("Keys")
    visitor.field("Who or what it is for").fill("Help desk")
    visitor.field("Role").select_option("predict")
    visitor.field("keyed").check()
    visitor.press("Make the key")
    made = visitor.page.locator("pre").inner_text()
    visitor.check_screen("dark")
    visitor.press("Sign out")
    visitor.open("tasks/keyed", key=made)
    tabs = visitor.page.get_by_role("navigation", name="Task").get_by_role("link")
    expect(tabs).to_have_text(["Use"])
    visitor.field("Text").fill(clear_rows(1)[0]["text"])
    visitor.press("Try it")
    visitor.sees("Answer billing")
    visitor.sees_no("Nearest examples")

    visitor.press("Sign out")
    visitor.open("keys")
    visitor.press("Revoke Help desk")
    visitor.press("Revoke")
    visitor.sees("None has been made yet")
    assert api.get("/me", headers={"Authorization": f"Bearer {made}"}).status_code == 401


def test_the_list_doubts_what_should_be_doubted(visitor, api):
    calibrate(api, "tiny", clear_rows(12))
    assert calibrate(api, "moved", clear_rows(60))["metrics"]["calibrated"]["accuracy"] > 0.95
    evaluate(api, "moved", clear_rows(40, labels=("delivery", "billing"), start=100))
    visitor.open()
    moved, tiny = (visitor.page.get_by_role("listitem").nth(place) for place in (0, 1))
    expect(moved).to_contain_text("0% right, on 40 fresh rows")
    expect(moved).to_contain_text("Drifted")
    expect(tiny).to_contain_text("Too few examples")
    expect(tiny).not_to_contain_text("%")
    visitor.check_screen("dark")


def test_compare_roll_back_export_delete_and_import(visitor, api):
    calibrate(api, "kept", clear_rows(30))
    add(api, "kept", clear_rows(4, start=50))
    visitor.open("tasks/kept/versions")
    visitor.sees("Version 2 is not clearly different from version 1")
    visitor.check_screen()
    visitor.press("Roll back to this, version 1")
    visitor.sees("Version 1 in use")
    exported = visitor.download("Export the task")
    visitor.press("Delete the task")
    expect(visitor.page.get_by_role("button", name="Delete", exact=True)).to_be_disabled()
    visitor.field("Type “kept” to confirm").fill("kept")
    visitor.press("Delete")
    visitor.text("Import a task").click()
    assert ok(api.get("/tasks"))["items"] == []
    file = {"name": exported[0], "mimeType": "text/plain", "buffer": exported[1]}
    visitor.page.get_by_label("Choose an exported task").set_input_files(file)
    visitor.press("Import")
    visitor.sees("How much can be automated?")
    assert len(stored(api, "kept")) == 30


def test_the_bundled_examples_open(visitor):
    visitor.open()
    visitor.press("Example file with labels")
    visitor.sees(f"{len(TICKETS)} examples with 4 labels")
    visitor.press("Choose another")
    visitor.press("Example file without labels")
    visitor.sees("Labels to choose from")


def test_users_text_stays_text(visitor, api):
    page = visitor.page
    rows = [[f"{MARKUP} {row['text']}", row["label"]] for row in clear_rows(40, (MARKUP, ARABIC))]
    visitor.open()
    visitor.choose_file("<b>odd.csv", as_csv([[MARKUP, "label"], *rows, [HEBREW, ""]]))
    expect(page.get_by_role("cell", name=MARKUP).first).to_be_visible()
    visitor.sees("1 row without a label")
    visitor.press("Create the task")
    visitor.text("Find a row").click()
    visitor.field("Words").fill(HEBREW)
    visitor.press("Search")
    visitor.press("Label")
    expect(page.get_by_role("group", name="Text").get_by_text(HEBREW)).to_have_css(
        "direction", "rtl"
    )
    visitor.press(MARKUP)
    wait_until(lambda: ok(api.get("/tasks/b-odd/pool"))["items"][-1]["label"] == MARKUP)
    assert page.locator("main img, main b").count() == 0

    visitor.press("Make a version")
    expect(page.get_by_role("cell", name=MARKUP).first).to_be_visible()
    report = visitor.download("Download the report")[1].decode()
    assert page.locator("main img, main b").count() == 0
    refusal = "try { document.body.innerHTML = 'x' } catch (error) { error.name }"
    assert page.evaluate(refusal) == "TypeError"
    assert "TrustedHTML" in wait_until(lambda: page.title() and visitor.faults).pop()

    page.goto("about:blank")
    page.set_content(report)
    expect(page.get_by_role("cell", name=MARKUP).first).to_be_visible()
    assert page.title() == "b-odd, version 1"
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
    visitor.check_screen("dark")


def label_next(person, swapped=False):
    """Answer the row on the desk, and wait until that is stored."""
    text = person.page.get_by_role("group", name="Text")
    expect(text).to_contain_text(re.compile(r"\d"))
    shown = text.inner_text()
    is_billing = shown.startswith("invoice") != swapped
    person.page.get_by_role("button", name="billing" if is_billing else "delivery").click()
    expect(text).not_to_have_text(shown)
    return shown


def test_two_labellers_audit_live_rows_and_give_second_opinions(visitor, colleague, api):
    calibrate(api, "mail", clear_rows(90), method="wide")
    visitor.open("tasks/mail/watch")
    visitor.field("Rows to keep, in per cent").fill("100")
    visitor.press("Start watching")
    visitor.sees("Too early to tell")
    predict(api, "mail", [row["text"] for row in clear_rows(24, start=10)])
    visitor.page.reload()
    visitor.follow("Label live rows")
    colleague.open("tasks/mail/label")
    colleague.field("Your name").fill(MARKUP)
    colleague.check_screen()
    colleague.press("Start labelling")
    seen = [label_next(each, swapped=True) for _ in range(3) for each in (visitor, colleague)]
    assert len(set(seen)) == 6
    colleague.sees("The promise no longer holds")
    colleague.check_screen()
    visitor.follow("Watch")
    visitor.sees("6 live rows labelled")
    visitor.check_screen()

    inputs = [row["text"] for row in clear_rows(2)]
    ok(api.post("/tasks/pile/pool", json={"inputs": inputs, "labels": ["billing", "delivery"]}))
    visitor.open("tasks/pile/label?rows=measure", key=None)
    visitor.text("Do the labellers agree?").click()
    with visitor.page.expect_response("**/tasks/pile/pool"):
        visitor.field("Second opinions").select_option("1")
    first = [label_next(visitor), label_next(visitor)]
    colleague.open("tasks/pile/label", key=None)
    colleague.sees(f"Labelling as {MARKUP}")
    expect(colleague.page.get_by_role("heading", name="pile")).to_be_visible()
    assert [label_next(colleague), label_next(colleague, swapped=True)] == first
    visitor.press("Count again")
    visitor.sees("1 dispute in the queue")
    visitor.sees(MARKUP)
    visitor.check_screen()


def test_checking_another_models_labels(visitor, api):
    rows = [[f"ticket {n}", row["label"], row["label"]] for n, row in enumerate(clear_rows(40))]
    visitor.open()
    visitor.choose_file("checked.csv", as_csv([["text", "label", "Its guess"], *rows]))
    visitor.text("Check another model's labels").click()
    visitor.page.get_by_role("group", name="Take as hints").get_by_label("Its guess").check()
    visitor.check_screen()
    visitor.press("Create the task")
    visitor.sees("Its guess alone")
    visitor.check_screen()
    visitor.follow("Use")
    visitor.choose_file("new.csv", as_csv([["text", "Its guess"], *(row[:2] for row in rows[:6])]))
    visitor.press("Label 6 rows")
    assert all(row["label"] == row["Its guess"] for row in visitor.download_csv())


def test_the_api_reference_needs_no_other_host(visitor):
    visitor.page.goto(visitor.url.rstrip("/"))
    visitor.follow("API")
    visitor.sees("/files/preview")
