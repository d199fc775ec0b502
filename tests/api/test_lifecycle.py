"""Versions, corrections and erasure."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support import (
    TICKETS,
    add,
    calibrate,
    everything_stored,
    finished,
    ok,
    on_a_real_model,
    on_sqlite_only,
    predict,
    probabilities,
    refused,
    stored,
)


def test_promote_roll_back_and_delete(api):
    calibrate(api, "life", TICKETS[:6], activate=False)
    refused(api.post("/predict", json={"task": "life", "inputs": []}), 409, "no_active_version")
    calibrate(api, "life", TICKETS[:6])
    assert predict(api, "life", [])["version"] == 2
    task = ok(api.put("/tasks/life/active", json={"version": 1}))
    assert [version["active"] for version in task["versions"]] == [True, False]
    assert predict(api, "life", [])["version"] == 1
    refused(api.put("/tasks/life/active", json={"version": 3}), 404, "unknown_version")
    ok(api.delete("/tasks/life"), 204)
    refused(api.post("/predict", json={"task": "life", "inputs": []}), 404, "unknown_task")
    assert calibrate(api, "life", TICKETS[:6])["version"] == 3


def test_lists_come_in_pages(api):
    for task in ("page1", "page2"):
        calibrate(api, task, TICKETS[:5])
    for path in ("/tasks", "/tasks/page1/examples"):
        pages = [ok(api.get(path, params={"limit": 1}))]
        while cursor := pages[-1]["next"]:
            pages.append(ok(api.get(path, params={"limit": 1, "cursor": cursor})))
        assert [item for page in pages for item in page["items"]] == ok(api.get(path))["items"]
        assert len(pages) > 1


def test_ten_corrections_cost_ten_passes(api):
    first = calibrate(api, "fix", TICKETS[:34], shots=4, method="wide")
    second = add(api, "fix", TICKETS[34:44])
    assert (second["parent"], second["usage"]["prompts"]) == (1, 10)
    assert second["metrics"]["examples"] == first["metrics"]["examples"]
    assert add(api, "fix", TICKETS[44:46], representative=True)["metrics"]["examples"] == 32
    row = next(row for row in stored(api, "fix").values() if not row["demonstration"])
    label = "billing" if row["label"] != "billing" else "account"
    relabelled = add(api, "fix", [{"id": row["id"], "text": row["text"], "label": label}])
    assert relabelled["usage"]["prompts"] == 0
    assert (len(stored(api, "fix")), stored(api, "fix")[row["id"]]["label"]) == (46, label)


@on_sqlite_only
def test_agreeing_with_the_model_does_not_raise_its_figures(api):
    first = calibrate(api, "agree", TICKETS[:16], shots=0, method="none")["metrics"]
    answers = predict(api, "agree", TICKETS[:16])["predictions"]
    agreed = [row | {"label": a["label"]} for row, a in zip(TICKETS[:16], answers, strict=True)]
    options = {"labels": sorted({row["label"] for row in TICKETS})}
    assert first["calibrated"]["accuracy"] < 1
    assert add(api, "agree", agreed, **options)["metrics"] == first
    assert add(api, "agree", agreed, representative=True)["metrics"] == first


@on_a_real_model
@on_sqlite_only
def test_a_wrong_label_is_listed(api):
    rows = [row for row in TICKETS if row["label"] in {"billing", "account"}]
    rows.append(
        {"id": "wrong", "text": "I forgot my password and cannot log in.", "label": "billing"}
    )
    made = calibrate(api, "suspect", rows, demonstrations=rows[:4], method="wide")
    assert "wrong" in [row["id"] for row in made["suspected_mislabels"][:3]]


@on_sqlite_only
def test_labels_added_later_leave_the_old_version_as_it_was(api):
    calibrate(api, "grow", TICKETS[:8])
    before = probabilities(api, "grow", ["hello"])
    new = [{"text": f"About {name}.", "label": name} for name in ("jobs", "press", "legal")]
    assert {"jobs", "press", "legal"} < set(add(api, "grow", new)["labels"])
    assert probabilities(api, "grow", ["hello"], version=1) == before


def test_rows_added_at_once_are_all_kept(api):
    calibrate(api, "busy", TICKETS[:8], shots=0, method="none")
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda row: add(api, "busy", [row]), TICKETS[8:11]))
    assert len(stored(api, "busy")) == 11


@pytest.mark.parametrize("in_prompt", [False, True])
def test_erased_text_is_in_no_table(api, in_prompt):
    task, secret = f"erase-{in_prompt}", {"id": "a/b", "text": "Quokka 4471", "label": "billing"}
    body = {"task": task, "examples": [*TICKETS[:8], secret | {"id": "copy"}]}
    body |= (
        {"demonstrations": [secret]}
        if in_prompt
        else {"examples": [*body["examples"], secret], "shots": 0}
    )
    finished(
        api, ok(api.post("/calibrate", json=body, headers={"Prefer": "respond-async"}), 202)["id"]
    )
    add(api, task)
    assert "Quokka" in everything_stored(api.database_url)

    path = f"/tasks/{task}/examples/a/b"
    ok(api.delete(path), 204)
    assert "Quokka" not in everything_stored(api.database_url)
    assert predict(api, task, ["a"])["version"] == (3 if in_prompt else 2)
    earlier = api.post("/predict", json={"task": task, "inputs": ["a"], "version": 1})
    assert earlier.status_code == (410 if in_prompt else 200)
    refused(api.delete(path), 404, "unknown_example")


@on_sqlite_only
def test_the_last_example_of_a_label_is_erased_from_the_prompt_only_by_force(api):
    shown = [{"id": "a", "text": "Wallaby 12", "label": "one"}]
    calibrate(api, "last", [{"text": "Other", "label": "two"}], demonstrations=shown)
    detail = refused(api.delete("/tasks/last/examples/a"), 409, "example_in_active_prompt")
    assert "at least two labels" in detail
    ok(api.delete("/tasks/last/examples/a?force=true"), 204)
    assert "Wallaby" not in everything_stored(api.database_url)


def test_deleting_a_task_deletes_its_text(api):
    calibrate(api, "gone", [*TICKETS[:5], {"text": "Wombat 9920", "label": "billing"}])
    ok(api.delete("/tasks/gone"), 204)
    assert "Wombat" not in everything_stored(api.database_url)
