"""Labelling a pool, and auditing live rows."""

from playwright.sync_api import expect

from testbed.processes import wait_until
from tests.browser.visitor import MARKUP, as_csv, clear_rows, label_next
from tests.support import calibrate, ok, predict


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
    visitor.field("Words").press("Enter")  # which must not agree with the row above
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
    visitor.follow("Count the shares")
    visitor.press("Count the shares")
    expect(page.get_by_role("list", name="Shares by label").get_by_role("listitem")).to_have_count(
        2
    )
    visitor.check_screen()
    page.go_back()
    visitor.follow("Use")
    visitor.press("Label the pool")
    found = visitor.download_csv()
    assert [(row["Body"], row["Town"], row["label"]) for row in found] == [
        (text, text[-2:], label) for text, label in truth.items()
    ]
    assert sum(row["labelled_by"] == "person" for row in found) == 30
    visitor.sees("No row is accepted")
    visitor.sees_no("The promise:")  # though people's own rows count as accepted
    visitor.sees_no("out of date")
    first_id = ok(api.get("/tasks/pile/pool"))["items"][0]["id"]
    ok(api.post("/tasks/pile/answers", json={"answers": [{"id": first_id, "label": "delivery"}]}))
    page.reload()
    visitor.sees("The pool's answers have changed since")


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


def test_two_labellers_audit_live_rows_and_give_second_opinions(visitor, colleague, api):
    calibrate(api, "mail", clear_rows(90), method="wide")
    visitor.open("tasks/mail/watch")
    visitor.field("Rows to keep, in per cent").fill("100")
    visitor.check_screen()
    visitor.press("Start watching")
    visitor.sees("No live row has come yet")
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


def pool_of(api, task, count, **settings):
    inputs = [row["text"] for row in clear_rows(count)]
    ok(api.post(f"/tasks/{task}/pool", json={"inputs": inputs, **settings}))


def answers_to(api, task):
    return [row["label"] for row in ok(api.get(f"/tasks/{task}/pool"))["items"] if row["label"]]


def test_a_number_key_keeps_its_label_in_a_new_version(visitor, api):
    pool_of(api, "typed", 6)
    visitor.open("tasks/typed/label?rows=measure")
    for name in ("zebra", "apple"):
        visitor.field("Find or add a label").fill(name)
        visitor.field("Find or add a label").press("Enter")
        visitor.sees(f"Last row saved as {name}")
    visitor.press("Make a version")
    visitor.sees("About version 1")
    visitor.follow("Label")
    visitor.sees("zebra")
    visitor.page.keyboard.press("1")
    visitor.sees("Last row saved as zebra")


def test_a_key_during_a_save_is_told_of_and_undo_outlasts_a_reload(visitor, api):
    pool_of(api, "slow", 6, labels=["billing", "delivery"])
    page, held = visitor.page, []
    visitor.open("tasks/slow/label?rows=measure")
    first = label_next(visitor)
    page.route("**/answers", lambda route: held.append(route), times=1)
    for key in "12u":
        page.keyboard.press(key)
    visitor.sees("did not count")
    wait_until(lambda: page.title() and held).pop().continue_()
    visitor.sees("Undone")
    assert len(answers_to(api, "slow")) == 1

    page.reload()
    visitor.press("Undo")
    expect(page.get_by_role("group", name="Text")).to_have_text(first)
    assert answers_to(api, "slow") == []
    visitor.press("Sign out")
    assert page.evaluate("sessionStorage.length") == 0
