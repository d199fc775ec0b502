"""Accuracy against rows a second: a version, its students, and what people would use instead."""

import gc
import random
import time
from collections.abc import Callable
from functools import partial
from itertools import product
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import typer
from sklearn.pipeline import make_pipeline

from benchmarks import student_rivals
from benchmarks.baselines import regression, word_and_character_counts
from benchmarks.embedded import Embedded, embedded
from benchmarks.harness import DataSet, Rows, accuracy_and_ece, print_table, read_rows, texts_of
from linc.schemas.calibration import STUDENT_ROWS
from service.backends.factory import create_backend, create_embedder
from service.context import Context
from service.settings import DEFAULT_LOCAL_MODEL, Settings

SETS = {"pools/trec": 200, "pools/agnews": 200, "pools/banking77": 385, "paper/sst2": 200}
DEMONSTRATIONS, HELD_OUT, WARM_UP, ROWS_A_TURN = 8, 600, 8, 250
# The model itself is timed on this many rows of each turn. Its other answers come from the cache.
MODEL_ROWS_A_TURN = 40
AGREEMENTS = (0.95, 0.9)
TARGET = 0.95
COLUMNS = ("accuracy", "ECE", "reported", "by student", "accepted", "precision", "rows/s", "times")
TEACHING = ("Set", "pile", "model, s", "embedder, s", "fit, s", "pays from, rows")

Line = dict[str, Any]
Way = Callable[[Rows], Rows]  # from rows to their predictions


def in_turns(ways: dict[str, Way], warm_up: Rows, test: Rows) -> dict[str, tuple[Rows, float]]:
    """Each way's answers, and its rows for a second of the processor.

    A shared machine's speed wanders, so the ways take turns at parts of the rows.
    """
    answers: dict[str, Rows] = {name: [] for name in ways}
    took = dict.fromkeys(ways, 0.0)
    for way in ways.values():
        way(warm_up)
    gc.collect()
    gc.freeze()  # as the service does. One scan of torch's objects would swamp a quick way's time
    for start, name in product(range(0, len(test), ROWS_A_TURN), ways):
        rows = test[start : start + (MODEL_ROWS_A_TURN if name == "model" else ROWS_A_TURN)]
        started = time.process_time()
        answers[name] += ways[name](rows)
        took[name] += time.process_time() - started
    return {name: (answers[name], len(answers[name]) / took[name]) for name in ways}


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


def promised(service: Embedded, test: Rows, asked: Line) -> Line:
    """Score a way of answering, and what it accepts once a precision is asked for."""
    answer = service.answer(test, top_k=1, **asked)
    with_target = scored(service.predict(test, target_precision=TARGET, top_k=1, **asked), test)
    line = scored(answer["predictions"], test)
    line |= {name: with_target[name] for name in ("accepted", "precision")}
    return line | {"reported": 100 * answer["calibration"]["accuracy"]}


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


def to_send(pile: Rows) -> Rows:
    """Undo the service's shuffle, so that the model reads the pile's first rows in every run."""
    places = list(range(len(pile)))
    random.Random(0).shuffle(places)
    return [{"text": pile[index]["text"]} for index in np.argsort(places)]


def teaching_line(service: Embedded, pile: Rows, fit: float, lines: dict[str, Line]) -> list[Any]:
    """Learning used cached readings, so the model's and the embedder's times follow from rates."""
    model_rate, embedding = lines["model"]["rows/s"], 0.0
    if embedder := service.context.embedders.default:
        texts, started = texts_of(pile[:ROWS_A_TURN]), time.process_time()
        service.runner.run(embedder.embed(texts))
        embedding = (time.process_time() - started) / len(texts) * len(pile[STUDENT_ROWS:])
    reading = len(pile[:STUDENT_ROWS]) / model_rate
    saved_a_row = 1 / model_rate - 1 / lines["with a student"]["rows/s"]
    pays_from = round((reading + embedding + fit) / saved_a_row) if saved_a_row > 0 else "never"
    return [len(pile), reading, embedding, fit, pays_from]


def main(
    data: Path,
    sets: Annotated[list[str] | None, typer.Option("--set", help="Such as pools/trec.")] = None,
    setfit: bool = True,
    rivals: Annotated[bool, typer.Option(help="Also fastText and model2vec.")] = False,
    embeds: bool = True,
    curve: bool = True,
    timing: Annotated[bool, typer.Option(help="Off: cached readings, so no true speeds.")] = True,
    on_test: Annotated[bool, typer.Option(help="Off: pool rows, to choose defaults on.")] = True,
) -> None:
    """Learning uses cached readings. What is timed uses the model itself."""
    token_table = student_rivals.token_table() if rivals else None
    with embedded(DEFAULT_LOCAL_MODEL, embeds=embeds) as cached:
        service, settings = cached, cached.context.settings
        if timing:
            real = Settings(embedding_model=getattr(cached.context.embedders.default, "name", None))
            context = Context(settings, create_backend(real), create_embedder(real))
            service = Embedded(context, cached.runner)
        for name in sets or SETS:
            rows = DataSet(data / name)
            examples, pile, test = rows.pool[: SETS[name]], rows.pool[SETS[name] :], rows.test
            if not on_test:
                cut = -min(HELD_OUT, len(pile) // 3)
                pile, test = pile[:cut], pile[cut:]
            own_rows = pile[STUDENT_ROWS:]
            if (more := data / name / "more.jsonl").exists():
                pile += read_rows(more)
            if not embeds:
                pile = pile[:STUDENT_ROWS]

            shown, others = examples[:DEMONSTRATIONS], examples[DEMONSTRATIONS:]
            first = cached.calibrate(others, demonstrations=shown).version
            started = time.process_time()
            default = cached.distill(to_send(pile)).version
            fit = time.process_time() - started
            portable = cached.distill(to_send(pile), ngrams_only=True).version
            asked: dict[str, Line] = {
                "model": {"version": first},
                "with a student": {"version": default},
                "student alone": {"version": default, "answer_with": "student"},
                "n-grams alone": {"version": portable, "answer_with": "student"},
            }
            for agreement in AGREEMENTS * curve:
                number = cached.distill(to_send(pile), agreement=agreement).version
                asked[f"agreement {agreement}"] = {"version": number}

            ways: dict[str, Way] = {
                way: partial(service.predict, top_k=1, **given) for way, given in asked.items()
            }
            timed = in_turns(ways | alternatives(examples, setfit), examples[:WARM_UP], test)
            lines: dict[str, Line] = {}
            for way, (answers, rate) in timed.items():
                lines[way] = {"rows/s": rate, "times": rate / timed["model"][1]}
                if way in asked:
                    lines[way] |= promised(cached, test, asked[way])
                else:
                    lines[way] |= scored(answers, test)
            if own_rows:
                way = "n-grams alone, on their own pile"
                lines[way] = promised(cached, own_rows, asked["n-grams alone"])
            table = [
                [name, way, *(line.get(x, "") for x in COLUMNS)] for way, line in lines.items()
            ]
            print_table(["Set", "Way", *COLUMNS], table)
            print_table(TEACHING, [[name, *teaching_line(service, pile, fit, lines)]])
            if rivals:
                read, further = pile[:STUDENT_ROWS], pile[STUDENT_ROWS:]
                taught = examples + student_rivals.labelled_as_taught(
                    cached, default, read, further
                )
                found = student_rivals.compare(cached, portable, taught, test, token_table)
                titles = student_rivals.TITLES
                print_table(titles, [[name, *(line[x] for x in titles[1:])] for line in found])


if __name__ == "__main__":
    typer.run(main)
