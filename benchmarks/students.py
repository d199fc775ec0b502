"""Accuracy against rows a second: a version, its students, and what people would use instead."""

import json
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import typer
from sklearn.pipeline import make_pipeline

from benchmarks.baselines import regression, word_and_character_counts
from benchmarks.embedded import Embedded, embedded
from benchmarks.harness import DataSet, Rows, accuracy_and_ece, print_table, seconds, texts_of
from service.backends.factory import create_backend, create_embedder
from service.context import Context
from service.settings import DEFAULT_LOCAL_MODEL, Settings

SETS = {"pools/trec": 200, "pools/agnews": 200, "pools/banking77": 385, "paper/sst2": 200}
UNLABELLED, HELD_OUT, WARM_UP = 2_000, 600, 32
AGREEMENTS = (0.99, 0.95, 0.9)
TARGET = 0.95
COLUMNS = ("accuracy", "ECE", "reported", "by student", "accepted", "precision", "rows/s", "times")

Line = dict[str, Any]


def timed(answer: Callable[[Rows], Any], warm_up: Rows, rows: Rows) -> tuple[Any, float]:
    """The answer, and the rows a second. No row is timed twice in a row, so no cache helps."""
    answer(warm_up)
    found = []
    took = seconds(lambda: found.append(answer(rows)))
    return found[0], len(rows) / took


def served(service: Embedded, warm_up: Rows, test: Rows, **options: Any) -> Line:
    ask = partial(service.answer, target_precision=TARGET, top_k=1, **options)
    answer, rate = timed(ask, warm_up, test)
    predictions = answer["predictions"]
    right = np.array([a["label"] == b["label"] for a, b in zip(predictions, test, strict=True)])
    accepted = np.array([row["accepted"] for row in predictions], dtype=bool)
    accuracy, ece = accuracy_and_ece(predictions, test)
    return {
        "accuracy": accuracy,
        "ECE": ece,
        "reported": 100 * answer["calibration"]["accuracy"],
        "by student": 100 * np.mean([row["answered_by"] == "student" for row in predictions]),
        "accepted": 100 * accepted.mean(),
        "precision": 100 * right[accepted].mean() if accepted.any() else None,
        "rows/s": rate,
    }


def alternatives(examples: Rows, test: Rows, setfit: bool) -> Iterator[tuple[str, Line]]:
    given, truth = ([row["label"] for row in rows] for rows in (examples, test))
    counts = make_pipeline(word_and_character_counts(), regression())
    models = {"n-gram classifier": counts.fit(texts_of(examples), given)}
    if setfit:
        from benchmarks.alternatives import trained_setfit  # it needs an extra

        models["SetFit"] = trained_setfit(examples)
    for name, model in models.items():
        labels, rate = timed(lambda rows, m=model: m.predict(texts_of(rows)), examples, test)  # type: ignore[misc]
        yield name, {"accuracy": 100 * np.mean(np.array(labels) == truth), "rows/s": rate}


def main(
    data: Path,
    save: Annotated[Path | None, typer.Option(help="The figures as JSON, for the plot.")] = None,
    setfit: bool = True,
    embeds: bool = True,
    curve: bool = True,
    timing: Annotated[bool, typer.Option(help="Off: cached readings, so no true speeds.")] = True,
    on_test: Annotated[bool, typer.Option(help="Off: pool rows, to choose defaults on.")] = True,
) -> None:
    """Learning uses cached readings. What is timed uses the model itself."""
    found: dict[str, dict[str, Line]] = {}
    with embedded(DEFAULT_LOCAL_MODEL, embeds=embeds) as cached:
        service, settings = cached, cached.context.settings
        if timing:
            real = Settings(embedding_model=getattr(cached.context.embedder, "name", None))
            context = Context(settings, create_backend(real), create_embedder(real))
            service = Embedded(context, cached.runner)
        for name, labels in SETS.items():
            rows = DataSet(data / name)
            examples, rest = rows.pool[:labels], rows.pool[labels : labels + UNLABELLED]
            test = rows.test
            if not on_test:
                rest, test = np.split(np.array(rest), [-min(HELD_OUT, len(rest) // 3)])
            unlabelled = [{"text": row["text"]} for row in rest]
            measure = partial(served, service, examples[:WARM_UP], list(test))
            lines = {"model": measure(version=cached.calibrate(examples).version)}
            number = cached.distill(unlabelled).version
            lines["defaults"] = measure(version=number)
            lines["student alone"] = measure(version=number, answer_with="student")
            for agreement in AGREEMENTS * curve:
                number = cached.distill(unlabelled, agreement=agreement).version
                lines[f"agreement {agreement}"] = measure(version=number)
            lines |= alternatives(examples, list(test), setfit)
            for line in lines.values():
                line["times"] = line["rows/s"] / lines["model"]["rows/s"]
            found[name.partition("/")[2]] = lines
            table = [[way, *(line.get(x, "") for x in COLUMNS)] for way, line in lines.items()]
            print_table([name, *COLUMNS], table)
    if save:
        save.write_text(json.dumps(found, indent=1) + "\n")


if __name__ == "__main__":
    typer.run(main)
