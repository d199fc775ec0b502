"""The service as a scikit-learn classifier."""

import warnings
from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from linc.client import Client
from linc.errors import LincError, LincWarning
from linc.rows import in_parts, rows_of
from linc.schemas.prediction import Prediction
from linc.targets import classes_of, match, read_targets

__all__ = ["LincClassifier"]


class _Secret(str):
    """scikit-learn shows parameters by their `repr`, in pipelines and notebooks too."""

    def __repr__(self) -> str:
        return "'***'"


class LincClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Takes texts, dictionaries of fields, or a DataFrame whose columns are the fields.

    Each `fit` stores a version of `task` and predicts from that one. It is not activated, so
    cross-validation never changes what serves. `options` are further fields of `/calibrate`.

    For several labels a row, `y` holds lists of labels, or a column of 0 and 1 for each label.
    `predict` answers in the same form.
    """

    def __init__(
        self,
        task: str = "scikit-learn",
        *,
        url: str | None = None,
        api_key: str | None = None,
        options: Mapping[str, Any] | None = None,
    ) -> None:
        self.task = task
        self.url = url
        self.api_key = api_key
        self.options = options

    def __setattr__(self, name: str, value: Any) -> None:
        # A secret is kept as it is, because `clone` checks that parameters are not copied.
        if type(value) is str and (name == "api_key" or (name == "url" and "@" in value)):
            value = _Secret(value)
        super().__setattr__(name, value)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

    def fit(self, X: Any, y: Any) -> Self:
        rows, targets = _rows(X), read_targets(y)
        if len(rows) != len(targets.labels):
            raise ValueError(f"`X` has {len(rows)} rows, and `y` has {len(targets.labels)}.")
        examples = [
            {**row, "label": labels[0] if len(labels) == 1 else labels}
            for row, labels in zip(rows, targets.labels, strict=True)
        ]
        options: dict[str, Any] = {"activate": False}
        if targets.is_indicator:
            options |= {"multi_label": True, "labels": list(targets.values)}
        elif any(len(labels) > 1 for labels in targets.labels):
            options["multi_label"] = True  # so that an empty list is a row with no label
        with Client(self.url, self.api_key) as client:
            made = client.calibrate(self.task, examples, **options | dict(self.options or {}))
        for notice in made.warnings:
            warnings.warn(str(notice), LincWarning, stacklevel=2)
        self._labels, self.classes_ = classes_of(targets, made.labels)
        self._is_indicator = targets.is_indicator
        self.calibration_ = made
        return self

    def predictions(self, X: Any, **options: Any) -> list[Prediction]:
        """The service's whole answer for each row. `options` are further fields of `/predict`."""
        check_is_fitted(self, "calibration_")
        fitted, found = self.calibration_, []
        details: dict[str, str] = {}
        with Client(self.url, self.api_key) as client:
            for part in in_parts(_rows(X)):
                answer = client.predict(fitted.task, part, version=fitted.version, **options)
                found += answer.predictions
                details |= {notice.code: str(notice) for notice in answer.warnings}
        if cut := sum(row.truncated for row in found):
            details["cut"] = f"{cut} of {len(found)} rows were long, and were read only in part."
        for detail in details.values():
            warnings.warn(detail, LincWarning, stacklevel=2)
        return found

    def _scored(self, X: Any) -> list[Prediction]:
        found = self.predictions(X)
        for index, row in enumerate(found):
            if row.error:
                raise LincError(f"Row {index}: {row.error.detail}", row.error.code, 422)
        return found

    def predict_proba(self, X: Any) -> np.ndarray:
        """(rows, classes), in the order of `classes_`."""
        rows = [row.probabilities or {} for row in self._scored(X)]
        table = [[row[name] for name in self._labels] for row in rows]
        return np.array(table).reshape(len(rows), len(self._labels))

    def _chosen(self, X: Any) -> np.ndarray:
        """(rows, classes): true where the row has the class."""
        check_is_fitted(self, "calibration_")
        if not self.calibration_.config.multi_label:
            likeliest = self.predict_proba(X).argmax(axis=1)
            return np.asarray(likeliest[:, None] == np.arange(len(self._labels)))
        table = [[name in (row.labels or ()) for name in self._labels] for row in self._scored(X)]
        return np.array(table, dtype=bool).reshape(len(table), len(self._labels))

    def predict(self, X: Any) -> np.ndarray:
        chosen = self._chosen(X)
        if self._is_indicator:
            return np.asarray(chosen, dtype=int)
        if not self.calibration_.config.multi_label:
            return np.asarray(self.classes_[chosen.argmax(axis=1)])
        return np.fromiter((self.classes_[row].tolist() for row in chosen), object, len(chosen))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of rows whose labels are all right, however `y` spells them."""
        chosen, targets, names = self._chosen(X), read_targets(y), np.array(self._labels)
        known = {name: match(name, self._labels) for name in targets.values}
        if targets.is_indicator and self._is_indicator:  # columns count by their place
            known = dict(zip(targets.values, self._labels, strict=True))
        right = [
            set(names[row]) == {known[name] for name in labels}
            for row, labels in zip(chosen, targets.labels, strict=True)
        ]
        return float(np.average(right, weights=sample_weight))


def _rows(X: Any) -> list[dict[str, Any]]:
    rows = rows_of(X, "X")
    if any(isinstance(row, list) for row in rows):
        raise ValueError("`X` has several columns without names. Give a data frame.")
    return [row if isinstance(row, dict) else {"text": row} for row in rows]
