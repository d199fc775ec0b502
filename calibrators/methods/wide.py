"""`wide`: LinC with a wider A, which reads many tokens from the same forward pass.

Several sources score the labels: the model's own preference, discriminants on the probe tokens
and on the sentence embedding, and a regression on both, with character n-grams if they help.
They are stacked on leave-one-out scores, and the weighted sum is again a single A and b.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import log_softmax

from calibrators.classifier import Classifier
from calibrators.crossfit import FEWEST_ROWS_TO_CHOOSE
from calibrators.method import Fit, FitData
from calibrators.methods.discriminant import fit_discriminant
from calibrators.methods.fields import field_sources
from calibrators.methods.multilabel import fit_multilabel
from calibrators.methods.ridge import fit_ridge, kinds_read
from calibrators.methods.sources import (
    Kinds,
    Source,
    copy_to_repeats,
    first_tokens,
    tuning_rows,
    weighted_sum,
)
from calibrators.methods.weighing import weigh
from calibrators.readings import FeatureKind
from linc.inference.arrays import ROWS_AT_ONCE, Flags, Floats, Integers, in_blocks

# With so few, a label's own words count as one more row. That gained 0.6 points on Banking77.
FEW_ROWS_A_LABEL = 10
MANY_LABELS = 20
# The regression's time grows with the cube of its rows.
MOST_ROWS_TO_REGRESS = 300
# N-grams stay only if they lower the rows' total cross-entropy by this much.
NGRAM_GAIN = 0.5


@dataclass(frozen=True)
class _Texts:
    """The distinct texts, which the sources learn from: a repeat would survive leave-one-out."""

    rows: Integers  # (texts,): the row that stands for each
    of_row: Integers  # (rows,): each row's text
    targets: Integers  # (texts,)
    typical: Flags  # (texts,)
    name_is_example: Flags  # (labels,): the label's own words count as one more text
    scorable: Integers  # the texts that can be left out, since their label has another
    tuning: Integers  # those among them that choose the shrinkages and the weights

    @property
    def can_tune(self) -> bool:
        return len(self.tuning) >= FEWEST_ROWS_TO_CHOOSE


def fit_wide(data: FitData) -> Fit:
    """Fit the sources, weigh them on their leave-one-out scores, and add them up into A and b."""
    if data.multi_label:
        return fit_multilabel(data)
    texts = _distinct_texts(data)
    tuning = texts.tuning
    targets = texts.targets[tuning]
    typical = texts.typical[tuning]

    dense: Kinds = ("probe", "embedding") if data.rows.has_embedding else ("probe",)
    sources: list[tuple[Kinds, Source]] = []
    for kind in dense:
        sources += [((kind,), source) for source in _block_sources(data, texts, kind)]
    if data.rows.has_fields:
        fields = data.rows.fields[texts.rows]
        own = field_sources(fields, data.votes, texts.targets, data.label_count)
        sources += [(("field",), source) for source in own]
    uses_regression = texts.can_tune and data.label_count <= MANY_LABELS
    if uses_regression:
        sources.append((dense, _regression(data, texts, dense)))
    left_out = np.stack([source.left_out(tuning) for _, source in sources], axis=-1)
    weighing = weigh(left_out, targets, typical)

    if uses_regression and data.rows.has_ngrams:
        # Try a regression that also reads the n-grams, in place of the last source.
        wider: Kinds = (*dense, "ngram")
        wider_regression = _regression(data, texts, wider)
        wider_left_out = np.dstack([left_out[..., :-1], wider_regression.left_out(tuning)])
        wider_weighing = weigh(wider_left_out, targets, typical)
        if wider_weighing.loss < weighing.loss - NGRAM_GAIN:
            sources[-1] = (wider, wider_regression)
            left_out = wider_left_out
            weighing = wider_weighing
    kinds, total = weighted_sum(sources, weighing.weights, data.rows)
    classifier = Classifier(kinds, total.weights, total.offsets + weighing.bias)

    # Every row's leave-one-out log-probabilities. One that cannot be left out gets even odds.
    scores = np.full((len(data.targets), data.label_count), -np.log(data.label_count))
    scores[texts.rows[tuning]] = log_softmax(left_out @ weighing.weights + weighing.bias, axis=1)
    for block in in_blocks(np.setdiff1d(texts.scorable, tuning)):
        scores[texts.rows[block]] = log_softmax(total.left_out(block) + weighing.bias, axis=1)
    copy_to_repeats(scores, texts.rows[texts.of_row])
    return Fit("wide", classifier, scores)


def _distinct_texts(data: FitData) -> _Texts:
    rows = _one_row_per_text(data)
    _, text_of_row = np.unique(data.groups, return_inverse=True)
    targets = data.targets[rows]
    typical = np.bincount(text_of_row, data.typical) > 0
    counts = np.bincount(targets, minlength=data.label_count)
    name_is_example = _takes_name_as_example(data, counts)
    scorable = np.flatnonzero((counts + name_is_example)[targets] > 1)
    tuning = tuning_rows(scorable, typical)
    return _Texts(rows, text_of_row, targets, typical, name_is_example, scorable, tuning)


def _one_row_per_text(data: FitData) -> Integers:
    """Pick a row for each text: the first that has the text's commonest label."""
    text_and_label = data.groups * data.label_count + data.targets
    _, pair_of_row, votes = np.unique(text_and_label, return_inverse=True, return_counts=True)
    by_votes = np.argsort(-votes[pair_of_row], kind="stable")
    _, first = np.unique(data.groups[by_votes], return_index=True)
    return by_votes[first]


