"""Recorded replies, damaged in the ways that real servers damage them."""

import asyncio
import json
import time

import numpy as np
import pytest

from service.backends.factory import create_backend, create_embedder
from service.backends.protocol import Prompts, Wanted
from service.errors import BackendError
from service.settings import Settings
from tests.backends.replay import answering, recording


def recorded(name, path, having=""):
    replies = recording(name).items()
    return next(
        json.loads(text)
        for key, (status, text) in replies
        if status == 200 and f'"{path}"' in key and having in key
    )


def use(kind, respond, action, **settings):
    async def run(url):
        backend = create_backend(Settings(backend=kind, backend_url=url, **settings))
        try:
            return await action(backend)
        finally:
            await backend.aclose()

    with answering(respond) as url:
        return asyncio.run(run(url))


def read(*tokens):
    return lambda backend: backend.read("m", Prompts("", ["a"]), [Wanted(tokens)])


def support_check(shown=...):
    reply = recorded("vllm", "/v1/completions", '["Hello"]')
    if shown is not ...:
        reply["choices"][0]["logprobs"] = shown and {"top_logprobs": [shown]}
    return json.dumps(reply)


@pytest.mark.parametrize(
    "shown",
    [
        {"token_id:100": -9999.0},
        {"token_id:100": None},
        {"token_id:100": 3.0},
        {"token_id:7": -1.0},
        None,
    ],
)
def test_a_missing_value_is_an_error_and_never_a_number(shown):
    with pytest.raises(BackendError, match="log-probability"):
        use("vllm", lambda *_: (200, support_check(shown)), read(100))


def test_a_server_that_ignores_token_ids_is_named():
    def respond(path, _):
        return 200, json.dumps(recorded("vllm", path)) if "models" in path else support_check(
            {"a": -1}
        )

    with pytest.raises(BackendError, match=r"vLLM 0\.26"):
        use("vllm", respond, lambda backend: backend.describe(None))


def test_a_chat_server_without_log_probabilities_is_named():
    reply = recorded("openai-on-vllm", "/v1/chat/completions", "top_logprobs")
    reply["choices"][0]["logprobs"] = None
    with pytest.raises(BackendError, match="log-probabilities"):
        use("openai", lambda *_: (200, json.dumps(reply)), read("^a"))


def test_retry_after_is_honoured():
    calls = []

    def respond(*_):
        calls.append(time.monotonic())
        return (429, "{}", ("Retry-After", "2")) if len(calls) == 1 else (200, support_check())

    assert use("vllm", respond, read(100)).log_probabilities[0, 0] < 0
    assert calls[1] - calls[0] >= 1.9


@pytest.mark.parametrize(
    ("status", "text", "attempts", "code"),
    [
        (503, "", 2, "backend_unavailable"),
        (409, "", 2, "backend_unavailable"),
        (524, "", 2, "backend_unavailable"),
        (200, '{"error": {"code": 502}}', 2, "backend_unavailable"),
        (200, '{"choices": [{"error": {"code": 429}}]}', 2, "backend_unavailable"),
        (200, '{"error": {"code": 400}}', 1, "backend_rejected"),
        (402, '{"error": {"code": 402}}', 1, "backend_unavailable"),
        (429, '{"error": {"type": "insufficient_quota"}}', 1, "backend_unavailable"),
        (401, '{"error": "Unauthorized"}', 1, "backend_unauthorized"),
        (200, "<html>", 1, "backend_bad_reply"),
    ],
)
def test_only_passing_faults_are_retried(status, text, attempts, code):
    calls = []
    with pytest.raises(BackendError) as caught:
        use("vllm", lambda *_: calls.append(1) or (status, text), read(100), backend_attempts=2)
    assert (caught.value.code, len(calls)) == (code, attempts)


def test_remote_embeddings_come_in_input_order_with_length_one():
    def respond(_, body):
        if len(body["input"]) > 32:
            return 422, "more than Text Embeddings Inference takes"
        data = [{"index": i, "embedding": [int(text), 1]} for i, text in enumerate(body["input"])]
        return 200, json.dumps({"data": data[::-1]})

    with answering(respond) as url:
        embedder = create_embedder(Settings(embedding_model="m", embedding_url=url))
        vectors = asyncio.run(embedder.embed([str(number) for number in range(70)]))
    np.testing.assert_allclose(vectors[:, 0] / vectors[:, 1], range(70))
    np.testing.assert_allclose(np.linalg.norm(vectors, axis=1), 1)
