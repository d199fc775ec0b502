"""The list of tasks, and a task's versions."""

from playwright.sync_api import expect

from tests.browser.visitor import clear_rows
from tests.support import add, calibrate, finished, ok, stored


def test_the_list_doubts_what_should_be_doubted(visitor, api):
    calibrate(api, "tiny", clear_rows(12))
    assert calibrate(api, "moved", clear_rows(60))["metrics"]["calibrated"]["accuracy"] > 0.95
    fresh = {"examples": clear_rows(40, labels=("delivery", "billing"), start=100)}
    test = api.post("/tasks/moved/evaluate", json=fresh, headers={"Prefer": "respond-async"})
    finished(api, ok(test, 202)["id"])
    visitor.open()
    moved, tiny = (visitor.page.get_by_role("listitem").nth(place) for place in (0, 1))
    expect(moved).to_contain_text("0% right, on 40 fresh rows")
    expect(moved).to_contain_text("Drifted")
    expect(tiny).to_contain_text("Too few examples")
    expect(tiny).not_to_contain_text("%")
    visitor.check_screen("dark")
    visitor.open(f"jobs/{test.json()['id']}", key=None)
    visitor.sees("Test on fresh rows")
    visitor.check_screen()


def test_compare_roll_back_export_delete_and_import(visitor, api):
    calibrate(api, "kept", clear_rows(30))
    add(api, "kept", clear_rows(4, start=50))
    visitor.open("tasks/kept/versions")
    visitor.sees("Version 2 is not clearly different from version 1")
    visitor.sees("4 examples added.")
    visitor.text("Rename or merge a label").click()
    visitor.field("New name").fill("billing")
    visitor.press("Rename")
    visitor.sees("Give the label another name")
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
