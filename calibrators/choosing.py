"""Which unlabelled rows are worth a person's time.

scikit-learn is imported where it is used: it takes 90 MB, and a service without a pool needs none.
"""

from collections.abc import Sequence

import numpy as np

from calibrators.arrays import Floats, Integers

WORD_COLUMNS = 2**18


def typical_rows(vectors: Floats, count: int, seed: int) -> Integers:
    """The row nearest each of `count` k-means centres, the largest cluster's first."""
    from sklearn.cluster import KMeans

    last_of = {vector.tobytes(): place for place, vector in enumerate(vectors)}
    distinct = np.array(sorted(last_of.values()))
    if len(distinct) <= count:
        return distinct
    clusters = KMeans(count, n_init=1, random_state=seed)
    nearest = clusters.fit_transform(vectors[distinct].astype(np.float32)).argmin(axis=0)
    sizes = np.bincount(clusters.labels_, minlength=count)
    return np.asarray(distinct[nearest[np.argsort(-sizes, kind="stable")]])


def doubt(probabilities: Floats, multi_label: bool) -> Floats:
    """One less the gap between a row's two likeliest answers."""
    if multi_label:
        return np.asarray(1 - np.abs(2 * probabilities - 1).min(axis=1))
    second, first = np.partition(probabilities, -2, axis=1)[:, -2:].T
    return np.asarray(1 - (first - second))


def guess_by_words(known: Sequence[str], values: Floats, others: Sequence[str]) -> Floats:
    """The `values` of other texts, from their words alone. It costs no forward pass."""
    from sklearn.feature_extraction.text import HashingVectorizer, TfidfTransformer
    from sklearn.linear_model import Ridge

    words = HashingVectorizer(
        n_features=WORD_COLUMNS, alternate_sign=False, norm=None, token_pattern=r"\w+"
    )
    features = TfidfTransformer(sublinear_tf=True).fit_transform(words.transform([*known, *others]))
    fitted = Ridge().fit(features[: len(known)], values)
    return np.asarray(fitted.predict(features[len(known) :]))
