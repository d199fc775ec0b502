"""A student through corrections, erasure and a move to another task."""

import asyncio

import pytest
from sqlalchemy import func, select

from service.store.database import connect
from service.store.tables import student_readings, student_rows
from tests.students.conftest import CLEAR, distill, share_by_student, unlabelled
from tests.support import (
    add,
    calibrate,
    everything_stored,
    ok,
    on_sqlite_only,
    predict,
    refused,
    warning,
)


def rows_kept(api, task, table=student_rows):
    engine = connect(api.database_url)
    with engine.connect() as connection:
        count = connection.scalar(select(func.count()).where(table.c.task == task))
    engine.dispose()
    return count


def alone(api, task, rows):
    found = predict(api, task, rows, answer_with="student")["predictions"]
    return [chance for row in found for chance in row["probabilities"].values()]


@on_sqlite_only
def test_no_student_overrules_a_correction(api, world, task):
    rows, fresh = world.draw(CLEAR, 300), world.draw(CLEAR, 200)
    distill(api, task, rows)
    sure = max(
        predict(api, task, fresh)["predictions"],
        key=lambda row: row["confidence"] * (row["answered_by"] == "student"),
    )
    (row,) = (each for each in fresh if each["id"] == sure["id"])
    other = "label0" if sure["label"] != "label0" else "label1"
    made = add(api, task, [row | {"label": other}])
    assert (made["student"]["rows"], made["usage"]["prompts"]) == (300, 1)
    assert share_by_student(predict(api, task, fresh)["predictions"]) > 0.5

    # The next student meets many near copies of the row, which its teacher labels the old way.
    copies = [{"id": f"c{i}", "text": f"{row['text']} {i}"} for i in range(40)]
    distill(api, task, rows + copies)
    exact, near = predict(api, task, [row["text"].upper(), f"{row['text']} 77"])["predictions"]
    assert (near["answered_by"], near["label"]) == ("student", sure["label"])
    assert exact["answered_by"] == "model"


@on_sqlite_only
@pytest.mark.parametrize("source", ["inputs", "pool"])
def test_a_new_prompt_needs_the_text_of_the_students_rows(api, world, task, source):
    rows = world.draw(CLEAR, 100)
    if source == "pool":
        ok(api.post(f"/tasks/{task}/pool", json={"inputs": unlabelled(rows)}))
    distill(api, task, None if source == "pool" else rows)
    made = add(api, task, shots=2)
    if source == "pool":
        assert made["student"]["rows"] == 100
    else:
        assert "distill" in warning(made, "student_dropped")


@pytest.mark.parametrize("source", ["inputs", "pool"])
def test_an_erased_row_leaves_no_trace_in_a_student(api, world, task, source):
    *rows, secret = world.draw(CLEAR, 101)
    secret["text"] += " zyzzyva quixotry"
    if source == "pool":
        ok(api.post(f"/tasks/{task}/pool", json={"inputs": unlabelled([*rows, secret])}))
    distill(api, task, None if source == "pool" else [*rows, secret])
    assert source == "pool" or secret["text"] not in everything_stored(api.database_url)
    kept, before = (
        rows_kept(api, task),
        alone(api, task, ["zyzzyva quixotry", "xylophonist jukebox"]),
    )
    assert before[:4] != pytest.approx(before[4:], abs=0.05)

    ok(api.delete(f"/tasks/{task}/examples/{secret['id']}"), 204)
    after = alone(api, task, ["zyzzyva quixotry", "xylophonist jukebox"])
    assert after[:4] == pytest.approx(after[4:], abs=0.05)
    assert (rows_kept(api, task), rows_kept(api, task, student_readings)) == (kept - 1, 100)
    assert secret["text"] not in everything_stored(api.database_url)
    refused(api.delete(f"/tasks/{task}/examples/{secret['id']}"), 404, "unknown_example")


def test_a_student_goes_with_its_version_and_its_task(api, world, task):
    rows, fresh = world.draw(CLEAR, 100), world.draw(CLEAR, 30)
    distill(api, task, rows)
    export = api.get(f"/tasks/{task}/export").content
    headers = {"Content-Type": "application/x-ndjson"}
    assert api.post(f"/tasks/{task}-b/import", content=export, headers=headers).is_success
    assert alone(api, f"{task}-b", fresh) == pytest.approx(alone(api, task, fresh), abs=1e-5)
    ok(api.delete(f"/tasks/{task}-b"), 204)

    ok(api.put(f"/tasks/{task}/active", json={"version": 1}))
    assert rows_kept(api, task) > 100
    ok(api.delete(f"/tasks/{task}/versions/2"), 204)
    assert rows_kept(api, task) == rows_kept(api, f"{task}-b") == 0
    assert rows_kept(api, task, student_readings) == 0


@on_sqlite_only
def test_a_pool_is_read_once_for_all_its_students(api, world, task):
    ok(api.post(f"/tasks/{task}/pool", json={"inputs": unlabelled(world.draw(CLEAR, 150))}))
    distill(api, task)
    add(api, task, world.draw(CLEAR, 3))
    world.asked.clear()
    assert distill(api, task)["student"]["rows"] == 150
    assert not world.asked


def test_an_id_is_erased_from_a_student_whatever_else_it_names(api, world, task):
    """Two files may both number their rows from one, and a file may repeat an id."""
    calibrate(api, task, examples := world.draw(CLEAR, 30), shots=0)
    rows, shared = world.draw(CLEAR, 40), examples[0]["id"]
    rows[0]["id"], rows[1]["id"], rows[2]["id"] = shared, "twice", "twice"
    distill(api, task, rows)
    for name, left in ((shared, 68), ("twice", 66)):
        ok(api.delete(f"/tasks/{task}/examples/{name}"), 204)
        assert rows_kept(api, task) == left


@on_sqlite_only
def test_an_example_that_is_erased_during_a_distill_is_not_learned_from_the_pile(
    api, world, task, monkeypatch
):
    calibrate(api, task, examples := world.draw(CLEAR, 30), shots=0)
    pile, read = [examples[0], *world.draw(CLEAR, 40)], world.read

    async def erasing(model, prompts, *others, **options):
        if any(pile[1]["text"] in query for query in prompts.queries):
            await asyncio.to_thread(api.delete, f"/tasks/{task}/examples/{pile[0]['id']}")
        return await read(model, prompts, *others, **options)

    monkeypatch.setattr(world, "read", erasing)
    assert distill(api, task, pile)["student"]["rows"] == 40
    assert rows_kept(api, task) == 69
