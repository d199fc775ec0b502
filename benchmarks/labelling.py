"""How many labels the queue saves, and how soon it finds a rare label.

Every strategy and seed gets the same prompt, whose demonstrations count as labels. So all runs
share one reading of each row, and differ only in which rows are labelled.
"""

import json
import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from unittest.mock import AsyncMock, patch

import numpy as np
import typer
from matplotlib.figure import Figure
from sklearn.linear_model import LogisticRegression

from benchmarks.embedded import TASK, Embedded, embedded
from benchmarks.harness import DataSet, Rows, print_table
from benchmarks.labeller import Labeller
from calibrators.choosing import doubt
from service.fitting.cross_validation import fit_only
from service.fitting.from_pool import read_pool_as_is, with_self_training
from service.settings import DEFAULT_LOCAL_MODEL

SHOTS, TEST_ROWS, BATCH = 8, 500, 20
ROUNDS = 20  # to the last checkpoint
SMALL = (48, 88, 128, 168, 208, 240, 320, 400)
CHECKPOINTS = {"trec": SMALL, "agnews": SMALL, "banking77": (154, 231, 308, 385, 462, 616, 770)}
POOL_ROWS = {"agnews": 2_000}  # its rows take three times as long to read
STRATEGIES = ("queue", "random", "embedding alone")

app = typer.Typer()


@contextmanager
def _fixed_prompt(service: Embedded, examples: Rows, **options: Any) -> Iterator[Any]:
    """The plan of this calibration. Meanwhile every fit cuts long rows where it did."""
    service.calibrate(examples, **options)
    plan = service.runner.run(service.context.cache.load(TASK, None)).version.plan
    service.context.tasks.delete(TASK)
    with patch("service.fitting.inputs.settle_excerpts", AsyncMock(return_value=plan.excerpts)):
        yield plan


async def _accuracy(service: Embedded, test: Rows, *, uses_pool: bool = False) -> float:
    """Of the classifier that a version would have now."""
    inputs = await read_pool_as_is(service.context, TASK)
    if uses_pool:
        inputs = await with_self_training(service.context, inputs)
    found = await inputs.stored.read(service.context.reader(), [{"text": x["text"]} for x in test])
    chosen = fit_only(inputs, inputs.rows.teaches).classifier.classify(found.rows).chosen
    answers = np.array(inputs.draft.labels)[chosen.argmax(axis=1)]
    return 100 * float(np.mean(answers == [row["label"] for row in test]))


def _on_the_embedding(
    service: Embedded, pool: Rows, test: Rows, sizes: Sequence[int], seed: int
) -> list[float]:
    """Logistic regression, which asks for the rows with the smallest gap."""
    assert service.context.embedders.default
    rows = [*pool, *test]
    vectors = service.runner.run(
        service.context.embedders.default.embed([row["text"] for row in rows])
    )
    truth, found = np.array([row["label"] for row in rows]), []
    order = SHOTS + np.random.default_rng(seed).permutation(len(pool) - SHOTS)
    known = [*range(SHOTS), *order[:BATCH]]
    model = LogisticRegression(C=30, max_iter=300).fit(vectors[known], truth[known])
    for size in sizes:
        while len(known) < size:
            doubts = doubt(model.predict_proba(vectors[: len(pool)]), multi_label=False)
            doubts[known] = -1
            known += [*np.argsort(-doubts)[: min(math.ceil(sizes[-1] / ROUNDS), size - len(known))]]
            model.fit(vectors[known], truth[known])
        found.append(100 * model.score(vectors[len(pool) :], truth[len(pool) :]))
    return found


def _parts(name: str, data: DataSet) -> tuple[Rows, Rows]:
    return data.pool[: SHOTS + POOL_ROWS.get(name, len(data.pool))], data.test[:TEST_ROWS]


def _run(service: Embedded, name: str, data: DataSet, strategy: str, seed: int) -> list[float]:
    pool, test = _parts(name, data)
    if strategy == "embedding alone":
        return _on_the_embedding(service, pool, test, CHECKPOINTS[name], seed)
    settings = {"labels": data.task["labels"], "demonstrations": pool[:SHOTS], "seed": seed}
    found, batch = [], math.ceil(CHECKPOINTS[name][-1] / ROUNDS)
    with Labeller(service, pool[SHOTS:], **settings) as person:
        for size in CHECKPOINTS[name]:
            if strategy == "queue":
                person.label_until(size - SHOTS, batch)
            else:
                person.label_until(size - SHOTS, size, purpose="measure")
            found.append(service.runner.run(_accuracy(service, test)))
    return found


@app.command()
def curves(data: Path, results: Path, sets: list[str] = [*CHECKPOINTS], seeds: int = 5) -> None:  # noqa: B006
    """Adds the runs that `results` lacks to that JSON file."""
    runs = json.loads(results.read_text()) if results.exists() else {}
    with embedded(DEFAULT_LOCAL_MODEL, embeds=True) as service:
        for name in sets:
            found, own = DataSet(data / "pools" / name), runs.setdefault(name, {})
            prompt = {"labels": found.task["labels"], "demonstrations": found.pool[:SHOTS]}
            with _fixed_prompt(service, found.pool[SHOTS:48], **prompt):
                for seed in range(seeds):
                    for strategy in STRATEGIES:
                        if len(done := own.setdefault(strategy, [])) == seed:
                            done.append(_run(service, name, found, strategy, seed))
                            results.write_text(json.dumps(runs))


