"""From a file of replies to named categories, their parents, and a chart by month."""

from playwright.sync_api import expect

from tests.browser.visitor import MARKUP, as_csv, clear_rows
from tests.support import ok


def test_from_a_file_of_replies_to_a_chart_by_month(visitor, api):
    rows = clear_rows(120)
    truth = {row["text"]: row["label"] for row in rows}
    dated = ([row["text"], f"{13 + n % 9}/0{1 + n % 3}/2026"] for n, row in enumerate(rows))
    visitor.open()
    visitor.choose_file("replies.csv", as_csv([["Reply", "Sent"], *dated]))
    visitor.press("Create the task")
    visitor.sees("groups in 120 rows")
    visitor.check_screen()

    def group_of(word):
        return visitor.page.locator(".group").filter(has_text=word).first

    group_of("invoice").get_by_role("checkbox").last.uncheck()
    for word, label in (("invoice", "billing"), ("parcel", MARKUP)):
        group_of(word).get_by_label("Label", exact=True).fill(label)
        group_of(word).get_by_role("button", name="Name it").click()
        expect(group_of(word)).to_contain_text(label)
    group_of("parcel").get_by_role("button", name="Undo").click()
    group_of("parcel").get_by_label("Label", exact=True).fill("delivery")
    visitor.page.keyboard.press("Enter")
    expect(group_of("parcel")).to_contain_text("delivery")
    visitor.page.reload()
    expect(group_of("parcel").get_by_role("button", name="Change")).to_be_visible()
    assert ok(api.get("/tasks/replies/progress"))["by_label"] == {"billing": 2, "delivery": 3}

    visitor.follow("Go on to label rows")
    visitor.sees("Which rows to label")
    served = ok(api.post("/tasks/replies/queue", json={"count": 50, "purpose": "measure"}))
    answers = [{"id": x["id"], "label": truth[x["fields"]["text"]]} for x in served["items"]]
    ok(api.post("/tasks/replies/answers", json={"answers": answers}))
    visitor.follow("Count")
    expect(visitor.field("Split by")).to_have_value("Sent")
    expect(visitor.field("Period")).to_have_value("month")
    visitor.check_screen()
    visitor.press("Count the shares")
    expect(visitor.page.get_by_role("img", name="2026-03:")).to_have_count(2)
    visitor.check_screen("dark")
    table = visitor.download_csv()
    assert [row["month"] for row in table[::2]] == ["2026-01", "2026-02", "2026-03"]
    assert all(float(row["low"]) <= 0.5 <= float(row["high"]) for row in table)

    ok(api.post("/tasks/replies/fit"))
    visitor.open("tasks/replies/versions", key=None)
    visitor.text("Put labels under parents").click()
    visitor.field("Parent of billing").fill("money")
    visitor.check_screen()
    visitor.press("Save the parents")
    visitor.sees("By parent:")
    expect(visitor.page.get_by_role("table", name="Results by parent")).to_contain_text("money")
