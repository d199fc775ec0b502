"""No row fails for its length, and none is cut in silence."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from linc.inference.excerpt import GAP, Excerpts, count_pieces
from tests.support import (
    TICKETS,
    add,
    calibrate,
    evaluate,
    on_a_real_model,
    on_sqlite_only,
    predict,
    probabilities,
    stored,
    warning,
)

LOG = "2026-01-02T03:04:05 ERROR 0x7f3a worker=17 retry\n"


def test_a_pasted_log_is_cut_and_says_so(api):
    huge = {
        "id": "log",
        "text": ("I was charged twice. " + LOG * 30_000)[:1_000_000],
        "label": "billing",
    }
    made = calibrate(api, "log", [*TICKETS[:9], huge], demonstrations=[huge | {"text": LOG * 99}])
    assert "2 of 11 rows (18%)" in warning(made, "truncated")
    assert len(made["config"]["demonstrations"][0]["text"]) < 600
    assert stored(api, "log")["log"]["text"] == huge["text"]
    short, long = (predict(api, "log", [text]) for text in ("Hello", huge["text"]))
    assert [each["predictions"][0]["truncated"] for each in (short, long)] == [False, True]
    read = long["usage"]["prompt_tokens"] - short["usage"]["prompt_tokens"]
    assert read == pytest.approx(made["config"]["max_text_tokens"], rel=0.25)
    assert warning(evaluate(api, "log", [huge | {"text": LOG * 50}]), "truncated")
    assert (
        add(api, "log", [TICKETS[3] | {"id": "new", "text": "語" * 9000}])["usage"]["prompts"] == 1
    )


@on_sqlite_only
def test_the_beginning_and_the_end_are_read_and_the_middle_is_not(api):
    calibrate(api, "ends", TICKETS[:10], max_text_tokens=20, method="none")
    words = ["word"] * 99

    def changed(place):
        return " ".join([*words[:place], "refund", *words[place + 1 :]])

    plain, first, middle, last = probabilities(
        api, "ends", [" ".join(words), *map(changed, (0, 50, 98))]
    )
    assert middle == pytest.approx(plain, abs=1e-4)
    assert first != pytest.approx(plain, abs=1e-4) != last


@on_a_real_model
@on_sqlite_only
def test_a_budget_past_the_context_still_answers(api):
    rows = [*TICKETS[:6], TICKETS[6] | {"text": "🙂" * 3000}]
    assert warning(calibrate(api, "past", rows, max_text_tokens=100_000, shots=0), "truncated")
    (answer,) = predict(api, "past", ["🙂" * 900])["predictions"]
    assert (answer["error"], answer["truncated"]) == (None, True)


@on_sqlite_only
def test_a_field_may_be_empty_beside_one_that_is_not(api):
    rows = [{"title": row["text"], "body": None, "label": row["label"]} for row in TICKETS[:6]]
    calibrate(api, "empty", rows, template="{title}\n{body}\nTeam: {label}", method="none")
    inputs = [
        {"title": "a", "body": None},
        {"title": "a", "body": ""},
        {"title": None, "body": None},
    ]
    null, empty, nothing = predict(api, "empty", inputs)["predictions"]
    assert (null, nothing["error"]["code"]) == (empty, "missing_field")


@given(st.lists(st.text(max_size=300), min_size=1, max_size=3), st.integers(4, 80))
def test_fields_share_the_budget_and_short_ones_stay_whole(texts, budget):
    fields = dict(zip("abc", texts, strict=False))
    kept = Excerpts(pieces=budget, tail_share=0.25).of(fields)
    assert sum(map(count_pieces, kept.values())) <= budget + len(fields) * count_pieces(GAP)
    for name, text in fields.items():
        if count_pieces(text) <= budget // len(fields) or sum(map(count_pieces, texts)) <= budget:
            assert kept[name] == text


def test_a_wide_table_of_numbers_is_not_cut():
    fields = {f"column{index}": "1234567.89" for index in range(60)}
    assert Excerpts(pieces=128, tail_share=0.25).of(fields) == fields
