"""Stand-ins that answer as each host does, by its documentation or by its users' reports."""

import asyncio
import json
import math
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from pydantic import ValidationError

from service.backends import factory
from service.backends.factory import create_backend, create_embedder
from service.backends.protocol import Prompts, Wanted, is_bulk_work
from service.errors import BackendError, InvalidInput
from service.settings import Settings
from testbed.processes import wait_until
from tests.backends.replay import answering
from tests.backends.test_faults import read, recorded, support_check, use
from tests.support import ok, refused, serving

SECRET = "Ann's card is 4111"


def error(status, message="", **fields):
    return status, json.dumps({"error": {"message": message, **fields}})


def listing(*names, **fields):
    return 200, json.dumps({"data": [{"id": name, **fields} for name in names]})


def chat(first="yes", **changes):
    shown = [{"token": first, "logprob": -0.5}, {"token": "no", "logprob": -1.5}]
    choice = {
        "message": {"content": first},
        "finish_reason": "length",
        "logprobs": {"content": [shown[0] | {"top_logprobs": shown}]},
    }
    return 200, json.dumps({"choices": [choice | changes]})


def read_rows(*texts):
    return lambda backend: backend.read("m", Prompts("", texts), [Wanted(("^yes", "^no"))])


def describe(model=None):
    return lambda backend: backend.describe(model)


def embed(respond, texts, model="m", plain=False):
    with answering(respond) as url:
        settings = Settings(embedding_model=model, embedding_url=url, backend_attempts=1)
        return asyncio.run(create_embedder(settings).embed(texts, plain=plain))


def embeddings(texts):
    data = [{"index": index, "embedding": [len(text), 1]} for index, text in enumerate(texts)]
    return 200, json.dumps({"data": data})


def test_gpt_5_is_asked_in_its_own_way_after_one_row_has_learnt_it():
    calls = []

    def respond(_, body):
        calls.append(body)
        if "max_tokens" in body:
            return error(400, "'max_tokens' is not supported. Use 'max_completion_tokens' instead.")
        if body.get("reasoning_effort") != "none":
            return error(400, "Unsupported parameter: 'logprobs' is not supported with this model.")
        if body["top_logprobs"] > 5:
            return error(400, "Invalid value for 'top_logprobs': must be less than or equal to 5.")
        if body["max_completion_tokens"] == 1:
            return error(
                400, "Could not finish because max_tokens or model output limit was reached."
            )
        return chat()

    scores = use("openai", respond, read_rows(*"abcdef"))
    assert scores.log_probabilities.tolist() == [[-0.5, -1.5]] * 6
    assert len(calls) == 4 + 6


@pytest.mark.parametrize(
    "message",
    [
        "Invalid value for 'top_logprobs': must be less than or equal to 5.",
        "Range of top_logprobs should be [0, 5]",
        "top_logprobs must be between 0 and 5",
        "Requested sample logprobs of 20, which is greater than max allowed: 5",
    ],
)
def test_the_number_of_tokens_shown_is_taken_from_the_rejection(message):
    def respond(_, body):
        return chat() if body["top_logprobs"] == 5 else error(400, message)

    assert use("openai", respond, read_rows("a")).log_probabilities[0, 0] == -0.5


@pytest.mark.parametrize(
    "reply",
    [
        error(400, "`logprobs` is not supported with this model"),
        error(403, "You are not allowed to request logprobs from this model"),
        error(404, "No endpoints found that can handle the requested parameters."),
        chat(logprobs=None),
    ],
)
def test_a_host_without_log_probabilities_is_named(reply):
    with pytest.raises(BackendError, match="gives no log-probabilities"):
        use("openai", lambda *_: reply, read_rows("a", "b"))


@pytest.mark.parametrize("thinking", [chat("<think>"), chat(message={"reasoning": "Okay"})])
def test_a_thinking_model_is_named_and_can_be_told_not_to(thinking, monkeypatch):
    def respond(_, body):
        return chat() if body.get("reasoning_effort") == "none" else thinking

    with pytest.raises(BackendError, match="LINC_BACKEND_EXTRA_BODY"):
        use("openai", respond, read_rows("a"))
    monkeypatch.setenv("LINC_BACKEND_EXTRA_BODY", '{"reasoning_effort": "none"}')
    assert use("openai", respond, read_rows("a")).log_probabilities[0, 0] == -0.5


