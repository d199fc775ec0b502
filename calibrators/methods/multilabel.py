"""`wide` for several labels a row.

A ridge regression scores all labels at once, and each label's own words add their opinion. One
logistic regression, shared by all labels, turns the leave-one-out scores into probabilities.
Sharing it is what lets a label with three rows be calibrated.
"""

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, log_expit

from calibrators.classifier import Classifier
from calibrators.crossfit import FEWEST_ROWS_TO_CHOOSE
from calibrators.method import Fit, FitData
from calibrators.methods.ridge import fit_ridge, kinds_read
from calibrators.methods.sources import (
    Kinds,
    Source,
    copy_to_repeats,
    first_tokens,
    tuning_rows,
    weighted_sum,
)
from calibrators.readings import FeatureKind, Readings
from linc.inference.arrays import ROWS_AT_ONCE, Flags, Floats, Integers, in_blocks
from linc.inference.guesses import whole_set_log_odds

# The sources' weights are shrunk towards these, which decide alone when rows are very few.
PRIOR_RIDGE = 4.0
PRIOR_RARE = 3.0
PRIOR_WORDS = 0.3
PRIOR_COUNT = 0.3
PRIOR_BIAS = -4.0
PENALTY = 0.2
WHOLE_SET_PENALTY = 3.0
SPREAD_PRIOR_ROWS = 5


def fit_multilabel(data: FitData) -> Fit:
    """Fit the sources, stack them by logistic regression, and calibrate the whole set."""
    # A repeat would survive leave-one-out, so each text counts once. `distinct` has its first row.
    _, distinct, text_of_row = np.unique(data.groups, return_index=True, return_inverse=True)
    truth = _by_majority(data.targets, text_of_row)
    typical = np.bincount(text_of_row, data.typical) > 0
    texts = np.arange(len(distinct))
    # Chosen rows are the hard ones, and would make every probability underconfident.
    enough_typical = typical.sum() >= FEWEST_ROWS_TO_CHOOSE
    tuning = tuning_rows(texts[typical] if enough_typical else texts, typical)

    sources, priors = _sources(data, distinct, truth, tuning)
    left_out = np.stack([source.left_out(tuning) for _, source in sources], axis=-1)
    inputs = left_out.reshape(-1, len(sources))  # one for each pair of a row and a label
    weights = _logistic_regression(inputs, truth[tuning].ravel(), priors, PENALTY)
    kinds, total = weighted_sum(sources, weights, data.rows)

    logits = np.empty(data.targets.shape)
    logits[distinct[tuning]] = left_out @ weights
    for block in in_blocks(np.setdiff1d(texts, tuning)):
        logits[distinct[block]] = total.left_out(block)
    copy_to_repeats(logits, distinct[text_of_row])

    typical_tuning = tuning[typical[tuning]]
    whole_set = _calibrate_whole_set(logits[distinct[typical_tuning]], truth[typical_tuning])
    classifier = Classifier(kinds, total.weights, total.offsets, whole_set)
    return Fit("wide", classifier, log_expit(logits, out=logits))


def _by_majority(targets: Flags, text_of_row: Integers) -> Flags:
    """(texts, labels): give each text the labels that at least half of its rows have."""
    votes = np.zeros((text_of_row.max() + 1, targets.shape[1]), dtype=np.int32)
    np.add.at(votes, text_of_row, np.where(targets, np.int8(1), np.int8(-1)))
    return votes >= 0


