"""Bodies that are within the limit in bytes, and odd in every other way."""

import json
import random
import tracemalloc

import httpx
import pytest

from linc.schemas import common
from service.backends.factory import create_backend
from service.errors import TooLarge
from service.files import json_shape
from service.settings import Settings
from tests.support import TICKETS, calibrate, ok, predict, refused, serving

JSON = {"Content-Type": "application/json"}


@pytest.fixture(scope="module")
def api(instant_process, tmp_path_factory):
    backend = create_backend(Settings(backend="vllm", backend_url=instant_process.url))
    with serving(backend, f"sqlite:///{tmp_path_factory.mktemp('database')}/linc.db") as client:
        calibrate(client, "t")
        yield client


def unknown(count):
    return {f"k{number}": 0 for number in range(count)}


@pytest.mark.parametrize(
    ("path", "body"),
    [
        ("/predict", lambda: {"inputs": []} | unknown(200_000)),
        ("/batches", lambda: {"inputs": []} | unknown(200_000)),
        ("/calibrate", lambda: {"examples": [], "method_options": unknown(200_000)}),
        ("/calibrate", lambda: {"examples": [], "labels": [{"name": "a"} | unknown(2000)] * 100}),
    ],
    ids=["top", "batch", "nested", "spread"],
)
def test_many_unknown_keys_are_refused_in_little_memory(api, path, body):
    content = json.dumps({"task": "t"} | body()).encode()
    tracemalloc.start()
    try:
        refused(api.post(path, content=content, headers=JSON), 422, "unknown_field")
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < 10 * len(content)


def test_a_huge_list_is_refused_unparsed(api):
    content = b'{"task": "t", "inputs": [[' + b"0," * 3_000_001 + b"0]]}"
    assert "values" in refused(
        api.post("/predict", content=content, headers=JSON), 413, "body_too_large"
    )


def test_others_are_served_while_a_large_body_is_checked(api, monkeypatch):
    answered = []

    def spell(value):
        if value == "marker":
            answered.append(httpx.get(api.base_url.join("/health"), timeout=20).status_code)
        return value

    monkeypatch.setattr(common, "spell", spell)
    body = {"task": "t", "inputs": ["a" * 100_000], "positive_label": "marker"}
    for path in ("/predict", "/batches"):
        refused(api.post(path, json=body), 422, "target_needed")
    assert answered == [200, 200]


def test_braces_in_texts_are_text(api):
    text = '{"a": [[], {}], "b": "\\"}\\\\' * 30
    assert len(predict(api, "t", [text] * 9000)["predictions"]) == 9000


def test_containers_are_counted_exactly_wherever_a_slice_ends(monkeypatch):
    draw = random.Random(0)
    for _ in range(500):
        key, text = ("".join(draw.choices('"\\{[,:é', k=draw.randrange(7))) for _ in range(2))
        content = json.dumps([text, {key: [text]}, key, []]).encode()
        monkeypatch.setattr(json_shape, "SLICE_BYTES", draw.randint(1, 9))
        monkeypatch.setattr(json_shape, "MAX_CONTAINERS", 4)
        json_shape.check_shape(content)
        with pytest.raises(TooLarge):
            json_shape.check_shape(content + b"[")


def test_deep_nesting_is_called_that(api):
    def nested(depth):
        content = '{"task": "t", "inputs": ' + "[" * depth + "]" * depth + "}"
        return api.post("/predict", content=content, headers=JSON)

    ok(nested(200))
    assert "over 200 deep" in refused(nested(201), 422, "invalid_json")


@pytest.mark.parametrize(
    ("option", "detail"),
    [
        ({"shots": 65}, "`shots`: Input should be less than or equal to 64."),
        ({"shots": []}, "`shots`: Input should be 'auto' or a valid integer."),
        (
            {"max_text_tokens": 1},
            "`max_text_tokens`: Input should be greater than or equal to 4.",
        ),
        ({"labels": ["a", " "]}, "`labels[1]`: must not be blank."),
        ({"labels": [{"verbalizer": "a"}]}, "`labels[0].name`: Field required."),
        (
            {"demonstrations": [{"label": [None]}]},
            "`demonstrations[0].label[0]`: Input should be a valid string.",
        ),
        ({"a[0]": 1}, "`a[0]`: there is no such field; /docs lists them."),
    ],
)
def test_an_error_names_the_mistake_that_was_made(api, option, detail):
    reply = api.post("/calibrate", json={"task": "t", "examples": TICKETS[:8]} | option)
    assert (reply.status_code, reply.json()["detail"]) == (422, detail)
