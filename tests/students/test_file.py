"""The student as a file, which answers as the service does."""

import asyncio
import io
import json
import subprocess
import sys
import zipfile

import numpy as np
import pytest
from scipy.stats import fisher_exact, mannwhitneyu

from linc import Client, LincError, Student
from linc.inference.likeness import fisher_p_value, mann_whitney
from testbed.processes import environment
from testbed.simulated import Problem, World
from tests.forks import run_forked
from tests.students.conftest import CLEAR, distill, unlabelled
from tests.support import calibrate, evaluate, predict, refused, serving

STRAYS = [f"Rain is likely in the north, {day} days from now." for day in range(60)]
WITH_ONLY_THE_CLIENT = """
import sys
for name in ("scipy", "sklearn", "torch", "service", "calibrators", "pandas"):
    sys.modules[name] = None
import linc
assert "numpy" not in sys.modules
answer = linc.Student.load(sys.argv[1]).predict(sys.argv[2:], target_precision=0.8)
print(answer.model_dump_json())
"""


@pytest.fixture(scope="module")
def embedder(module_world):
    return module_world.embedder()


@pytest.fixture(scope="module")
def api(module_world, embedder, tmp_path_factory):
    database = f"sqlite:///{tmp_path_factory.mktemp('database')}/linc.db"
    with serving(module_world, database, embedder) as client:
        yield client


@pytest.fixture(autouse=True)
def few_targets(monkeypatch):
    monkeypatch.setattr("service.tasks.student_export.TARGETS", (0.8, 0.999))


def draw(world, count, problem=CLEAR):
    return world.random.permutation(world.draw(problem, count)).tolist()  # their numbers show


def exported(api, task, folder):
    with Client(str(api.base_url)) as client:
        client.export_student(task, path := folder / f"{task}.student")
    return path


def same_answer(api, student, inputs, **options):
    """Return the file's answer, having checked that it is the service's in every field."""
    ours = student.predict(inputs, **options)
    theirs = predict(api, student.task, inputs, answer_with="student", **options)
    assert ours.model_dump(mode="json") == theirs
    return ours