def _labels_to_reach(target: float, sizes: Sequence[int], accuracies: Any) -> str:
    """Where the mean curve first gets there, in a straight line between checkpoints."""
    if not len(reached := np.flatnonzero(accuracies >= target)):
        return f"over {sizes[-1]}"
    around = slice(max(reached[0] - 1, 0), reached[0] + 1)
    needed = np.interp(target, accuracies[around], sizes[around])
    return f"{needed:.0f} ({needed / sizes[-1]:.0%})"


@app.command()
def report(results: Path, plot: Path) -> None:
    """The labels needed to match random labelling's last checkpoint, and the curves."""
    runs, table = json.loads(results.read_text()), []
    figure = Figure(figsize=(9, 2.9), layout="constrained")
    for axes, (name, own) in zip(
        figure.subplots(1, len(runs), squeeze=False)[0], runs.items(), strict=True
    ):
        sizes, means = CHECKPOINTS[name], {each: np.mean(own[each], axis=0) for each in STRATEGIES}
        target = means["random"][-1]
        for strategy, mean in means.items():
            error = np.std(own[strategy], axis=0, ddof=1) / np.sqrt(len(own[strategy]))
            axes.plot(sizes, mean, marker=".", label=strategy)
            axes.fill_between(sizes, mean - error, mean + error, alpha=0.15)
        axes.axhline(target, color="grey", linestyle=":")
        axes.set(title=name, xlabel="labels")
        needed = [_labels_to_reach(target, sizes, means[each]) for each in STRATEGIES[::2]]
        table.append([name, sizes[-1], target, *needed, means["queue"][-1]])
    figure.axes[0].set_ylabel("accuracy, %")
    figure.axes[0].legend(frameon=False)
    figure.savefig(plot, dpi=90)
    print_table(
        ["set", "random labels", "their accuracy", *STRATEGIES[::2], "queue at as many"], table
    )


@app.command()
def gain(data: Path, labels: int = 100, seeds: int = 5) -> None:
    """Accuracy after the queue, without and with the unlabelled rows that it has read."""
    table = []
    with embedded(DEFAULT_LOCAL_MODEL, embeds=True) as service:
        for name in CHECKPOINTS:
            found, pairs = DataSet(data / "pools" / name), []
            pool, test = _parts(name, found)
            prompt = {"labels": found.task["labels"], "demonstrations": pool[:SHOTS]}
            with _fixed_prompt(service, pool[SHOTS:48], **prompt):
                for seed in range(seeds):
                    with Labeller(service, pool[SHOTS:], seed=seed, **prompt) as person:
                        person.label_until(labels - SHOTS, BATCH)
                        both = (_accuracy(service, test, uses_pool=uses) for uses in (False, True))
                        pairs.append(list(map(service.runner.run, both)))
            table.append([name, *np.mean(pairs, axis=0), sum(a != b for a, b in pairs)])
    print_table(["set", "labels alone", "with the pool", "runs changed"], table)


@app.command()
def hunt(data: Path, seeds: int = 5, purposes: list[str] = ["auto", "fit"]) -> None:  # noqa: B006
    """The share of all rows that is read until 95% of the relevant ones have been found."""
    found = DataSet(data / "rare" / "nudging")
    rows, table = [*found.pool, *found.test], []
    relevant = sum(row["label"] == "relevant" for row in rows)
    settings = {"template": found.task["template"]}
    with (
        embedded(DEFAULT_LOCAL_MODEL, embeds=True) as service,
        _fixed_prompt(service, found.pool, **settings) as plan,
    ):
        parts = [plan.part_of({name: row[name] for name in ("title", "abstract")}) for row in rows]
        shown = [
            rows[parts.index({n: each[n] for n in parts[0]})] for each in plan.prompt.demonstrations
        ]
        settings |= {"demonstrations": shown, "labels": found.task["labels"]}
        others = [row for row in rows if not any(row is each for each in shown)]
        for purpose in purposes:
            shares = []
            for seed in range(seeds):
                with Labeller(service, others, seed=seed, **settings) as person:
                    given = [row["label"] for row in shown]
                    while given.count("relevant") < 0.95 * relevant:
                        count = len(person.given) + BATCH
                        person.label_until(count, purpose=purpose, positive_label="relevant")
                        given[len(shown) :] = person.given
                hits = np.cumsum(np.array(given) == "relevant")
                shares.append(100 * (np.argmax(hits >= 0.95 * relevant) + 1) / len(rows))
                typer.echo(f"{purpose}, seed {seed}: {shares[-1]:.1f}%", err=True)
            table.append([purpose, np.mean(shares), min(shares), max(shares)])
    print_table(["purpose", "% read", "least", "most"], table)


if __name__ == "__main__":
    app()
