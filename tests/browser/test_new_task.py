"""From a file to a task."""

import io

import openpyxl
from playwright.sync_api import expect

from tests.browser.visitor import as_csv, clear_rows
from tests.support import TICKETS, ok, stored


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

    visitor.sees("It can label rows by itself")
    visitor.check_screen()
    visitor.page.get_by_label(f"Right label for: {rows[41][0]}").select_option("delivery")
    visitor.press("Save the corrections")
    visitor.sees("About version 2")
    labels = {row["text"]: row["label"] for row in stored(api, "Our-mail").values()}
    assert labels == {row["text"]: row["label"] for row in clear_rows(130)}

    slider = visitor.page.get_by_role("slider")
    slider.press("End")
    visitor.sees("too few examples to show a precision of 99%. Label about")
    slider.press("Home")
    visitor.sees("70% is now the task's target")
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
    visitor.choose_file("asked.csv", as_csv([["text", "label"], *rows, ["", "billing"]]))
    visitor.press("Create the task")
    visitor.sees("tick the box to leave them out")
    visitor.field("Leave out the 1 row that cannot be used").check()
    visitor.press("Create the task")
    visitor.sees("About version 1")
    assert len(stored(api, "asked")) == 20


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
    visitor.check_screen()
    visitor.field("What to do with the labelled rows").select_option("evaluate")
    visitor.press("Add the rows")
    visitor.sees("A test needs a label on every row")
    visitor.field("What to do with the labelled rows").select_option("examples")
    visitor.press("Add the rows")
    visitor.sees("About version 2")
    rows = stored(api, "part").values()
    assert len(rows) == 24
    assert not any(row["representative"] for row in rows if int(row["text"].split()[-1]) >= 100)


def test_the_bundled_examples_open(visitor):
    visitor.open()
    visitor.press("Example file with labels")
    visitor.sees(f"{len(TICKETS)} examples with 4 labels")
    visitor.press("Choose another")
    visitor.press("Example file without labels")
    visitor.sees("Labels to choose from")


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


def test_an_id_is_never_taken_for_the_label(visitor):
    visitor.open()
    for title, values in (("id", range(1600)), ("Thread ID", [1, 2] * 10), ("Code", range(1600))):
        rows = ([value, "Where is my parcel?"] for value in values)
        visitor.choose_file("big.csv", as_csv([[title, "text"], *rows]))
        expect(visitor.field("Label column")).to_have_value("")
        visitor.press("Choose another")


def test_a_file_with_one_label_so_far_leaves_no_half_of_a_task(visitor, api):
    labelled = [["text", "label"], ["one", "billing"], ["two", "billing"]]
    visitor.open()
    visitor.choose_file("start.csv", as_csv(labelled))
    visitor.press("Create the task")
    visitor.sees("It takes at least two different labels")
    assert ok(api.get("/tasks"))["items"] == []
    visitor.press("Choose another")
    visitor.choose_file("start.csv", as_csv([*labelled, ["three", ""]]))
    visitor.press("Create the task")
    visitor.sees("2 labels kept as answers")
