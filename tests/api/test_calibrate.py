import random
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy.special import softmax

from tests.support import (
    TEMPLATE,
    TICKETS,
    calibrate,
    ok,
    on_a_real_model,
    on_sqlite_only,
    predict,
    probabilities,
    refused,
    warning_codes,
)

LABELS = ["account", "billing", "delivery", "product"]
FEW = TICKETS[:6]


@on_a_real_model
def test_defaults_beat_the_raw_model_on_fresh_rows(api):
    made = calibrate(api, "main", TICKETS[:80])
    answers = predict(api, "main", TICKETS[80:])["predictions"]

    def accuracy(labels):
        return np.mean(
            [label == row["label"] for label, row in zip(labels, TICKETS[80:], strict=True)]
        )

    assert accuracy(a["label"] for a in answers) > max(
        0.6, accuracy(a["raw"]["label"] for a in answers)
    )
    assert made["metrics"]["examples"] == 80 - made["config"]["shots"] == 72
    assert {each["method"] for each in made["candidates"]} == {"wide", "linc", "batch", "none"}
    assert ok(api.get("/tasks/main/versions/1")) == made
    for answer, row in zip(answers, TICKETS[80:], strict=True):
        shares = answer["probabilities"]
        assert answer["id"] == row["id"]
        assert answer["confidence"] == shares[answer["label"]] == max(shares.values())
        assert answer["entropy"] == pytest.approx(-sum(p * np.log2(p) for p in shares.values()))


def test_prompt_is_instruction_demonstrations_and_query(api):
    shown = [{"a": "One {b}", "b": 1.0, "label": True}, {"a": "Two", "b": 2.5, "label": False}]
    template = "A: {a} {{B}}: {b}\nSame? {label} END"
    made = calibrate(
        api, "pairs", [], demonstrations=shown, template=template, instruction="Compare."
    )
    assert made["prompt"] == (
        "Compare.\n\nA: One {b} {B}: 1\nSame? true END\n\nA: Two {B}: 2.5\nSame? false END\n\n"
        "A: {a} {B}: {b}\nSame?"
    )
    assert (made["labels"], made["method"], made["metrics"]) == (
        ["false", "true"],
        "contextual",
        None,
    )
    whole, partial = predict(api, "pairs", [{"a": "x", "b": 3}, {"a": "x"}])["predictions"]
    assert whole["label"] in made["labels"]
    assert (partial["label"], partial["error"]["code"]) == (None, "missing_field")


@on_sqlite_only
@pytest.mark.parametrize("method", ["none", "contextual", "batch", "prototypical", "linc"])
def test_parameters_reproduce_the_predictions(api, method):
    calibrate(api, method, TICKETS[:10], method=method, labels=LABELS[::-1], shots=0)
    fitted = ok(api.get(f"/tasks/{method}/versions/1/parameters"))
    (answer,) = predict(api, method, ["Where is my parcel?"])["predictions"]
    raw = np.array([answer["raw"]["probabilities"][each["name"]] for each in fitted["features"]])
    features = raw if fitted["features"][0]["kind"] == "label_probability" else np.log(raw)
    expected = softmax(np.array(fitted["A"]) @ features + fitted["b"])
    assert [answer["probabilities"][label] for label in LABELS[::-1]] == pytest.approx(expected)


@on_sqlite_only
def test_methods_without_labels_take_unlabelled_rows(api):
    texts = [row["text"] for row in FEW]
    calibrate(api, "unlabelled", [], labels=LABELS, method="batch", probing_set=texts)
    logs = np.log([list(row.values()) for row in probabilities(api, "unlabelled", texts)])
    assert np.ptp(logs.mean(axis=0)) < 1e-3


@on_sqlite_only
def test_declared_order_of_labels_changes_nothing(api):
    answers = []
    for labels in (LABELS, ["product", "account", "delivery", "billing"]):
        assert calibrate(api, "order", TICKETS[:10], labels=labels)["labels"] == labels
        answers += probabilities(api, "order", ["I cannot sign in."])
    assert answers[0] == pytest.approx(answers[1], abs=1e-4)


@on_sqlite_only
def test_random_labels_on_repeated_texts_score_near_chance(api):
    generator = random.Random(0)
    rows = [{"text": row["text"], "label": generator.choice("ab")} for row in TICKETS[:50]] * 4
    assert calibrate(api, "noise", rows, method="wide")["metrics"]["calibrated"]["accuracy"] < 0.68


@on_sqlite_only
def test_demonstrations_are_not_scored(api):
    made = calibrate(api, "shown", TICKETS[:10], demonstrations=TICKETS[:2])
    assert made["metrics"]["examples"] == 8


