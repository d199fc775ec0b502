"""Which unlabelled rows are worth a person's time.

scikit-learn is imported where it is used: it takes 90 MB, and a service without a pool needs none.
"""

from collections.abc import Sequence

import numpy as np

from linc.inference.arrays import Floats, Integers

WORD_COLUMNS = 2**18


def typical_rows(vectors: Floats, count: int, seed: int) -> Integers:
    """Return the row nearest each of `count` k-means centres, the largest cluster's first.

    `vectors` is (rows, dimensions). Rows with equal vectors count once.
    """
    from sklearn.cluster import KMeans

    row_of_vector = {vector.tobytes(): row for row, vector in enumerate(vectors)}
    distinct = np.array(sorted(row_of_vector.values()))
    if len(distinct) <= count:
        return distinct
    clusters = KMeans(count, n_init=1, random_state=seed)
    distances = clusters.fit_transform(vectors[distinct].astype(np.float32))
    nearest = distances.argmin(axis=0)
    sizes = np.bincount(clusters.labels_, minlength=count)
    largest_first = np.argsort(-sizes, kind="stable")
    return np.asarray(distinct[nearest[largest_first]])


def doubt(probabilities: Floats, multi_label: bool) -> Floats:
    """Score rows for margin sampling: one minus the gap between the two likeliest answers.

    (rows, labels) -> (rows,). With several labels a row, the gap is between yes and no for the
    least certain label.
    """
    if multi_label:
        return np.asarray(1 - np.abs(2 * probabilities - 1).min(axis=1))
    second, first = np.partition(probabilities, -2, axis=1)[:, -2:].T
    return np.asarray(1 - (first - second))


def guess_by_words(known: Sequence[str], values: Floats, others: Sequence[str]) -> Floats:
    """Predict `values` for the texts `others`, by ridge regression on the TF-IDF of their words.

    `values` has an entry for each of the texts `known`. This costs no forward pass of the model.
    """
    from sklearn.feature_extraction.text import HashingVectorizer, TfidfTransformer
    from sklearn.linear_model import Ridge

    words = HashingVectorizer(
        n_features=WORD_COLUMNS, alternate_sign=False, norm=None, token_pattern=r"\w+"
    )
    features = TfidfTransformer(sublinear_tf=True).fit_transform(words.transform([*known, *others]))
    fitted = Ridge().fit(features[: len(known)], values)
    return np.asarray(fitted.predict(features[len(known) :]))
