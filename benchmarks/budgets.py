"""How much of a long row to read, and which part: by cross-validation, on pool rows only."""

from pathlib import Path
from unittest.mock import patch

import typer
from sklearn.metrics import roc_auc_score

from benchmarks.embedded import TASK, embedded
from benchmarks.harness import DataSet, print_table, progress
from service.settings import DEFAULT_LOCAL_MODEL

# Tokens, and the share of them that comes from the end.
CHOICES = [(64, 0.25), (128, 0.0), (128, 0.25), (256, 0.25)]
ARTICLES, IRRELEVANT_PAPERS = 100, 110


def main(data: Path) -> None:
    news, papers = DataSet(data / "long" / "bbc_news"), DataSet(data / "rare" / "nudging")
    # A ranking is judged by its relevant rows, so all of them are kept.
    relevant = [row for row in papers.pool if row["label"] == "relevant"]
    screened = relevant + [row for row in papers.pool if row not in relevant][:IRRELEVANT_PAPERS]
    table = []
    with embedded(DEFAULT_LOCAL_MODEL, embeds=True) as service:
        for tokens, tail in progress(CHOICES):
            with patch("service.fitting.prompting.TAIL_SHARE", tail):
                topics = service.calibrate(news.pool[:ARTICLES], max_text_tokens=tokens).metrics
                made = service.calibrate(
                    screened, template=papers.task["template"], max_text_tokens=tokens
                )
            outcomes = service.context.cache.history(TASK, made.version).estimate
            assert topics
            assert outcomes
            evidence, scores = outcomes.evidence, topics.calibrated
            ranking = roc_auc_score(evidence.truth[:, 1], evidence.probabilities[:, 1])
            table.append([tokens, f"{tail:.0%}", 100 * scores.accuracy, scores.nll, ranking])
    print_table(["tokens", "from the end", "BBC accuracy", "BBC log loss", "nudging AUC"], table)


if __name__ == "__main__":
    typer.run(main)