def _sources(
    data: FitData, distinct: Integers, truth: Flags, tuning: Integers
) -> tuple[list[tuple[Kinds, Source]], Floats]:
    """Fit the sources. Return each with the blocks that it reads, and their prior weights."""
    kinds = kinds_read(data.rows)
    names = data.names if data.names and kinds_read(data.names) == kinds else None
    ridge_truth = truth
    if names:  # each label's own words count as one more row
        ridge_truth = np.vstack([truth, np.eye(len(names), data.label_count, dtype=bool)])
    ridge = fit_ridge(data.rows, kinds, distinct, names, ridge_truth, tuning)
    counts = truth.sum(axis=0)

    # The ridge shrinks a rare label's scores most, and this gives them back their size.
    def boost(count: Floats) -> Floats:
        return np.asarray(3 / np.sqrt(count + 2))

    rare = Source(
        ridge.weights * boost(counts)[:, None],
        ridge.offsets * boost(counts),
        lambda rows: ridge.left_out(rows) * boost(counts - truth[rows]),
    )
    tokens = first_tokens(data.first_probe, data.rows.probes.shape[1])
    no_weights = np.zeros_like(tokens)
    log_count = Source(no_weights, np.log1p(counts), lambda rows: np.log1p(counts - truth[rows]))
    bias = Source(no_weights, np.ones(len(counts)), lambda rows: np.ones(truth[rows].shape))
    sources: list[tuple[Kinds, Source]] = [
        (kinds, ridge),
        (kinds, rare),
        (("probe",), log_count),
        (("probe",), bias),
    ]
    priors = [PRIOR_RIDGE, PRIOR_RARE, PRIOR_COUNT, PRIOR_BIAS]

    label_words: dict[FeatureKind, Floats] = {"probe": tokens}
    if names and names.has_embedding:
        label_words["embedding"] = names.embedding - names.embedding.mean(axis=0)
    if names and names.has_ngrams:
        label_words["ngram"] = names.ngrams
    for kind, weights in label_words.items():
        sources.append(((kind,), _word_match(data.rows, distinct, kind, weights)))
        priors.append(PRIOR_WORDS)
    return sources, np.array(priors)


def _word_match(rows: Readings, distinct: Integers, kind: FeatureKind, weights: Floats) -> Source:
    """Score how well a row matches each label's words, as a z-score among the rows.

    `weights` is (labels, features): the labels' words, in the block `kind`.
    """

    def similarity(texts: Integers) -> Floats:
        blocks = [rows[distinct[block]].features(kind) @ weights.T for block in in_blocks(texts)]
        return np.vstack(blocks)

    stride = len(distinct) // ROWS_AT_ONCE + 1
    sample = similarity(np.arange(0, len(distinct), stride))
    mean = sample.mean(axis=0)
    # With few rows a label's own variance is noise, so it is drawn towards that of all labels.
    variances = sample.var(axis=0) + SPREAD_PRIOR_ROWS * sample.var() / len(sample)
    spread = np.where(variances > 1e-12, np.sqrt(variances), np.inf)
    return Source(
        weights / spread[:, None], -mean / spread, lambda texts: (similarity(texts) - mean) / spread
    )


def _calibrate_whole_set(logits: Floats, truth: Flags) -> tuple[float, ...]:
    """Fit the slope and offset of the chance that all a row's labels are right (Platt scaling)."""
    inputs = np.column_stack([whole_set_log_odds(expit(logits)), np.ones(len(logits))])
    all_right = np.asarray(((logits >= 0) == truth).all(axis=1))
    slope, offset = _logistic_regression(inputs, all_right, np.array([1.0, 0.0]), WHOLE_SET_PENALTY)
    return max(float(slope), 0.0), float(offset)


def _logistic_regression(inputs: Floats, truth: Flags, priors: Floats, penalty: float) -> Floats:
    """Fit a weight for each column of `inputs`, with an L2 penalty towards `priors`."""

    def loss_and_gradient(weights: Floats) -> tuple[float, Floats]:
        logits = inputs @ weights
        from_prior = weights - priors
        cross_entropy = -log_expit(np.where(truth, logits, -logits)).sum()
        loss = cross_entropy + penalty * from_prior @ from_prior / 2
        gradient = (expit(logits) - truth) @ inputs + penalty * from_prior
        return loss, gradient

    def hessian(weights: Floats) -> Floats:
        probabilities = expit(inputs @ weights)
        variances = probabilities * (1 - probabilities)
        return np.asarray((inputs.T * variances) @ inputs + penalty * np.eye(len(priors)))

    best = minimize(
        loss_and_gradient, priors, jac=True, hess=hessian, method="trust-exact", tol=1e-3
    )
    return np.asarray(best.x)
