"""Topics in German and Japanese from 100 labels, with a multilingual embedder."""

from pathlib import Path

import typer

from benchmarks.baselines import baseline_accuracies
from benchmarks.embedded import embedded
from benchmarks.harness import DataSet, print_table
from service.settings import DEFAULT_LOCAL_MODEL, MULTILINGUAL_EMBEDDER

LANGUAGES = {"German": "sib200_de", "Japanese": "sib200_ja"}


def main(data: Path) -> None:
    columns = []
    with embedded(DEFAULT_LOCAL_MODEL, embeds=True, embedder=MULTILINGUAL_EMBEDDER) as service:
        for name in LANGUAGES.values():
            rows = DataSet(data / "languages" / name)
            ours = service.trial(pool := rows.pool[:100], rows.test).accuracy
            columns.append([["defaults", ours], *baseline_accuracies(service, pool, rows.test)])
    table = [[line[0][0], *(each[1] for each in line)] for line in zip(*columns, strict=True)]
    print_table(["", *LANGUAGES], table)


if __name__ == "__main__":
    typer.run(main)