@pytest.mark.parametrize(
    ("kind", "body"), [("openai", "{no"), ("openai", "[]"), ("vllm", '{"a":1}')]
)
def test_an_extra_body_that_cannot_be_used_is_refused(monkeypatch, kind, body):
    monkeypatch.setenv("LINC_BACKEND_EXTRA_BODY", body)
    with pytest.raises(ValidationError, match=r"(?i)extra_body"):
        Settings(backend=kind, backend_url="http://127.0.0.1")


@pytest.mark.parametrize(
    "models", [listing("embedder:latest", "m:latest"), (200, '[{"id": "other"}]'), error(404)]
)
def test_a_named_model_is_tried_though_it_is_not_listed(models):
    def respond(_, body):
        if body is None:
            return models
        return chat() if body["model"] == "m" else error(404, "model 'nope' not found")

    assert use("openai", respond, describe(), model="m").name == "m"
    with pytest.raises(InvalidInput, match="does not serve 'nope'"):
        use("openai", respond, describe("nope"))


def test_only_a_lone_model_is_the_default():
    assert use("openai", lambda *_: (200, '[{"id": "m"}]'), describe()).name == "m"
    adapted = json.dumps([{"id": "lora", "parent": "m"}, {"id": "m"}])
    assert use("openai", lambda *_: (200, adapted), describe()).name == "m"
    with pytest.raises(InvalidInput, match=r"embedder, m\. Name one in LINC_MODEL"):
        use("openai", lambda *_: listing("embedder", "m"), describe())


@pytest.mark.parametrize(
    ("given", "served"),
    [
        ("", "/v1/chat/completions"),
        ("/openai/v1/", "/openai/v1/chat/completions"),
        ("/proxy", "/proxy/v1/chat/completions"),
        ("/inference", "/inference/chat/completions"),
        ("/v1beta/openai/", "/v1beta/openai/chat/completions"),
        ("/deployments/d?api-version=1", "/deployments/d/chat/completions?api-version=1"),
    ],
)
def test_a_path_that_is_given_is_kept(given, served):
    with answering(lambda path, _: chat() if path == served else error(404)) as url:
        backend = create_backend(Settings(backend="openai", backend_url=url + given))
        assert asyncio.run(read_rows("a")(backend)).log_probabilities[0, 0] == -0.5


@pytest.mark.parametrize(
    ("own", "shown", "expected"),
    [
        (-0.01, {"yes": -0.01}, [-0.01, math.log(1 - math.exp(-0.01))]),
        (0, {"yes": 0, "no": -9999}, [0, math.log(1e-4)]),
        (0, {}, [0, math.log(1e-4)]),
        (-2, {"yes": -2}, [-2, -2.5]),
        (0, {"yes": 0, "maybe": -18}, [0, -18.5]),
    ],
)
def test_a_token_that_is_not_shown_gets_no_more_than_is_left(own, shown, expected):
    top = [{"token": token, "logprob": value} for token, value in shown.items()]
    reply = chat(logprobs={"content": [{"token": "yes", "logprob": own, "top_logprobs": top}]})
    scores = use("openai", lambda *_: reply, read_rows("a"))
    assert scores.log_probabilities[0].tolist() == pytest.approx(expected)
    assert (scores.refused[0], *scores.not_shown[0]) == (False, False, True)


def test_openrouter_is_told_to_use_providers_that_give_log_probabilities(monkeypatch):
    sent, own = [], {"backend_extra_body": {"provider": {"sort": "price"}}}
    use("openai", lambda _, body: sent.append(body["provider"]) or chat(), read_rows("a"), **own)
    monkeypatch.setattr(factory, "OPENROUTER_HOST", "127.0.0.1")
    use("openai", lambda _, body: sent.append(body["provider"]) or chat(), read_rows("a"), **own)
    assert sent == [{"sort": "price"}, {"sort": "price", "require_parameters": True}]


