"""Keys, limits and the OpenAPI document."""

import re

import pytest
import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi import checks

from service.backends.factory import create_backend
from service.settings import Settings
from tests.support import calibrate, ok, on_sqlite_only, predict, refused, serving

schemathesis.serializer.alias("application/x-ndjson", "text/plain")

JSON = {"Content-Type": "application/json"}


@pytest.fixture(scope="module")
def api(instant_process, new_database):
    backend = create_backend(Settings(backend="vllm", backend_url=instant_process.url))
    limits = {"max_body_bytes": 2_000_000, "max_batch_bytes": 3_000_000, "max_batch_rows": 300}
    with serving(
        backend, new_database(), api_keys="one, two", root_path="/linc", **limits
    ) as client:
        client.headers["Authorization"] = "Bearer two"
        yield client


def operations(api):
    paths = ok(api.get("/openapi.json"))["paths"]
    return [(method, path, spec) for path in paths for method, spec in paths[path].items()]


@on_sqlite_only
def test_no_route_answers_without_a_key(api):
    open_routes = set()
    for method, path, _ in operations(api):
        for prefix, key in (("", ""), ("/linc", "Bearer wrong"), ("", "Basic one")):
            url = api.base_url.join(prefix + re.sub(r"{\w+}", "1", path))
            if api.request(method, url, headers={"Authorization": key}).status_code != 401:
                open_routes.add(path)
    assert open_routes == {"/health", "/ready"}
    assert len(operations(api)) > 15


def test_documented_examples_work_when_pasted(api):
    pasted = 0
    for method, path, spec in sorted(operations(api), key=lambda each: each[1] != "/calibrate"):
        if body := spec.get("requestBody", {}).get("content", {}).get("application/json"):
            example = body.get("example") or body["schema"]["examples"][0]
            reply = api.request(method, path.replace("{task}", "reviews"), json=example)
            assert reply.is_success, reply.text
            pasted += 1
    assert pasted >= 7


@on_sqlite_only
@pytest.mark.parametrize("declares_length", [True, False])
@pytest.mark.parametrize(
    ("path", "kind"), [("/predict", "application/json"), ("/batches?task=big", "text/csv")]
)
def test_a_body_past_the_limit_is_refused(api, path, kind, declares_length):
    calibrate(api, "big")
    pieces = [b" " * 100_000] * 31
    content = b"".join(pieces) if declares_length else iter(pieces)
    refused(api.post(path, content=content, headers={"Content-Type": kind}), 413, "body_too_large")


@on_sqlite_only
@pytest.mark.parametrize(
    "content",
    [b"[" * 100_000, b'{"task": "\\ud800"}', b'{"task": NaN}', b"\xff\xfe", b"{"],
    ids=["nested", "surrogate", "nan", "binary", "cut"],
)
def test_broken_json_is_refused(api, content):
    refused(api.post("/predict", content=content, headers=JSON), 422, "invalid_json")


def test_other_limits(api):
    calibrate(api, "big")
    refused(api.post("/predict", content=b"[" * 1_100_000, headers=JSON), 413, "body_too_large")
    refused(
        api.post("/predict", json={"task": "big", "inputs": [1] * 10_001}), 422, "invalid_request"
    )
    refused(api.post("/batches", json={"task": "big", "inputs": [1] * 301}), 413, "too_many_rows")
    refused(api.post("/predict", data={"task": "big"}), 415, "unsupported_media_type")


@on_sqlite_only
def test_metrics_follow_each_task(api):
    calibrate(api, task := f"counted{api.base_url.port}")
    predict(api, task, ["a", "b"], target_precision=0.9)
    text = api.get("/metrics").text
    assert f'linc_confidence_count{{task="{task}"}} 2.0' in text
    assert f'linc_accepted_sum{{task="{task}"}} 0.0' in text
    assert 'route="/predict",status="200"' in text


@pytest.fixture(scope="module")
def generated():
    """The same requests go to both databases, since making them takes longer than answering."""
    return []


def generate(api):
    cases = []
    document = schemathesis.openapi.from_url(f"{api.base_url}/openapi.json")
    for operation in document.get_all_operations():

        @given(operation.ok().as_strategy())
        @settings(max_examples=8, phases=[Phase.generate], suppress_health_check=list(HealthCheck))
        def keep(case):
            cases.append(case)

        keep()
    return cases


def test_generated_requests_get_documented_replies(api, generated):
    calibrate(api, "reviews")
    conformance = [
        not_a_server_error,
        checks.status_code_conformance,
        checks.content_type_conformance,
        checks.response_schema_conformance,
    ]
    generated[:] = generated or generate(api)
    assert len(generated) > 4 * len(operations(api))
    for case in generated:
        case.call_and_validate(
            base_url=str(api.base_url), headers={"Authorization": "Bearer one"}, checks=conformance
        )
