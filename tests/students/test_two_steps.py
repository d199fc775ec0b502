"""A student that learns from more rows than the model reads."""

import numpy as np
import pytest

from calibrators.students import solving
from service.store.database import connect
from service.store.students import StudentStore
from service.store.tables import student_features, student_rows, student_weights
from testbed.simulated import Problem, World
from tests.students.conftest import CLEAR, distill, unlabelled
from tests.students.test_life import alone, rows_kept
from tests.support import add, calibrate, everything_stored, ok, on_sqlite_only, predict, serving

READ = 60


@pytest.fixture(autouse=True)
def few_rows_for_the_model(monkeypatch):
    monkeypatch.setattr("service.fitting.pile.STUDENT_ROWS", READ)
    monkeypatch.setattr("calibrators.students.logistic.MOST_PASSES", 3)


@pytest.fixture(scope="module")
def embedded():
    return []


@pytest.fixture(scope="module")
def api(module_world, new_database, embedded):
    embedder = module_world.embedder()
    embed = embedder.embed
    embedder.embed = lambda texts, **options: embedded.extend(texts) or embed(texts, **options)
    with serving(module_world, new_database(), embedder) as client:
        yield client


@pytest.fixture
def solved(monkeypatch):
    """An entry for each time that a student is solved from its stored rows."""
    calls = []
    monkeypatch.setattr(
        "service.versions.students.rebuild", lambda *x: calls.append(1) or solving.rebuild(*x)
    )
    return calls


def mixed(world, rows):
    return world.random.permutation(rows).tolist()  # their numbers show


def answers(api, task, rows, name, **options):
    found = predict(api, task, rows, answer_with="student", **options)["predictions"]
    return np.array([row[name] for row in found])


def accuracy(api, task, rows, **options):
    return np.mean(answers(api, task, rows, "label", **options) == [row["label"] for row in rows])


@on_sqlite_only
def test_a_larger_pile_teaches_more_and_costs_the_model_nothing(api, world, embedded, solved):
    rows = mixed(world, world.draw(Problem((0.05,) * 20, 4.0), 1700))
    for row in rows:  # one of twelve words for each label, so that a few rows cannot show them all
        word = np.random.default_rng([int(row["label"][5:]), world.random.integers(12)]).bytes(6)
        row["text"] = f"row {row['id'][1:]} {word.hex()}"
    examples, pile, fresh = rows[:100], rows[100:1300], rows[1300:]
    calibrate(api, "words", examples, method="wide")
    distill(api, "words", pile[:READ], ngrams_only=True)
    from_few = accuracy(api, "words", fresh)

    world.asked.clear()
    student = distill(api, "words", pile, ngrams_only=True)["student"]
    assert (student["rows"], student["further_rows"], len(world.asked)) == (1200, 1140, READ)
    assert (student["stages"], student["needs_embedder"]) == (["ngrams"], False)
    embedded.clear()
    assert accuracy(api, "words", fresh) > from_few + 0.15
    assert student["accuracy_alone"] == pytest.approx(accuracy(api, "words", fresh), abs=0.12)
    assert (embedded, solved) == ([], [])


@on_sqlite_only
def test_it_is_no_surer_and_no_better_on_its_own_pile_than_on_new_rows(api, world):
    """The embedder can label these rows, and n-grams can only learn them by heart."""
    rows = mixed(world, World.draw(world, CLEAR, 860))
    for row in rows:
        row["text"] += " " + world.random.bytes(12).hex()
    examples, pile, fresh = rows[:60], rows[60:560], rows[560:]
    calibrate(api, "heart", examples, method="wide")
    distill(api, "heart", pile, ngrams_only=True)
    assert accuracy(api, "heart", pile) < 0.35
    on_pile, on_fresh = (answers(api, "heart", x, "confidence").mean() for x in (pile, fresh))
    assert on_pile == pytest.approx(on_fresh, abs=0.03)