@pytest.mark.parametrize(("host", "too_long"), [("fp_ollama", True), ("fp_other", False)])
def test_a_prompt_that_ollama_has_cut_is_too_long(host, too_long):
    def respond(_, body):
        tokens = 8 + len(body["messages"][-1]["content"].split())
        usage = {"prompt_tokens": tokens if tokens < 4096 else 2050}
        return 200, json.dumps(json.loads(chat()[1]) | {"system_fingerprint": host, "usage": usage})

    scores = use("openai", respond, read_rows("word " * 4000, "word " * 4100))
    assert scores.too_long.tolist() == [False, too_long]


MODERATED = {"code": 403, "metadata": {"reasons": ["x"], "flagged_input": "context length"}}


@pytest.mark.parametrize(
    "refusal",
    [
        error(400, "The response was filtered", code="content_filter"),
        error(403, **MODERATED),
        error(200, **MODERATED),
        chat(finish_reason="content_filter", logprobs=None, message={}),
        chat(message={"content": None, "refusal": "I cannot."}),
        chat(finish_reason="stop", logprobs=None, message={"content": ""}),
    ],
)
@pytest.mark.parametrize("texts", [["bad"], ["bad", "good", "bad"]])
def test_a_filtered_row_fails_alone(refusal, texts):
    def respond(_, body):
        return refusal if body["messages"][-1]["content"] == "bad" else chat()

    scores = use("openai", respond, read_rows(*texts))
    assert scores.refused.tolist() == [text == "bad" for text in texts]
    assert not scores.too_long.any()
    assert (scores.log_probabilities[~scores.refused, 0] == -0.5).all()


@pytest.mark.parametrize("status", [200, 400, 401, 403, 404, 422, 429, 500])
@pytest.mark.parametrize("kind", ["vllm", "llamacpp", "openai", "embedder"])
def test_an_error_never_repeats_the_servers_words(kind, status, caplog):
    def respond(*_):
        return error(status, f"Could not process {SECRET}")

    def call():
        if kind == "embedder":
            return embed(respond, [SECRET])
        return use(kind, respond, read(100), backend_attempts=2)

    with pytest.raises(BackendError) as caught:
        call()
    logged = [vars(record) for record in caplog.records]
    assert "4111" not in f"{caught.value!r} {caught.value.__cause__!r} {logged}"
    assert status == 200 or str(status) in caught.value.detail


@pytest.mark.parametrize(
    "too_long",
    [
        error(500, "input (200 tokens) is too large to process. increase the physical batch size"),
        error(413, "Input validation error: `inputs` must have less than 512 tokens. Given: 534"),
        error(422, "Input validation error: `inputs` must have less than 512 tokens. Given: 534"),
        error(400, "Requested 319487 tokens, max 300000", code="max_tokens_per_request"),
    ],
)
def test_a_text_too_long_for_the_embedder_is_cut(too_long):
    def respond(_, body):
        return too_long if max(map(len, body["input"])) > 100 else embeddings(body["input"])

    vectors = embed(respond, ["abc", "x" * 320])
    assert (vectors[:, 0] / vectors[:, 1]).round().tolist() == [3, 80]


@pytest.mark.parametrize(("kind", "calls"), [("BadRequestError", 2), ("invalid_request_error", 12)])
def test_one_long_text_costs_few_calls_and_only_vllm_is_asked_to_cut_it(kind, calls):
    sent = []

    def respond(_, body):
        sent.append(body)
        if max(map(len, body["input"])) > 100 and body.get("truncate_prompt_tokens") != -1:
            return error(400, "This model's maximum context length is 256 tokens.", type=kind)
        return embeddings(body["input"])

    assert len(embed(respond, ["abc"] * 31 + ["x" * 200])) == 32
    assert len(sent) == calls


def test_gemini_leaves_out_the_first_embeddings_index():
    data = [{"embedding": [1, 0]}, {"index": 1, "embedding": [0, 1]}]
    assert embed(lambda *_: (200, json.dumps({"data": data})), "ab").tolist() == [[1, 0], [0, 1]]


def test_an_embedders_key_has_its_own_name():
    with pytest.raises(BackendError, match="LINC_EMBEDDING_API_KEY"):
        embed(lambda *_: error(401), ["a"])


