"""The front page and the report, in a real browser."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support import TICKETS, calibrate, missing

MARKUP = "<script>document.title='run'</script><img src=x>"


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or missing("Chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.mark.parametrize("label_count", [2, 77])
def test_sign_in_try_a_text_and_read_the_report_on_a_phone(api, browser, label_count):
    labels = [MARKUP, *(f"a_rather_long_name_of_an_intent_{n}" for n in range(1, label_count))]
    rows = [
        row | {"label": labels[i % label_count]}
        for i, row in enumerate(TICKETS[: label_count + 10])
    ]
    task = f"labels-{label_count}"
    calibrate(api, task, rows, demonstrations=[{"text": MARKUP, "label": MARKUP}], method="wide")
    page = browser.new_page(viewport={"width": 375, "height": 700})
    requested = []
    page.on("request", lambda request: requested.append(request.url))

    page.goto(str(api.base_url))
    for key, alert in (("wrong", "That key was not accepted."), ("key", "")):
        page.get_by_label("API key").fill(key)
        page.get_by_role("button", name="Continue").click()
        expect(page.get_by_role("alert", include_hidden=True)).to_have_text(alert)
    page.locator("#task").select_option(task)
    page.locator("textarea").fill(rows[0]["text"])
    page.get_by_role("button", name="Classify").click()
    expect(page.locator("#result")).to_contain_text(MARKUP, timeout=30_000)

    page.get_by_role("row", name=task).get_by_role("link").click()
    expect(page.locator("pre")).to_contain_text(MARKUP, timeout=30_000)
    expect(page.get_by_role("cell", name=MARKUP).first).to_be_attached()
    assert page.title() == f"{task}, version 1"
    assert page.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True] * 3
    assert page.evaluate("document.documentElement.scrollWidth") <= 375
    assert all(url.startswith((str(api.base_url), "blob:", "data:")) for url in requested)
