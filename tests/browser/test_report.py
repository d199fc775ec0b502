"""The report, in the workbench and saved."""

import re

from playwright.sync_api import expect

from testbed.processes import wait_until
from tests.browser.visitor import ARABIC, HEBREW, MARKUP, as_csv, clear_rows
from tests.support import calibrate, ok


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
    assert page.locator("img, b").count() == 0


def test_the_saved_report_is_the_workbenchs_own(visitor, api):
    rows = clear_rows(130)
    rows[41] = {"text": f"{rows[41]['text']} </script>", "label": "billing"}
    calibrate(api, "saved", [*rows, rows[0] | {"id": "ann@example.com", "label": rows[1]["label"]}])
    page, route = visitor.page, "/tasks/saved/versions/1/report"

    def charts_and_figures():
        visitor.text("Before and after calibration").first.click()
        visitor.check_screen("dark")
        return page.locator("svg.plot, dl").evaluate_all("all => all.map(x => x.outerHTML)")

    visitor.open("tasks/saved/report")
    shown = charts_and_figures()
    assert len(shown) == 7
    saved = api.get(route).text
    assert not re.search("invoice|parcel|ann@", saved)

    page.goto("about:blank")
    page.set_content(saved)
    assert charts_and_figures() == shown
    visitor.sees("This file holds no row's text")
    page.get_by_role("slider").press("End")
    visitor.sees("a precision of 99%")
    page.goto("about:blank")
    page.set_content(api.get(route, params={"with_text": True}).text)
    visitor.sees(rows[41]["text"])
