"""What a user could do in five lines: logistic regressions on TF-IDF and on the embedding."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_union

from benchmarks.embedded import Embedded
from benchmarks.harness import Rows, texts_of
from linc.inference.arrays import Floats


def word_and_character_counts() -> Any:
    """Characters as well as words, since some languages have no spaces."""
    return make_union(
        TfidfVectorizer(sublinear_tf=True),
        TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 4), sublinear_tf=True),
    )


def feature_sets(service: Embedded, pool: Rows, test: Rows) -> Iterator[tuple[str, Any, Any]]:
    """Each baseline's title, and its features for the two sets of rows, from their whole texts."""
    counter = word_and_character_counts()
    known = counter.fit_transform(texts_of(pool))
    yield "regression on TF-IDF", known, counter.transform(texts_of(test))
    embedder = service.context.embedders.default
    assert embedder
    known, new = (service.runner.run(embedder.embed(texts_of(rows))) for rows in (pool, test))
    yield "regression on the embedding", known, new


def regression() -> Any:
    return LogisticRegression(C=30, max_iter=1000)


def baseline_accuracies(service: Embedded, pool: Rows, test: Rows) -> list[list[Any]]:
    given, truth = ([row["label"] for row in rows] for rows in (pool, test))
    return [
        [title, 100 * regression().fit(known, given).score(new, truth)]
        for title, known, new in feature_sets(service, pool, test)
    ]


def chance_of_each(known: Any, has: Sequence[bool], new: Any) -> Floats:
    """For one label, yes or no."""
    if len(set(has)) < 2:
        return np.full(new.shape[0], float(has[0]))
    return np.asarray(regression().fit(known, has).predict_proba(new)[:, 1])
