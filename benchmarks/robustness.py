"""Smaller runs, on GPT-2, of the LinC paper's robustness claims and its tabular case."""

import random
from pathlib import Path
from typing import Any

import numpy as np
import typer

from benchmarks.embedded import embedded
from benchmarks.harness import GPT2, DataSet, Rows, print_table, progress

METHODS = ("none", "contextual", "linc", "auto")
LABELS, TEST_ROWS = 60, 120
# The paper's Table 5, with the words for Negative and Positive.
TEMPLATES = (
    ("Review: {text}\nSentiment: {label}", "Negative", "Positive"),
    ("Input: {text}\nPrediction: {label}", "Negative", "Positive"),
    ("Review: {text}\nSentiment: {label}", "bad", "good"),
    ("Input: {text}\nPrediction: {label}", "bad", "good"),
    ("{text} My overall feeling was that the movie was {label}", "bad", "good"),
    (
        "Review: {text}\nQuestion: Is the sentiment of the above review Positive or Negative?\n"
        "Answer: {label}",
        "Negative",
        "Positive",
    ),
)


def worded(negative: str, positive: str) -> dict[str, Any]:
    words = {"Negative": negative, "Positive": positive}
    return {"labels": [{"name": name, "verbalizer": word} for name, word in words.items()]}


def skewed(rows: Rows, positives: int) -> Rows:
    shown = [row for row in rows if row["label"] == "Positive"][:positives]
    shown += [row for row in rows if row["label"] == "Negative"][: 8 - positives]
    return random.Random(positives).sample(shown, len(shown))


def main(data: Path) -> None:
    reviews, table = DataSet(data / "paper" / "sst2"), DataSet(data / "tabular" / "customers")
    base = reviews.paper_prompt(0)
    experiments = {
        "six templates": (reviews, [base | {"template": t} | worded(*w) for t, *w in TEMPLATES]),
        "0, 2, 4, 6 or 8 of 8 demonstrations positive": (
            reviews,
            [base | {"demonstrations": skewed(reviews.pool[-50:], n)} for n in range(0, 9, 2)],
        ),
        "labels `0`, `1` or `Q3_ESC`, `Q7_RET`": (
            reviews,
            [base | worded("0", "1"), base | worded("Q3_ESC", "Q7_RET")],
        ),
        "Wholesale customers": (
            table,
            [table.paper_prompt() | {"demonstrations": table.pool[-8:]}],
        ),
    }
    lines = []
    with embedded(GPT2) as service:
        for title, (rows, variants) in progress(list(experiments.items())):
            pool, test = rows.pool[:LABELS], rows.test[:TEST_ROWS]
            scores = np.array(
                [
                    [service.trial(pool, test, method=name, **variant).accuracy for name in METHODS]
                    for variant in variants
                ]
            )
            lines.append([title, *(f"{each.mean():.1f} ± {each.std():.1f}" for each in scores.T)])
    print_table(["", *METHODS], lines)


if __name__ == "__main__":
    typer.run(main)
