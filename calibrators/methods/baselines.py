"""Methods that use no labels. Each adjusts the model's own label log-probabilities."""

import numpy as np
from scipy.optimize import linear_sum_assignment

from calibrators.classifier import Classifier
from calibrators.method import Fit, FitData
from linc.inference.arrays import Floats

CONTENT_FREE_INPUTS = ("N/A", "", "[MASK]")


def fit_none(data: FitData) -> Fit:
    """No calibration: the model's label probabilities, normalised over the labels."""
    return _fit("none", data, np.eye(data.label_count), np.zeros(data.label_count))


def fit_contextual(data: FitData) -> Fit:
    """Contextual calibration (Zhao et al., 2021): divide by content-free inputs' probabilities."""
    if data.content_free is None:
        raise ValueError("contextual calibration needs readings of the content-free inputs")
    prior = data.content_free.features("label_probability").mean(axis=0)
    return _fit("contextual", data, np.eye(data.label_count), -np.log(np.maximum(prior, 1e-300)))


def fit_batch(data: FitData) -> Fit:
    """Batch calibration (Zhou et al., 2023): subtract each label's mean log-probability."""
    mean = data.rows.features("label_log_probability").mean(axis=0)
    return _fit("batch", data, np.eye(data.label_count), -mean)


def fit_prototypical(data: FitData) -> Fit:
    """Prototypical calibration (Han et al., 2023): a Gaussian mixture, one component a label.

    The components share one covariance, which keeps the classifier linear. The Hungarian algorithm
    matches them to the labels.
    """
    from sklearn.mixture import GaussianMixture  # large, and no other method needs it

    # Log-probabilities lie on a curved surface, which a Gaussian fits badly until rows are centred.
    centring = np.eye(data.label_count) - 1 / data.label_count
    scores = data.rows.features("label_log_probability") @ centring
    if len(np.unique(scores, axis=0)) < data.label_count:
        return fit_batch(data)
    mixture = GaussianMixture(
        data.label_count, covariance_type="tied", reg_covar=1e-3, n_init=5, random_state=data.seed
    ).fit(scores)
    _, component_of_label = linear_sum_assignment(mixture.means_.T, maximize=True)
    means = mixture.means_[component_of_label]
    A = means @ mixture.precisions_
    return _fit("prototypical", data, A @ centring, -0.5 * (A * means).sum(axis=1))


def _fit(method: str, data: FitData, A: Floats, b: Floats) -> Fit:
    """Wrap A and b, which act on the labels' log-probabilities, as a `Fit`."""
    classifier = Classifier(("label_log_probability",), A, b)
    scores = classifier.log_probabilities(data.rows.features("label_log_probability"))
    return Fit(method, classifier, scores)
