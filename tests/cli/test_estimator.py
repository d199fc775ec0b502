import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_html_repr

from linc import LincError, LincWarning
from linc.client import Client
from linc.estimator import LincClassifier
from tests.support import TICKETS, on_a_real_model

pytestmark = pytest.mark.filterwarnings("ignore::linc.LincWarning")

ROWS = [row for row in TICKETS if row["label"] in {"billing", "delivery"}]
TEXTS = [row["text"] for row in ROWS]
BILLING = [row["label"] == "billing" for row in ROWS]


@pytest.fixture
def classifier(api):
    return LincClassifier(url=str(api.base_url), api_key="key", options={"shots": 0})


@on_a_real_model
def test_the_estimator_works_in_cross_validation(api):
    numbers = [10 if billing else 2 for billing in BILLING]
    classifier = LincClassifier(url=str(api.base_url), api_key="key", options={"method": "wide"})
    assert cross_val_score(classifier, np.array(TEXTS), numbers, cv=2).mean() > 0.6
    assert Client(str(api.base_url), "key").task("scikit-learn").active_version is None


def test_secrets_are_never_shown():
    made = LincClassifier(url="http://me:hunter2@127.0.0.1:1", api_key="hunter2")
    for each in (made, clone(made), LincClassifier().set_params(api_key="hunter2")):
        pipeline = make_pipeline(pickle.loads(pickle.dumps(each)))
        for shown in (each, pipeline, GridSearchCV(pipeline, {})):
            assert "hunter2" not in repr(shown) + estimator_html_repr(shown)
        assert "hunter2" not in str(each.get_params())
        assert each.api_key == "hunter2"


@pytest.mark.parametrize(
    "y",
    [
        ["a", "b", float("nan")],
        ["a", "b", None],
        ["a", "b", " "],
        np.array([0, 1, np.nan]),
        pd.Series([0, 1, None], dtype="Int64"),
        pl.Series(["a", "b", None]),
        [["a"], [], ["a", None]],
        pd.DataFrame({"a": [0, 1, None], "b": [1, 0, 1]}),
    ],
)
def test_a_missing_label_is_named_by_row(classifier, y):
    with pytest.raises(ValueError, match="no label in row 2"):
        classifier.fit(TEXTS[:3], y)


def test_containers_are_read_by_row(classifier):
    classifier.fit(pl.DataFrame({"text": TEXTS[:12]}), pd.DataFrame({"y": BILLING[:12]}))
    assert classifier.classes_.tolist() == [False, True]
    assert classifier.predict(text for text in TEXTS[:3]).shape == (3,)
    assert classifier.predict([]).shape == (0,)
    with pytest.raises(TypeError, match="list"):
        classifier.predict("my card is lost")
    with pytest.raises(TypeError, match="list"):
        classifier.fit(TEXTS[:2], "ab")
    with pytest.raises(LincError, match="Row 1"):
        classifier.predict(pd.Series(["a", None]))


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (["Billing", "billing "], ["delivery "] * 2),
        ([1, "1.0"], ["0", "0.0"]),
        (["7"] * 2, ["007"] * 2),
    ],
)
def test_spellings_of_a_label_are_one_class(classifier, one, other):
    y = [(one if billing else other)[index % 3 > 0] for index, billing in enumerate(BILLING[:16])]
    classifier.fit(TEXTS[:16], y)
    assert len(classifier.classes_) == 2
    assert set(classifier.classes_) <= set(y)
    assert classifier.predict_proba(TEXTS[:2]).sum(axis=1) == pytest.approx(1)
    right = [
        (label in one) == (y[at] in one) for at, label in enumerate(classifier.predict(TEXTS[:16]))
    ]
    assert classifier.score(TEXTS[:16], y) == np.mean(right)


def test_several_labels_a_row_come_back_in_the_form_given(classifier):
    marks = np.array([[billing, "?" in text] for billing, text in zip(BILLING, TEXTS, strict=True)])
    names = np.array(["billing", "question"])
    lists = [names[row].tolist() for row in marks]
    forms = (lists, pd.DataFrame(marks, columns=names), marks.astype(int))
    by_list, by_frame, by_matrix = (clone(classifier).fit(TEXTS, y) for y in forms)
    assert by_list.classes_.tolist() == by_frame.classes_.tolist() == names.tolist()
    assert by_list.predict(TEXTS).tolist() == [
        names[row == 1].tolist() for row in by_frame.predict(TEXTS)
    ]
    assert by_matrix.predict_proba(TEXTS).shape == marks.shape
    right = (by_matrix.predict(TEXTS) == marks).all(axis=1).mean()
    assert by_matrix.score(TEXTS, marks) == right > 0.6
    assert by_list.score(TEXTS, lists) == by_frame.score(TEXTS, marks)


def test_rows_can_be_flagged_and_none_is_cut_in_silence(classifier):
    classifier.set_params(options={"shots": 0, "max_text_tokens": 40}).fit(TEXTS, BILLING)
    with pytest.warns(LincWarning, match="1 of 2 rows were long"):
        found = classifier.predictions(
            ["word " * 500, "hello"], positive_label=True, target_recall=0.99
        )
    assert [(row.truncated, row.flagged) for row in found] == [(True, True), (False, True)]
