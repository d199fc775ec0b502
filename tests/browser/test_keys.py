"""Signing in, and what each key is shown."""

from playwright.sync_api import expect

from tests.browser.visitor import KEY, Visitor, clear_rows
from tests.support import calibrate, ok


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
    visitor.field("Tasks not made yet").fill("Q4 tickets")
    visitor.press("Make the key")
    visitor.sees("“Q4 tickets” cannot be a task's name")
    visitor.field("Tasks not made yet").fill("")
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


def test_the_api_reference_needs_no_other_host(visitor):
    visitor.page.goto(visitor.url.rstrip("/"))
    visitor.follow("API")
    visitor.sees("/files/preview")


def test_signing_out_reaches_every_tab(visitor, api):
    calibrate(api, "shared", clear_rows(20), method="none")
    visitor.open("tasks/shared/report")
    visitor.sees("About version 1")
    with visitor.page.context.new_page() as page:
        other_tab = Visitor(page, visitor.url)
        other_tab.open()
        other_tab.press("Sign out")
        visitor.sees("Stay signed in")
    visitor.sees_no("About version 1")


def test_a_label_key_is_told_only_what_it_can_act_on(visitor, api):
    calibrate(api, "closed", clear_rows(20), method="none")
    job = ok(api.post("/batches", json={"task": "closed", "inputs": ["hello"]}), 202)
    made = ok(api.post("/keys", json={"name": "Sam", "role": "label", "tasks": ["closed"]}))
    visitor.open("tasks/closed", key=made["key"])
    visitor.sees("Ask whoever manages this task to add rows")
    visitor.open(f"jobs/{job['id']}", key=None)
    visitor.sees("Your key does not open this result")
    visitor.check_screen()
    ok(api.delete(f"/keys/{made['id']}"), 204)
