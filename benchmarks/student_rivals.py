"""An exported student of n-grams beside fastText and model2vec, all taught by the same rows.

`benchmarks.students --rivals` runs this. It needs `fasttext-wheel` and `model2vec[distill]`.
"""

import time
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from benchmarks.baselines import regression
from benchmarks.embedded import TASK, Embedded
from benchmarks.harness import EMBEDDER, Rows, texts_of
from linc.inference.features import Features, Ngrams, plain_text
from linc.student import Student
from service.tasks.student_export import export_student

TITLES = ("Set", "Classifier", "accuracy", "rows/s")
TURNS = 5
FASTTEXT: dict[str, dict[str, Any]] = {
    "fastText, words and pairs": {},
    "fastText, characters too": {"minn": 3, "maxn": 6},
}

Classify = Callable[[list[str]], list[Any]]


def labelled_as_taught(service: Embedded, version: int, read: Rows, further: Rows) -> Rows:
    """The model's labels for the rows that it read, and the embedding stage's for the rest."""
    run, context = service.runner.run, service.context
    cached = run(context.cache.load(TASK, version))
    stage, texts = run(context.students.of(cached)).cascade.stages[-1], texts_of(further)
    embedding = run(context.reader().embed(cached.version.plan, texts))
    scores = stage.regression.scores(Features(Ngrams.of([*map(plain_text, texts)]), embedding))
    columns = stage.gate.guesses(scores).probabilities.argmax(axis=1)
    labels = [row["label"] for row in service.predict(read, version=version, answer_with="model")]
    labels += [cached.version.labels[column] for column in columns]
    return [row | {"label": label} for row, label in zip(read + further, labels, strict=True)]


def fasttext_classifier(rows: Rows, folder: Path, options: dict[str, Any]) -> Classify:
    import fasttext

    lines = [f"__label__{row['label']} {plain_text(row['text'])}\n" for row in rows]
    (folder / "rows.txt").write_text("".join(np.random.default_rng(0).permutation(lines)))
    model = fasttext.train_supervised(
        str(folder / "rows.txt"),
        **{"epoch": 25, "lr": 1.0, "wordNgrams": 2, "dim": 50, "bucket": 200_000} | options,
        thread=1,
        verbose=0,
    )

    def classify(texts: list[str]) -> list[Any]:
        labels, _ = model.predict([*map(plain_text, texts)])
        return [first.removeprefix("__label__") for (first,) in labels]

    return classify


def token_table() -> Any:
    from model2vec.distill import distill

    return distill(EMBEDDER, pca_dims=256, device="cpu")


def model2vec_classifier(rows: Rows, table: Any) -> Classify:
    head = regression().fit(table.encode(texts_of(rows)), [row["label"] for row in rows])
    return lambda texts: list(head.predict(table.encode(texts)))


def compare(service: Embedded, version: int, taught: Rows, test: Rows, table: Any) -> Rows:
    """Each classifier's accuracy, and its rate on one core at the quickest of its turns."""
    with TemporaryDirectory() as name:
        path = Path(name, "student")
        path.write_bytes(service.runner.run(export_student(service.context, TASK, version)))
        student = Student.load(path)
        title = f"linc.Student ({path.stat().st_size / 1e6:.1f} MB)"
        ways: dict[str, Classify] = {
            title: lambda texts: [x.label for x in student.predict(texts, top_k=1).predictions]
        }
        for way, options in FASTTEXT.items():
            ways[way] = fasttext_classifier(taught, Path(name), options)
    ways["model2vec with a regression"] = model2vec_classifier(taught, table)

    texts, truth = texts_of(test), np.array([row["label"] for row in test])
    lines: Rows = [{"Classifier": way, "rows/s": 0} for way in ways]
    for _ in range(TURNS):
        for line, classify in zip(lines, ways.values(), strict=True):
            started = time.process_time()
            labels = classify(texts)
            rate = round(len(texts) / (time.process_time() - started))
            line["rows/s"] = max(line["rows/s"], rate)
            line["accuracy"] = 100 * np.mean(np.array(labels) == truth)
    return lines
