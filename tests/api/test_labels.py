"""Labels as people name them."""

import pytest

from tests.support import (
    TICKETS,
    calibrate,
    on_a_real_model,
    on_sqlite_only,
    predict,
    probabilities,
    warning_codes,
)

pytestmark = on_sqlite_only


@on_a_real_model
@pytest.mark.parametrize(
    "names",
    [
        ["card_arrival", "card_linking", "order", "order_status"],
        ["money", "a question about where my parcel is", "login", "0"],
        ["0", "1", "Q3_ESC", "Q3_RET"],
    ],
)
def test_each_label_can_win_whatever_its_tokens(api, names):
    renamed = dict(zip(["billing", "delivery", "account", "product"], names, strict=True))
    rows = [row | {"label": renamed[row["label"]]} for row in TICKETS[:44]]
    calibrate(api, "named", rows[:32], method="wide")
    answer = predict(api, "named", rows)
    won = [row["label"] for row in answer["predictions"]]
    assert all(5 <= won.count(name) <= 20 for name in names)
    assert answer["usage"]["prompts"] == len(rows)


@on_a_real_model
def test_labels_that_begin_one_another_have_their_own_raw_scores(api):
    calibrate(api, "nested", [], labels=["order", "order_status", "order_checks"], method="none")
    (shares,) = probabilities(api, "nested", ["Where is it?"])
    assert len({round(share, 9) for share in shares.values()}) == 3


@pytest.mark.parametrize("count", [21, 27, 129, 151, 500])
def test_many_labels_cost_one_pass_a_row(api, count):
    labels = [f"topic_{index}" for index in range(count)]
    rows = [
        {"a": row["text"], "b": "", "label": labels[i % 6]} for i, row in enumerate(TICKETS[:12])
    ]
    made = calibrate(api, "many", rows, labels=labels, template="{a}{b}\nTopic: {label}")
    answer = predict(api, "many", [{"a": "hello", "b": ""}])
    assert list(answer["predictions"][0]["probabilities"]) == sorted(labels)
    assert made["usage"]["prompts"] < 3 * len(rows)
    assert answer["usage"]["prompts"] == 1


@on_a_real_model
def test_rare_and_unseen_labels_warn_and_can_win(api):
    def of(label, count):
        return [row for row in TICKETS if row["label"] == label][:count]

    rows = [*of("billing", 10), *of("delivery", 10), *of("account", 1)]
    labels = ["billing", "delivery", "account", "football", "music"]
    made = calibrate(api, "rare", rows, labels=labels, template="{text} This is about {label}")
    assert {"rare_labels", "unseen_labels"} <= warning_codes(made)
    texts = [
        "The quarterback threw a touchdown in the NFL game.",
        "The band played songs from the album.",
    ]
    assert [row["label"] for row in predict(api, "rare", texts)["predictions"]] == labels[3:]


@on_a_real_model
def test_labels_that_the_model_would_never_write_get_a_warning(api):
    made = calibrate(
        api, "odd", [], labels=["zygote", "ÿx"], template="{text} {label}", method="none"
    )
    assert "low_label_mass" in warning_codes(made)