def test_unused_columns_and_similar_labels_get_warnings(api):
    rows = [{"text": "a", "label": "Yes", "note": "private"}, {"text": "b", "label": "yes "}]
    assert {"dropped_columns", "similar_labels"} <= warning_codes(calibrate(api, "warned", rows))
    assert "private" in api.get("/tasks/warned/examples").text


def test_calibrations_at_once_get_their_own_numbers(api):
    with ThreadPoolExecutor(4) as pool:
        made = pool.map(lambda _: calibrate(api, "race", FEW, method="none"), range(4))
    assert sorted(each["version"] for each in made) == [1, 2, 3, 4]


@on_sqlite_only
@pytest.mark.parametrize("ordering", ["global_entropy", "local_entropy", "validation"])
def test_ordering_lists_every_order_and_uses_the_best(api, ordering):
    shown = [{"text": row["text"], "label": row["label"]} for row in TICKETS[20:23]]
    options = {"demonstrations": shown, "ordering": ordering, "method": "none", "labels": LABELS}
    made = calibrate(api, "ordered", TICKETS[:9], **options)
    best = max(made["orderings"], key=lambda entry: entry["score"])
    assert len({tuple(entry["order"]) for entry in made["orderings"]}) == 6
    assert made["config"]["demonstrations"] == [shown[index] for index in best["order"]]
    compared_on = 3 if ordering == "validation" else 9
    assert made["usage"]["prompts"] >= 6 * compared_on + 9
    assert made["metrics"]["examples"] == (6 if ordering == "validation" else 9)


@on_a_real_model
@on_sqlite_only
@pytest.mark.parametrize("probing_set", [[], [" ", ""], ["long " * 2000, "longer " * 2000]])
def test_unusable_probing_set_keeps_the_given_order(api, probing_set):
    options = {"ordering": "global_entropy", "probing_set": probing_set, "labels": LABELS}
    options["max_text_tokens"] = None
    made = calibrate(api, "unprobed", [], demonstrations=FEW[:2], template=TEMPLATE, **options)
    assert "unusable_probing_set" in warning_codes(made)
    assert [row["text"] for row in made["config"]["demonstrations"]] == [r["text"] for r in FEW[:2]]


@on_sqlite_only
@pytest.mark.parametrize(
    ("change", "code", "named"),
    [
        ({"examples": [{"text": "a", "label": "x"}]}, "too_few_labels", "'x'"),
        ({"labels": ["billing", "other"]}, "unknown_label", "examples["),
        ({"labels": [*LABELS, "billing"]}, "duplicate_label", "billing"),
        ({"template": "{text"}, "invalid_template", "brace"),
        ({"template": "{text}"}, "invalid_template", "{label}"),
        ({"template": "{0.__class__} {label}"}, "invalid_template", "plain name"),
        ({"template": "{label} {text}"}, "invalid_template", "before"),
        ({"template": "{body} {label}"}, "missing_field", "'body'"),
        ({"examples": [*FEW, FEW[0]]}, "duplicate_id", "r0"),
        ({"examples": [*FEW, {"text": "a"}]}, "invalid_request", "examples[6].label"),
        ({"examples": [*FEW, {"text": [], "label": "a"}]}, "invalid_field", "examples[6]"),
        ({"examples": [*FEW, {"text": "a" * 1_000_001, "label": "a"}]}, "text_too_long", "1000000"),
        ({"examples": [{"text": "a", "label": n} for n in range(501)]}, "too_many_labels", "500"),
        ({"examples": [FEW[0]] * 20_001}, "invalid_request", "20000"),
        ({"examples": [], "labels": LABELS, "method": "linc"}, "no_examples", "method"),
        (
            {"method": "linc", "examples": [{"text": n, "label": n % 500} for n in range(1000)]},
            "fit_too_large",
            "wide",
        ),
        ({"shots": 6}, "too_many_shots", "shots"),
        ({"method_options": {"epochs": 3}}, "invalid_method_options", "linc"),
        ({"model": "other"}, "unknown_model", "instant"),
        ({"task": "no spaces"}, "invalid_request", "task"),
        ({"shot": 3}, "unknown_field", "shot"),
    ],
)
def test_bad_input_is_refused_by_name(api, change, code, named):
    reply = api.post("/calibrate", json={"task": "bad", "examples": FEW} | change)
    assert named in refused(reply, 422, code)
    refused(api.get("/tasks/bad"), 404, "unknown_task")


@on_a_real_model
@on_sqlite_only
def test_an_example_past_the_context_is_refused_by_name(api):
    rows = [*FEW, {"id": "big", "text": "a " * 2000, "label": "a"}]
    reply = api.post("/calibrate", json={"task": "bad", "examples": rows, "max_text_tokens": None})
    assert "big" in refused(reply, 422, "prompt_too_long")
    refused(api.get("/tasks/bad"), 404, "unknown_task")
