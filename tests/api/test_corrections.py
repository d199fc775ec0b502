"""Which stored row a correction or an erasure means, and how labels are spelt and renamed."""

import pytest

from tests.support import (
    TICKETS,
    add,
    calibrate,
    evaluate,
    everything_stored,
    ok,
    on_sqlite_only,
    predict,
    refused,
    stored,
    warning,
    warning_codes,
)

LABELS = ["account", "billing", "delivery", "product"]


@pytest.mark.parametrize("shown", [False, True])
def test_without_an_id_every_copy_of_the_text_is_corrected(api, shown):
    task, copy = f"copies-{shown}", {"text": "Is this a bill?", "label": "account"}
    rows = [*TICKETS[:8], copy | {"id": "mine"}, copy, copy]
    calibrate(api, task, rows, demonstrations=[copy] * shown, method="none")
    made = add(api, task, [{"text": "is this a BILL? ", "label": "billing"}])
    labels = [row["label"] for row in stored(api, task).values() if row["text"] == copy["text"]]
    assert labels == ["billing"] * (3 + shown)
    assert len(stored(api, task)) == len(rows) + shown
    assert made["config"]["demonstrations"] == [copy | {"label": "billing"}] * shown


def test_an_id_that_named_two_texts_erases_neither_unasked(api):
    texts = [{"text": f"Potoroo {n}", "label": LABELS[n % 2]} for n in range(6)]
    for rows in (texts[1:], texts):
        calibrate(api, "numbered", [row | {"id": i} for i, row in enumerate(rows)], shots=0)
    add(api, "numbered", [{"id": 0, "text": "Dunnart", "label": "account"}])
    assert "?version=" in refused(api.delete("/tasks/numbered/examples/0"), 409, "ambiguous_id")
    ok(api.delete("/tasks/numbered/examples/0?version=3"), 204)
    left = everything_stored(api.database_url)
    assert ["Dunnart" in left, "Potoroo 0" in left, "Potoroo 1" in left] == [False, False, True]
    assert list(stored(api, "numbered")) == list("12345")


def test_a_task_without_labels_refits_from_its_unlabelled_rows(api):
    texts = [row["text"] for row in TICKETS[:6]]
    calibrate(api, "bare", [], labels=LABELS, method="batch", probing_set=texts)
    assert add(api, "bare")["usage"]["prompts"] == 0
    first, second = (ok(api.get(f"/tasks/bare/versions/{n}/parameters")) for n in (1, 2))
    assert (first, stored(api, "bare")) == (second, {})


@on_sqlite_only
@pytest.mark.parametrize(
    ("spellings", "labels", "named"),
    [
        (["0", "1", "0.0", "1.00", "+1", "1,0"], ["0", "1"], "0.0"),
        (
            ["Billing", "billing ", "Billing", "BILLING", "help desk", "help\xa0 desk"],
            ["Billing", "help desk"],
            "BILLING",
        ),
        (["cafe\u0301", "caf\xe9", "\uff21", "\uff21", "A", "\uff21"], ["caf\xe9", "\uff21"], "A"),
        (["007", "7", "7.0", "1,000", "1", "1"], ["007", "1", "1,000", "7"], "7.0"),
    ],
)
def test_spellings_of_one_label_count_as_one(api, spellings, labels, named):
    rows = [row | {"label": label} for row, label in zip(TICKETS, spellings, strict=False)]
    made = calibrate(api, "spelt", rows, method="none")
    assert made["labels"] == labels
    assert repr(named) in warning(made, "similar_labels")


@on_sqlite_only
def test_later_rows_take_the_spelling_of_the_task_and_declared_labels_stay_apart(api):
    calibrate(api, "later", TICKETS[:12], method="none")
    loud = [row | {"label": f" {row['label'].upper()}"} for row in TICKETS[12:16]]
    assert "similar_labels" in warning_codes(evaluate(api, "later", loud))
    assert add(api, "later", loud)["labels"] == LABELS
    rows = [row | {"label": label} for row, label in zip(TICKETS, ["us", "US", "uk"], strict=False)]
    calibrate(api, "apart", rows, labels=["us", "US", "uk"], method="none")
    assert [row["label"] for row in stored(api, "apart").values()] == ["us", "US", "uk"]


@on_sqlite_only
def test_contradictions_and_joined_labels_are_named(api):
    twin = {"text": TICKETS[0]["text"].upper(), "label": ["billing"]}
    made = calibrate(api, "clash", [*TICKETS[:4], twin], method="none")
    assert "'product' against 'billing'. Rows: r0, examples[4]." in warning(
        made, "contradictory_labels"
    )
    assert not made["config"]["multi_label"]
    rows = [
        row | {"label": label}
        for row, label in zip(TICKETS, ["a", "b", "a,b", "Yes, please"], strict=False)
    ]
    assert warning(calibrate(api, "clash", rows, method="none"), "joined_labels").startswith(
        "'a,b' look"
    )


@on_sqlite_only
def test_every_unusable_row_is_named(api):
    rows = [{"label": "a"}, *TICKETS[:3], {"text": [], "label": "a"}, {"label": "b"}]
    detail = refused(
        api.post("/calibrate", json={"task": "bad", "examples": rows}), 422, "missing_field"
    )
    assert all(f"examples[{index}]" in detail for index in (0, 4, 5))


@pytest.mark.parametrize("declared", [None, LABELS])
def test_labels_can_be_renamed_and_merged(api, declared):
    task = f"rename-{bool(declared)}"
    first = calibrate(api, task, TICKETS[:16], labels=declared, shots=2)
    erased = next(name for name, row in stored(api, task).items() if not row["demonstration"])
    ok(api.delete(f"/tasks/{task}/examples/{erased}"), 204)
    names = {"billing": "money", "product": "delivery"}
    expected = {
        name: names.get(row["label"], row["label"]) for name, row in stored(api, task).items()
    }
    made = add(api, task, rename_labels=names)
    assert sorted(made["labels"]) == ["account", "delivery", "money"]
    assert {name: row["label"] for name, row in stored(api, task).items()} == expected
    assert made["metrics"]["examples"] == first["metrics"]["examples"]
    assert (
        sum(row["examples"] for row in made["metrics"]["by_label"]) == first["metrics"]["examples"]
    )
    assert (
        list(predict(api, task, ["a"], version=first["version"])["predictions"][0]["probabilities"])
        == LABELS
    )
    reply = api.post(f"/tasks/{task}/examples", json={"rename_labels": {"billing": "x"}})
    assert "'billing'" in refused(reply, 422, "unknown_label")


def test_neighbours_are_the_nearest_examples_until_erased(api):
    calibrate(api, "near", rows := TICKETS[:20])
    answers = predict(api, "near", [*rows, {}], neighbours=3)["predictions"]
    assert answers.pop()["neighbours"] is None
    for row, answer in zip(rows, answers, strict=True):
        itself, second, third = answer["neighbours"]
        assert itself == row | {"similarity": pytest.approx(1, abs=1e-3)}
        assert itself["similarity"] > second["similarity"] >= third["similarity"]
    gone = next(row for row in rows if not stored(api, "near")[row["id"]]["demonstration"])
    ok(api.delete(f"/tasks/near/examples/{gone['id']}"), 204)
    (answer,) = predict(api, "near", [gone], neighbours=20)["predictions"]
    assert {each["id"] for each in answer["neighbours"]} == stored(api, "near").keys()
