"""Screening papers, 5% of them relevant, with a promise to find 90%."""

from pathlib import Path
from typing import Any

import numpy as np
import typer
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import cross_val_predict

from benchmarks.baselines import chance_of_each, feature_sets, regression
from benchmarks.embedded import embedded
from benchmarks.harness import DataSet, print_table
from calibrators.evidence import Evidence
from calibrators.promises.recall import recall_promise
from linc.inference.arrays import Flags, Floats
from linc.inference.guesses import Guesses
from service.settings import DEFAULT_LOCAL_MODEL

POSITIVE, RECALL, CONFIDENCE_LEVEL = "relevant", 0.9, 0.9
SAME_RECALL = 0.95


def figures(truth: Flags, scores: Floats, flagged: Flags) -> list[Any]:
    found = f"{flagged[truth].sum()} of {truth.sum()}"
    # The same recall for all, with hindsight, compares the rankings alone.
    lowest = np.quantile(scores[truth], 1 - SAME_RECALL, method="lower")
    shares = [flagged[truth].mean(), flagged.mean(), np.mean(scores >= lowest)]
    return [found, *(100 * share for share in shares), roc_auc_score(truth, scores)]


def baseline_threshold(features: Any, has: Flags) -> float:
    """The product's own rule, on the regression's out-of-fold scores."""
    scores = cross_val_predict(regression(), features, has, cv=10, method="predict_proba")[:, 1:]
    guesses = Guesses(scores, scores[:, 0], scores >= 0.5)
    evidence = Evidence.of(guesses, has[:, None], np.ones_like(has), np.arange(len(has)))
    return recall_promise(evidence, CONFIDENCE_LEVEL, target=RECALL, label=0).threshold or 0.0


def main(data: Path) -> None:
    papers = DataSet(data / "rare" / "nudging")
    has, truth = (
        np.array([row["label"] == POSITIVE for row in rows]) for rows in (papers.pool, papers.test)
    )
    with embedded(DEFAULT_LOCAL_MODEL, embeds=True) as service:
        service.calibrate(papers.pool, template=papers.task["template"])
        answers = service.predict(papers.test, positive_label=POSITIVE, target_recall=RECALL)
        scores = np.array([answer["probabilities"][POSITIVE] for answer in answers])
        table = [["defaults", *figures(truth, scores, np.array([a["flagged"] for a in answers]))]]
        for title, known, new in feature_sets(service, papers.pool, papers.test):
            chances = chance_of_each(known, has.tolist(), new)
            table.append(
                [title, *figures(truth, chances, chances >= baseline_threshold(known, has))]
            )
    print_table(["", "found", "recall", "flagged", "flagged at 95% recall", "AUC"], table)


if __name__ == "__main__":
    typer.run(main)
