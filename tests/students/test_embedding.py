"""A student that reads the embedding, and the command line."""

import csv
import json
import subprocess

import pytest

from testbed.processes import LINC, environment
from testbed.simulated import Problem
from tests.students.conftest import CLEAR, distill, share_by_student
from tests.support import calibrate, predict, refused, serving


def test_the_embedder_is_asked_only_where_n_grams_are_unsure_and_is_checked(world, sqlite_url):
    embedder, embedded = world.embedder(), []
    embed = embedder.embed
    embedder.embed = lambda texts, **options: embedded.extend(texts) or embed(texts, **options)
    hard = Problem(CLEAR.shares, 2.2)
    with serving(world, sqlite_url, embedder) as api:
        calibrate(api, "t", world.draw(hard, 100))
        made, fresh = distill(api, "t", world.draw(hard, 400)), world.draw(hard, 200)
        assert made["student"]["stages"] == ["ngrams", "embedding"]
        embedded.clear()
        before = predict(api, "t", fresh, answer_with="student")["predictions"]
        assert 0 < len(embedded) < 150
    with serving(world, sqlite_url, embedder) as api:
        assert predict(api, "t", fresh, answer_with="student")["predictions"] == before
        assert share_by_student(predict(api, "t", fresh)["predictions"]) > 0.6
    with serving(world, sqlite_url) as api:
        reply = api.post("/predict", json={"task": "t", "inputs": ["a"], "answer_with": "student"})
        assert "LINC_EMBEDDING_MODEL=blurred" in refused(reply, 409, "model_changed")


def test_from_a_large_file_to_a_student_and_back(world, sqlite_url, tmp_path):
    rows = sorted(world.draw(CLEAR, 6_100), key=lambda row: row["label"])
    with (tmp_path / "pile.csv").open("w", newline="") as file:
        csv.writer(file).writerows(
            [["ref", "body"], *([r["id"], r["text"]] for r in rows), [1, ""]]
        )

    with serving(world, sqlite_url) as api:
        variables = environment(url=api.base_url) | {"XDG_STATE_HOME": str(tmp_path)}

        def linc(arguments):
            command = [LINC, *arguments.split(), "pile.csv", "--text-column", "body"]
            done = subprocess.run(
                command, capture_output=True, text=True, env=variables, cwd=tmp_path
            )
            assert done.returncode == 0, done.stderr
            return done

        calibrate(api, "t", world.draw(CLEAR, 60))
        said = linc("predict t -o out.csv --target-precision 0.999").stderr
        assert "linc distill t pile.csv --text-column body" in said
        assert said.index("No row is accepted") < said.index("linc distill")  # before any work
        assert said.count("No row is accepted") == 1
        student = json.loads(linc("distill t --json").stdout)["student"]
        assert "distill" not in linc("predict t -o out.csv").stderr
    with (tmp_path / "out.csv").open(encoding="utf-8-sig") as file:
        *written, blank = csv.DictReader(file)
    assert student["rows"] == 2_000
    assert [row["ref"] for row in written] == [row["id"] for row in rows]
    assert share_by_student(written[-1000:]) == pytest.approx(student["share"], abs=0.1)
    assert (blank["answered_by"], blank["error"]) == ("", "There is no text in line 6102.")
