"""From a file without labels to the same file with them."""

import csv
import json

import pytest

from linc import Client
from tests.support import TICKETS, csv_rows, finished, write_rows

LABELS = sorted({row["label"] for row in TICKETS})


@pytest.fixture
def client(api):
    with Client(str(api.base_url), "key") as client:
        yield client


def answers(client, task):
    return {
        row.id: row.label or "skipped"
        for row in client.pool(task).items
        if row.label or row.skipped
    }


def test_a_file_is_labelled_counted_and_written_back(linc, client, tmp_path):
    with (tmp_path / "mail.csv").open("w", newline="") as file:
        rows = ([row["id"], row["text"], "north"] for row in TICKETS[:50])
        csv.writer(file, delimiter=";").writerows([["id", "Body", "Label"], *rows])
    added = linc(f"pool mail mail.csv --text-column Body --labels '{','.join(LABELS)}'")
    assert "Added 50 rows" in added.stdout
    assert "pool of 50 rows" in linc("tasks").stdout

    truth = {row["id"]: row["label"] for row in TICKETS}
    items = client.queue("mail", 30, purpose="measure").items
    client.answer("mail", ({"id": item.id, "label": truth[item.id]} for item in items))
    assert json.loads(linc("fit mail --json").stdout)["labels"] == LABELS
    assert "Of 50 rows, with 30 labelled at random." in linc("shares mail").stdout
    linc("pool mail --output out.csv")
    written = csv_rows(tmp_path / "out.csv")
    assert list(written[0])[:5] == ["id", "Body", "Label", "linc_label", "labelled_by"]
    assert [row["Body"] for row in written] == [row["text"] for row in TICKETS[:50]]
    given = {row["id"]: row["linc_label"] for row in written if row["labelled_by"] == "person"}
    assert given == {item.id: truth[item.id] for item in items}
    assert {row["linc_label"] for row in written} <= {*LABELS}


def test_the_client_saves_the_pool_with_a_batchs_labels(api, client, tmp_path):
    client.calibrate("known", TICKETS[:12])
    added = client.add_to_pool("known", [row["text"] for row in TICKETS[10:16]] * 2)
    assert (added.added, added.duplicates, added.total) == (12, 0, 12)
    job = client.label_pool("known")
    finished(api, job.id)
    client.save_pool("known", tmp_path / "out.csv", job.id)
    authors = [row["labelled_by"] for row in csv_rows(tmp_path / "out.csv")]
    assert authors == (["person"] * 2 + ["model"] * 4) * 2


def test_a_file_without_a_promise_is_sampled_and_fitted_in_one_step(linc, client, tmp_path):
    client.calibrate("short", TICKETS[:8], shots=0, method="wide")
    write_rows(tmp_path / "live.csv", ["text"], ([row["text"]] for row in TICKETS[8:20]))
    done = linc("predict short live.csv -o out.csv --target-precision 0.95")
    assert "run: linc label short live.csv" in done.stderr
    assert "short, version 2" in linc("label short live.csv", input="12" * 6).stdout
    assert client.progress("short").measured == 12


def test_keys_answer_skip_undo_and_add_a_label(linc, client):
    client.add_to_pool("keys", [f"\x1b[2J[b]row {n}" for n in range(9)], labels=["yes", "no"])
    shown = linc("label keys", input="1" + "1u2" + "s" + "nmaybe\nn" + "q").stdout
    assert sorted(answers(client, "keys").values()) == ["maybe", "no", "skipped", "yes"]
    assert "\x1b" not in shown
    assert "[b]row" in shown
    assert len(client.queue("keys").items) == 5  # none is left held


def test_keys_tick_several_labels(linc, client):
    client.add_to_pool("ticks", ["one", "two"], labels=["a", "b", "c"], multi_label=True)
    assert "No row is left" in linc("label ticks", input="1232 " + " ").stdout
    assert sorted(row.label for row in client.pool("ticks").items) == [[], ["a", "c"]]


def test_feature_fields_an_audit_and_agreement(linc, client, tmp_path):
    rows = [[row["text"], row["label"], row["label"]] for row in TICKETS[:12]]
    write_rows(tmp_path / "rows.csv", ["text", "label", "llm"], rows)
    made = linc("calibrate live rows.csv --feature-field llm --method wide --shots 0")
    assert "llm alone is right on 100% of 12 rows" in made.stdout
    assert "100% of live rows are kept" in linc("audit live --share 1").stdout
    assert "No row has" not in linc("predict live rows.csv --output out.csv").stderr

    shown = linc("label live --labeller first", input="1q").stdout
    assert "1 are labelled, and 11 wait" in shown
    (item,) = client.queue("live", 1).items
    for name, label in zip(("first", "second"), LABELS, strict=False):
        client.answer("live", [{"id": item.id, "label": label}], labeller=name)
    assert "1 rows wait for another person" in linc("agreement live").stdout
    assert client.queue("live", 20, labeller="third").items[-1] == item
    client.end_audit("live")
    assert client.audit("live").share == 0


def test_groups_are_named_nested_and_counted_by_a_column(linc, client, tmp_path):
    rows = [[row["id"], row["text"], f"2026-0{1 + n % 2}-05"] for n, row in enumerate(TICKETS[:40])]
    write_rows(tmp_path / "replies.csv", ["id", "text", "sent"], rows)
    linc("pool replies replies.csv")
    assert "3 groups of 40 rows" in linc("discover replies --groups 3").stdout
    linc("discover replies --groups 3 --name", input="first\n13\n\nthird\n2\n")
    first, _, third = client.discover("replies", groups=3).groups
    assert [row.label for row in first.typical] == ["first", None, "first"]
    assert answers(client, "replies").keys() == {
        first.typical[0].id,
        first.typical[2].id,
        third.typical[1].id,
    }

    linc("shares replies --by sent --period month --output shares.csv")
    counted = [
        (row["month"], row["label"], row["rows"]) for row in csv_rows(tmp_path / "shares.csv")
    ]
    assert counted == [(f"2026-0{n}", label, "20") for n in (1, 2) for label in ("first", "third")]

    linc("fit replies")
    (tmp_path / "parents.json").write_text('{"first": "both", "third": "both"}')
    linc("labels replies --parents parents.json")
    linc("predict replies replies.csv --output routed.csv --target-precision 0.9")
    routed = csv_rows(tmp_path / "routed.csv")[0]
    assert (routed["parent"], routed["parent_accepted"]) == ("both", "false")
    (tmp_path / "parents.json").write_text("first,both")
    assert "must be JSON" in linc("labels replies --parents parents.json", status=1).stderr
