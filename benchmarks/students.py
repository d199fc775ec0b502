"""Accuracy against rows a second: a version, its students, and what people would use instead."""

import time
from collections.abc import Callable
from functools import partial
from itertools import product
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import typer
from sklearn.pipeline import make_pipeline

from benchmarks.baselines import regression, word_and_character_counts
from benchmarks.embedded import Embedded, embedded
from benchmarks.harness import DataSet, Rows, accuracy_and_ece, print_table, texts_of
from service.backends.factory import create_backend, create_embedder
from service.context import Context
from service.settings import DEFAULT_LOCAL_MODEL, Settings

SETS = {"pools/trec": 200, "pools/agnews": 200, "pools/banking77": 385, "paper/sst2": 200}
UNLABELLED, HELD_OUT, WARM_UP, ROWS_A_TURN = 2_000, 600, 32, 250
AGREEMENTS = (0.95, 0.9)
TARGET = 0.95
COLUMNS = ("accuracy", "ECE", "reported", "by student", "accepted", "precision", "rows/s", "times")

Line = dict[str, Any]
Way = Callable[[Rows], Rows]  # from rows to their predictions


def in_turns(ways: dict[str, Way], warm_up: Rows, test: Rows) -> dict[str, Line]:
    """A shared machine's speed wanders, so the ways take turns at parts of the rows."""
    answers: dict[str, Rows] = {name: [] for name in ways}
    took = dict.fromkeys(ways, 0.0)
    for way in ways.values():
        way(warm_up)
    for start, name in product(range(0, len(test), ROWS_A_TURN), ways):
        started = time.perf_counter()
        answers[name] += ways[name](test[start : start + ROWS_A_TURN])
        took[name] += time.perf_counter() - started
    speeds = {n: {"rows/s": len(test) / took[n], "times": took["model"] / took[n]} for n in ways}
    return {name: scored(answers[name], test) | speeds[name] for name in ways}


def scored(predictions: Rows, test: Rows) -> Line:
    right = np.array([a["label"] == b["label"] for a, b in zip(predictions, test, strict=True)])
    if "accepted" not in predictions[0]:
        return {"accuracy": 100 * right.mean()}
    accepted = np.array([row["accepted"] for row in predictions], dtype=bool)
    return {
        "accuracy": 100 * right.mean(),
        "ECE": accuracy_and_ece(predictions, test)[1],
        "by student": 100 * np.mean([row["answered_by"] == "student" for row in predictions]),
        "accepted": 100 * accepted.mean(),
        "precision": 100 * right[accepted].mean() if accepted.any() else "",
    }


def alternatives(examples: Rows, setfit: bool) -> dict[str, Way]:
    counts = make_pipeline(word_and_character_counts(), regression())
    models = {"n-gram classifier": counts.fit(texts_of(examples), [x["label"] for x in examples])}
    if setfit:
        from benchmarks.alternatives import fit_head, trained_setfit  # they need an extra

        models["SetFit"] = trained_setfit(examples)
        fit_head(models.setdefault("SetFit, freer head", trained_setfit(examples)), examples)

    def answer(model: Any, rows: Rows) -> Rows:
        return [{"label": label} for label in model.predict(texts_of(rows))]

    return {name: partial(answer, model) for name, model in models.items()}


def main(
    data: Path,
    setfit: bool = True,
    embeds: bool = True,
    curve: bool = True,
    timing: Annotated[bool, typer.Option(help="Off: cached readings, so no true speeds.")] = True,
    on_test: Annotated[bool, typer.Option(help="Off: pool rows, to choose defaults on.")] = True,
) -> None:
    """Learning uses cached readings. What is timed uses the model itself."""
    with embedded(DEFAULT_LOCAL_MODEL, embeds=embeds) as cached:
        service, settings = cached, cached.context.settings
        if timing:
            real = Settings(embedding_model=getattr(cached.context.embedders.default, "name", None))
            context = Context(settings, create_backend(real), create_embedder(real))
            service = Embedded(context, cached.runner)
        for name, labels in SETS.items():
            rows = DataSet(data / name)
            examples, rest = rows.pool[:labels], rows.pool[labels : labels + UNLABELLED]
            test = rows.test
            if not on_test:
                cut = -min(HELD_OUT, len(rest) // 3)
                rest, test = rest[:cut], rest[cut:]
            unlabelled = [{"text": row["text"]} for row in rest]
            asked: dict[str, Line] = {"model": {"version": cached.calibrate(examples).version}}
            asked["with a student"] = {"version": cached.distill(unlabelled).version}
            asked["student alone"] = asked["with a student"] | {"answer_with": "student"}
            for agreement in AGREEMENTS * curve:
                number = cached.distill(unlabelled, agreement=agreement).version
                asked[f"agreement {agreement}"] = {"version": number}
            ask = partial(service.predict, target_precision=TARGET, top_k=1)
            ways: dict[str, Way] = {way: partial(ask, **given) for way, given in asked.items()}
            lines = in_turns(ways | alternatives(examples, setfit), examples[:WARM_UP], test)
            for way, given in asked.items():
                lines[way]["reported"] = (
                    100 * service.answer([], **given)["calibration"]["accuracy"]
                )
            table = [
                [name, way, *(line.get(x, "") for x in COLUMNS)] for way, line in lines.items()
            ]
            print_table(["Set", "Way", *COLUMNS], table)


if __name__ == "__main__":
    typer.run(main)