@pytest.mark.parametrize(
    ("model", "plain", "expected"),
    [
        ("intfloat/multilingual-e5-large", False, "query: a"),
        ("intfloat/multilingual-e5-large", True, "a"),
        ("nomic-embed-text:latest", False, "classification: a"),
        ("all-minilm", False, "a"),
    ],
)
def test_a_remote_embedder_is_sent_its_prefix(model, plain, expected):
    sent = []
    embed(lambda _, body: sent.extend(body["input"]) or embeddings("a"), ["a"], model, plain)
    assert sent == [expected]


@pytest.mark.parametrize(("tokens", "sent"), [([2], "<bos>a"), ([2, 2], "a"), ([7, 8, 9], "a")])
def test_vllm_is_sent_a_start_token_that_its_tokenizer_leaves_out(tokens, sent):
    prompts = []

    def respond(path, body):
        if path == "/v1/completions":
            prompts[:] = body["prompt"]
            return 200, support_check()
        return (200, json.dumps({"tokens": tokens})) if body else listing("m")

    async def action(backend):
        await backend.describe(None)
        await read(100)(backend)

    use("vllm", respond, action)
    assert prompts == [sent]


def test_a_llamacpp_router_is_told_the_model_and_sent_no_more_than_its_slots():
    completion = json.dumps(recorded("llamacpp", "/completion", "grammar"))
    order, arrived, release = [], threading.Semaphore(0), threading.Event()

    def respond(path, body):
        if path == "/v1/models":
            return listing("other", "m", owned_by="llamacpp", status={"value": "unloaded"})
        if path == "/props?model=m":
            return 200, '{"total_slots": 1, "default_generation_settings": {"n_ctx": 512}}'
        if not body or body.get("model") != "m":
            return error(400, "model name is missing from the request")
        if path == "/tokenize":
            return 200, '{"tokens": [260]}'
        order.append(body["prompt"])
        arrived.release()
        release.wait()
        return 200, completion

    async def ask(backend, texts, bulk):
        is_bulk_work.set(bulk)
        await backend.likely_tokens("m", Prompts("", texts))

    async def action(backend):
        assert (await backend.describe("m")).context_length == 512
        bulk = asyncio.create_task(ask(backend, ["bulk"] * 4, bulk=True))
        await asyncio.to_thread(arrived.acquire)
        prediction = asyncio.create_task(ask(backend, ["prediction"], bulk=False))
        await asyncio.sleep(0.05)
        release.set()
        await asyncio.gather(bulk, prediction)

    use("llamacpp", respond, action)
    assert order == ["bulk", "prediction", "bulk", "bulk", "bulk"]


@pytest.mark.parametrize("models", [["m"], ["m", "other"]])
def test_a_model_that_times_out_is_not_ready_until_it_recovers(sqlite_url, models):
    calls, hangs = [], threading.Event()

    def respond(_, body):
        if body is None:
            return listing(*models)
        calls.append(body)
        if hangs.is_set():
            time.sleep(1.5)
        return chat()

    with answering(respond) as url:
        backend = create_backend(Settings(backend="openai", backend_url=url, backend_timeout=1))
        with serving(backend, sqlite_url) as api, ThreadPoolExecutor(5) as pool:
            for _ in range(5):
                ok(api.get("/ready"))
            assert len(calls) <= 1
            hangs.set()
            body = {"task": "t", "labels": ["yes", "no"], "examples": [], "model": "m"}
            refused(api.post("/calibrate", json=body | {"method": "none"}), 504, "backend_timeout")
            calls.clear()
            for reply in pool.map(api.get, ["/ready"] * 5):
                refused(reply, 503, "backend_timeout")
            assert len(calls) == 1
            hangs.clear()
            wait_until(lambda: api.get("/ready").is_success, 20)


def test_a_model_that_hangs_from_the_start_is_not_ready():
    def respond(_, body):
        return time.sleep(0.5) or chat() if body else listing("m")

    with pytest.raises(BackendError, match="in time"):
        use("openai", respond, lambda backend: backend.check(), backend_timeout=0.3)