def test_the_file_answers_and_promises_as_the_service_does(api, world, tmp_path):
    rows = draw(world, 700)
    settings = {"other_label": "label4", "parents": {"label0": "low", "label1": "low"}}
    calibrate(api, "t", rows[:120], method="wide", max_text_tokens=200, **settings)
    refused(api.get("/tasks/t/versions/1/student"), 409, "no_student")
    distill(api, "t", rows[120:400], ngrams_only=True)
    variables, path = environment(url=api.base_url), tmp_path / "t.student"
    done = run_forked(["export", "t", "--student", path.name], env=variables, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    student, fresh = Student.load(path), unlabelled(rows[400:])

    odd = [{"id": 7, "body": "no text"}, "", 12.0, {"text": ["a"]}, "row 1 " + "a " * 200_000]
    answer = same_answer(api, student, fresh + odd, target_precision=0.95, coverage=0.8)
    assert answer.guarantee.status == answer.parent_guarantee.status == "met"
    assert {row.accepted for row in answer.predictions} == {True, False, None}
    assert answer.predictions[-1].truncated
    assert same_answer(api, student, fresh, target_precision=0.999).guarantee.advice
    same_answer(api, student, fresh[:3], top_k=2)
    same_answer(api, student, [])
    with pytest.raises(LincError, match="whole percentage"):
        student.predict(fresh, target_precision=0.8765)

    few = same_answer(api, student, STRAYS[:5], target_precision=0.8).predictions
    assert {(row.label, row.reason) for row in few} == {("label4", "unfamiliar_text")}
    mixture = same_answer(api, student, STRAYS + fresh[:60], target_precision=0.8)
    assert mixture.guarantee.status == mixture.parent_guarantee.status == "unlike_examples"
    assert not any(row.accepted for row in mixture.predictions)

    texts = [row["text"] for row in fresh[:20]]
    command = [sys.executable, "-c", WITH_ONLY_THE_CLIENT, path, *texts]
    alone = subprocess.run(command, capture_output=True, text=True, env=variables)
    assert alone.returncode == 0, alone.stderr
    assert json.loads(alone.stdout) == predict(
        api, "t", texts, answer_with="student", target_precision=0.8
    )
    with zipfile.ZipFile(path) as archive:
        content = b"".join(map(archive.read, archive.namelist()))
    assert not any(row["text"].encode() in content for row in rows)

    wrong = [row | {"label": "label0"} for row in rows[400:600]]
    evaluate(api, "t", wrong)
    after = same_answer(
        api, Student.load(exported(api, "t", tmp_path)), fresh, target_precision=0.8
    )
    assert after.guarantee.status == "refuted"
    assert not any(row.accepted for row in after.predictions)


def test_a_label_that_falls_short_is_not_accepted_from_the_file(api, world, tmp_path):
    rows = draw(world, 900, Problem((0.43, 0.43, 0.14), 5.0))
    calibrate(api, "poor", rows[:60], method="wide")
    distill(api, "poor", rows[60:260], ngrams_only=True)
    mistaken = [row for row in rows[260:] if row["label"] == "label2"][::2]
    evaluate(api, "poor", [x | {"label": "label0"} if x in mistaken else x for x in rows[260:]])
    student = Student.load(exported(api, "poor", tmp_path))
    answer = same_answer(api, student, unlabelled(rows[260:400]), target_precision=0.8)
    assert answer.guarantee.unreliable_labels == ["label2"]
    assert "unreliable_label" in {row.reason for row in answer.predictions}


def test_several_fields_and_several_labels(api, world, tmp_path):
    lists = {"label0": [], "label1": ["label1"], "label2": ["label2"]}
    rows = [
        row | {"note": "seen", "label": lists.get(row["label"], ["label1", "label2"])}
        for row in draw(world, 200)
    ]
    calibrate(api, "m", rows[:60], multi_label=True, template="{text}\n{note}\n{label}")
    assert api.post(
        "/tasks/m/distill", json={"inputs": rows[60:160], "ngrams_only": True}
    ).is_success
    student = Student.load(exported(api, "m", tmp_path))
    answer = same_answer(api, student, [*rows[160:], "a bare text"], target_precision=0.8)
    assert {len(row.labels) for row in answer.predictions[:-1]} == {0, 1, 2}
    with pytest.raises(LincError, match="one label a row"):
        student.predict(rows, coverage=0.8)


def test_a_student_that_reads_an_embedding_takes_only_its_own_embedder(
    api, world, embedder, tmp_path, monkeypatch
):
    rows = World.draw(world, CLEAR, 200)  # the texts say nothing to n-grams
    calibrate(api, "e", rows[:50], method="wide")
    assert distill(api, "e", rows[50:150])["student"]["needs_embedder"]
    path, fresh = exported(api, "e", tmp_path), unlabelled(rows[150:])

    student = Student.load(path, embed=lambda texts: 3 * asyncio.run(embedder.embed(texts)))
    theirs = predict(api, "e", fresh, answer_with="student")["predictions"]
    for ours, row in zip(student.predict(fresh).predictions, theirs, strict=True):
        assert ours.probabilities == pytest.approx(row["probabilities"], abs=1e-4)
    with pytest.raises(LincError, match="embeddings of blurred, and these are others"):
        Student.load(path, embed=lambda texts: np.ones((len(texts), 24)))
    monkeypatch.setitem(sys.modules, "sentence_transformers", None)
    with pytest.raises(LincError, match="--ngrams-only"):
        Student.load(path)


def test_a_damaged_or_newer_file_is_refused(api, world, tmp_path):
    calibrate(api, "d", draw(world, 20), method="wide")
    distill(api, "d", draw(world, 30), ngrams_only=True)
    path = exported(api, "d", tmp_path)
    whole = path.read_bytes()
    with zipfile.ZipFile(path) as archive:
        entries = {name: archive.read(name) for name in archive.namelist()}

    def rewritten(changes):
        with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
            for name, content in (entries | changes).items():
                archive.writestr(name, content)
        return file.getvalue()

    def described(**changes):
        return rewritten(
            {"student.json": json.dumps(json.loads(entries["student.json"]) | changes)}
        )

    def with_offsets(values):
        np.save(file := io.BytesIO(), values)
        return rewritten({"ngrams/offsets.npy": file.getvalue()})

    def error_of(content):
        path.write_bytes(content)
        with pytest.raises(LincError, match=path.name) as raised:
            Student.load(path)
        return raised.value.code

    middle = len(whole) // 2
    for content in (
        b"",
        whole[:-30],
        whole[:middle] + bytes([whole[middle] ^ 1]) + whole[middle + 1 :],
        api.get("/tasks/d/export").content,
        described(labels=["only"]),
        with_offsets(np.full(6, np.nan, np.float32)),
        with_offsets(np.array([{"a": "pickle"}] * 6)),
    ):
        assert error_of(content) == "invalid_student_file"
    assert error_of(described(linc_student_format=2, gates="new")) == "newer_student_file"
    path.write_bytes(described())
    assert Student.load(path).version == 2


def test_the_tests_of_likeness_are_scipys():
    random = np.random.default_rng(0)
    for first_size, second_size in ((30, 50), (400, 60), (200, 5000)):
        first, second = (random.random(size).round(2) for size in (first_size, second_size))
        first += 0.05
        test = mannwhitneyu(first, second, alternative="greater")
        lead = test.statistic / (first_size * second_size)
        assert mann_whitney(first, second) == pytest.approx((lead, test.pvalue))
        table = [[(each > 0.2).sum(), (each <= 0.2).sum()] for each in (first, second)]
        exact = fisher_exact(table, alternative="greater").pvalue
        assert fisher_p_value(first > 0.2, second > 0.2) == pytest.approx(exact)
