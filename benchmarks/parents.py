"""How many more of CLINC150's rows are routed at 95% precision when a parent will do."""

import json
from pathlib import Path

import numpy as np
import typer

from benchmarks.embedded import Embedded, embedded
from benchmarks.harness import DataSet, Rows, print_table, progress
from service.settings import DEFAULT_LOCAL_MODEL

TARGET, SHOTS = 0.95, 8


def _trial(service: Embedded, test: Rows, parents: dict[str, str]) -> list[float]:
    """In percent: routed by label; by label or parent; right by parent; and so of the gain."""
    answers = service.predict(test, target_precision=TARGET)
    by_label = np.array([answer["accepted"] for answer in answers])
    by_parent = np.array([answer["parent_accepted"] for answer in answers])
    right = np.array(
        [x["parent"] == parents[y["label"]] for x, y in zip(answers, test, strict=True)]
    )
    gained = by_parent & ~by_label
    precisions = [right[rows].mean() if rows.any() else 1.0 for rows in (by_parent, gained)]
    return [100 * each for each in (by_label.mean(), (by_label | by_parent).mean(), *precisions)]


def main(data: Path, draws: int = 10) -> None:
    folder = data / "intents" / "clinc150"
    rows, parents = DataSet(folder), json.loads((folder / "parents.json").read_bytes())
    shown, spare = rows.pool[:SHOTS], rows.pool[SHOTS:]
    by_label = [[row for row in spare if row["label"] == label] for label in rows.task["labels"]]
    random, table = np.random.default_rng(0), []
    with embedded(DEFAULT_LOCAL_MODEL, embeds=True) as service:
        for each in (2, 5):
            trials = []
            for _ in progress(range(draws)):
                examples = [own[i] for own in by_label for i in random.permutation(len(own))[:each]]
                service.calibrate(examples, demonstrations=shown, parents=parents)
                trials.append(_trial(service, rows.test, parents))
                service.delete_task()
            alone, routed, *precisions = np.mean(trials, axis=0)
            short = sum(trial[2] < 100 * TARGET for trial in trials)
            gain = 100 * (routed - alone) / (100 - alone)
            table.append([each, alone, routed, gain, *precisions, f"{short} of {draws}"])
    titles = ["% by label", "% by label or parent", "% of what was left", "parents' precision"]
    print_table(["rows a label", *titles, "on the rows gained", "draws below 95"], table)


if __name__ == "__main__":
    typer.run(main)