@on_sqlite_only
def test_no_label_reaches_its_own_score_by_way_of_either_step(api, world):
    """The labels are noise, and the pile is near copies of the examples."""
    examples = World.draw(world, Problem((0.5, 0.5), 0.0), 100)
    for row in examples:
        row["text"] += " " + world.random.bytes(12).hex()
    copies = [
        {"id": x["id"] + end, "text": f"{x['text']} {end}"} for x in examples for end in "abc"
    ]
    calibrate(api, "copies", examples, method="wide")
    student = distill(api, "copies", copies, ngrams_only=True)["student"]
    assert accuracy(api, "copies", examples) > 0.85
    assert student["accuracy_alone"] < 0.68


def test_through_a_correction_an_erasure_and_a_move(api, world, embedded, solved):
    *rows, secret = mixed(world, world.draw(CLEAR, 241))
    secret["text"] += " zyzzyva quixotry"
    task, words = "life", ["zyzzyva quixotry", "xylophonist jukebox"]
    calibrate(api, task, rows[:40], method="wide", shots=0)
    ok(api.post(f"/tasks/{task}/pool", json={"inputs": unlabelled([*rows[40:], secret])}))
    assert distill(api, task, ngrams_only=True)["student"]["further_rows"] == 201 - READ
    distill(api, task, [*rows[40:], secret], ngrams_only=True)

    embedded.clear()
    student = add(api, task, [rows[-1]], activate=True)["student"]
    assert (student["rows"], student["stages"]) == (200, ["ngrams"])
    assert {text for text in embedded if text.startswith("row ")} <= {rows[-1]["text"]}

    engine = connect(api.database_url)
    store = StudentStore(engine)
    count, weights, before = store.count(task, 4), store.weights(task, 4), alone(api, task, words)
    ok(api.delete(f"/tasks/{task}/pool/{secret['id']}"), 204)
    assert rows_kept(api, task, student_weights) == 0
    store.keep_weights(task, 4, weights, count)  # as a replica would that was solving meanwhile
    assert store.weights(task, 4) is None
    engine.dispose()
    after = alone(api, task, words)
    assert after != pytest.approx(before, abs=1e-3)
    assert (solved, rows_kept(api, task, student_weights)) == ([1], 1)
    assert "zyzzyva" not in everything_stored(api.database_url)

    export = api.get(f"/tasks/{task}/export").content
    ok(api.post("/tasks/moved/import", content=export))
    assert alone(api, "moved", rows[30:90]) == pytest.approx(alone(api, task, rows[30:90]))
    ok(api.put(f"/tasks/{task}/active", json={"version": 1}))
    for version in (2, 3, 4):
        ok(api.delete(f"/tasks/{task}/versions/{version}"), 204)
    ok(api.delete("/tasks/moved"), 204)
    for table in (student_rows, student_features, student_weights):
        assert rows_kept(api, task, table) == rows_kept(api, "moved", table) == 0


@on_sqlite_only
def test_old_weights_are_dropped_and_solved_again_to_the_same_answers(
    api, world, solved, monkeypatch
):
    monkeypatch.setattr("service.store.students.NEWEST_WEIGHTS_KEPT", 1)
    rows = mixed(world, world.draw(CLEAR, 200))
    calibrate(api, "old", rows[:30], method="wide")
    distill(api, "old", rows[30:180], activate=False)
    distill(api, "old", rows[30:180])
    assert rows_kept(api, "old", student_weights) == 1
    again, kept = (answers(api, "old", rows, "confidence", version=n) for n in (2, 3))
    assert (solved, again) == ([1], pytest.approx(kept))


@on_sqlite_only
def test_several_labels_a_row(api, world):
    lists = {"label0": [], "label1": ["label1"], "label2": ["label2"]}
    rows = mixed(world, world.draw(CLEAR, 700))
    rows = [row | {"label": lists.get(row["label"], ["label1", "label2"])} for row in rows]
    calibrate(api, "several", rows[:80], multi_label=True)
    distill(api, "several", rows[80:400], ngrams_only=True)
    found = predict(api, "several", rows[400:], answer_with="student")["predictions"]
    right = [sorted(a["labels"]) == b["label"] for a, b in zip(found, rows[400:], strict=True)]
    assert np.mean(right) > 0.8
    assert np.mean([x["confidence"] for x in found]) == pytest.approx(np.mean(right), abs=0.15)