def _takes_name_as_example(data: FitData, counts: Integers) -> Flags:
    """(labels,): whether a label's own words, read as an input, count as one more row."""
    if data.names is None:
        return np.zeros(data.label_count, dtype=bool)
    # With no row at all, the model's preference does better, if it can single the label out.
    shares_first_token = (data.first_probe[:, None] == data.first_probe).sum(axis=1) > 1
    not_probed = data.first_probe < 0
    hard_to_single_out = shares_first_token | not_probed | (data.label_count > MANY_LABELS)
    return np.where(counts == 0, hard_to_single_out, counts <= FEW_ROWS_A_LABEL)


def _block_sources(data: FitData, texts: _Texts, kind: FeatureKind) -> list[Source]:
    """Fit the sources on one block of features: a zero-shot one if any, and two discriminants."""
    features = data.rows.features(kind)[texts.rows]
    if data.names:
        features = np.vstack([features, data.names.features(kind)[texts.name_is_example]])
    text_features = features[: len(texts.rows)]

    sources = []
    fallback = None
    if kind == "probe":  # the model's own preference among the labels
        fallback = _zero_shot(text_features, first_tokens(data.first_probe, features.shape[1]))
        sources.append(fallback)
    elif data.names and data.label_count <= MANY_LABELS:  # likeness to each label's own words
        sources.append(_zero_shot(text_features, data.names.embedding))

    labels = [*texts.targets, *np.flatnonzero(texts.name_is_example)]
    seen_labels, targets = np.unique(labels, return_inverse=True)
    for lda in fit_discriminant(features, targets, texts.tuning, choose_shrinkage=texts.can_tune):
        if len(texts.tuning):
            spread = _spread(lda.left_out(texts.tuning))
        else:  # no row can be left out, so the rows that it learned from must do
            spread = _spread(features @ lda.weights.T + lda.offsets)
        sources.append(_standardised(lda, spread, seen_labels, data.label_count, fallback))
    return sources


def _zero_shot(features: Floats, weights: Floats) -> Source:
    """Make a source of fixed `weights`, (labels, features), centred and of unit spread on the rows.

    A label whose weights are all zero scores zero.
    """
    has_weights = weights.any(axis=1, keepdims=True)
    weights = weights - has_weights * weights.sum(axis=0) / max(has_weights.sum(), 1)
    offsets = -weights @ features.mean(axis=0) if len(features) > 1 else np.zeros(len(weights))
    stride = len(features) // ROWS_AT_ONCE + 1
    spread = _spread(features[::stride] @ weights.T + offsets)
    return Source.linear(weights / spread, offsets / spread, features)


def _regression(data: FitData, texts: _Texts, kinds: Kinds) -> Source:
    """Fit a ridge regression on the blocks `kinds` together. A label it never saw scores zero."""
    training = np.sort(np.random.default_rng(0).permutation(texts.tuning)[:MOST_ROWS_TO_REGRESS])
    targets = texts.targets[training]
    names = None
    if data.names and set(kinds) <= set(kinds_read(data.names)):
        names = data.names[texts.name_is_example]
        targets = np.concatenate([targets, np.flatnonzero(texts.name_is_example)])
    seen_labels = np.unique(targets)
    truth = targets[:, None] == seen_labels
    ridge = fit_ridge(
        data.rows, kinds, texts.rows[training], names, truth, tuning=np.arange(len(training))
    )

    def left_out(indices: Integers) -> Floats:
        """Score any texts. Those that the regression did not learn from are left out already."""
        scores = np.empty((len(indices), len(seen_labels)))
        trained_on = np.isin(indices, training)
        scores[trained_on] = ridge.left_out(np.searchsorted(training, indices[trained_on]))
        others = data.rows[texts.rows[indices[~trained_on]]].features(*kinds)
        scores[~trained_on] = others @ ridge.weights.T + ridge.offsets
        return scores

    source = replace(ridge, left_out=left_out)
    return _standardised(source, _spread(left_out(training)), seen_labels, data.label_count)


def _standardised(
    source: Source,
    spread: float,
    seen_labels: Integers,
    label_count: int,
    fallback: Source | None = None,
) -> Source:
    """Centre a source of `seen_labels`, divide it by `spread`, and extend it to every label.

    A label that was never seen takes the scores of `fallback`, or else zero.
    """
    weights = np.zeros((label_count, source.weights.shape[1]))
    offsets = np.zeros(label_count)
    if fallback:
        weights += fallback.weights
        offsets += fallback.offsets
    weights[seen_labels] = (source.weights - source.weights.mean(axis=0)) / spread
    offsets[seen_labels] = (source.offsets - source.offsets.mean()) / spread

    def left_out(rows: Integers) -> Floats:
        scores = np.zeros((len(rows), label_count))
        if fallback and len(seen_labels) < label_count:
            scores += fallback.left_out(rows)
        seen_scores = source.left_out(rows)
        scores[:, seen_labels] = (seen_scores - seen_scores.mean(axis=1, keepdims=True)) / spread
        return scores

    return Source(weights, offsets, left_out)


def _spread(scores: Floats) -> float:
    """The root mean variance of a row's scores over the labels, or 1 if they do not vary."""
    spread = float(np.sqrt(scores.var(axis=1).mean()))
    return spread if spread > 1e-9 else 1.0
