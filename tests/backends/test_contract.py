"""One contract over every backend, all serving SmolLM2-135M-Instruct with a context of 1,024.

The remote ones replay recordings, unless pytest is given --vllm-url or --llamacpp-url.
"""

import numpy as np
import pytest
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from benchmarks.harness import SMALL_MODEL
from service.backends.factory import create_backend
from service.settings import Settings
from tests.backends.replay import replaying
from tests.support import TEMPLATE, TICKETS, calibrate, ok, predict, refused, serving, warning_codes

TOLERANCE = {"local": 1e-3, "vllm": 1e-3, "llamacpp": 0.06}


@pytest.fixture(
    scope="module", params=["local", "vllm", "llamacpp", "openai@vllm", "openai@llamacpp"]
)
def api(request, tmp_path_factory):
    kind, _, server = request.param.partition("@")
    database = f"sqlite:///{tmp_path_factory.mktemp('contract')}/linc.db"
    if kind == "local":
        backend = create_backend(Settings(model=SMALL_MODEL, device="cpu", dtype="float32"))
        with serving(backend, database) as client:
            client.kind = kind
            yield client
        return
    live_url = request.config.getoption(f"{server or kind}_url")
    name = request.param.replace("@", "-on-")
    with replaying(name, live_url, request.config.getoption("record")) as url:
        settings = Settings(backend=kind, backend_url=url, backend_timeout=600)
        with serving(create_backend(settings), database) as client:
            client.kind = kind
            yield client


@pytest.fixture(scope="module")
def log_probability():
    model = AutoModelForCausalLM.from_pretrained(SMALL_MODEL, dtype=torch.float32)
    tokenizer = AutoTokenizer.from_pretrained(SMALL_MODEL)

    @torch.inference_mode()
    def of(prompt, answer):
        ids, start = tokenizer(prompt + answer).input_ids, len(tokenizer(prompt).input_ids)
        scores = model(torch.tensor([ids])).logits[0].log_softmax(-1)
        return sum(scores[place - 1, ids[place]].item() for place in range(start, len(ids)))

    return of


@pytest.mark.parametrize(
    "answers",
    [
        {"billing": " billing", "delivery": " delivery"},
        {"order": " order\n", "order_status": " order status", "退款": " 退款"},
    ],
    ids=["one token", "several tokens"],
)
def test_label_probabilities_agree_with_plain_transformers(api, log_probability, answers):
    made = calibrate(api, "exact", [], labels=list(answers), method="none", template=TEMPLATE)
    if api.kind == "openai":
        (row,) = predict(api, "exact", ["Where is it?"])["predictions"]
        assert row["error"] is None or row["error"]["code"] == "no_label_shown"
        return
    texts = ["Where is it?", "I was charged twice, {label}."]
    for text, row in zip(texts, predict(api, "exact", texts)["predictions"], strict=True):
        prompt = made["prompt"].replace("{text}", text)
        expected = torch.tensor([log_probability(prompt, each) for each in answers.values()])
        found = np.log([row["probabilities"][label] for label in answers])
        np.testing.assert_allclose(found, expected.log_softmax(0), atol=TOLERANCE[api.kind])


def test_the_main_job(api):
    assert ok(api.get("/ready")) == {"status": "ready"}
    made = calibrate(api, "main", TICKETS[:32], shots=4, max_text_tokens=None)
    assert ("labels_outside_top_k" in warning_codes(made)) == (api.kind == "openai")
    rows = predict(api, "main", [*TICKETS[32:40], "word " * 9000, *TICKETS[40:48]])["predictions"]
    assert rows.pop(8)["error"]["code"] == "prompt_too_long"
    right = [
        row["label"] == truth["label"] for row, truth in zip(rows, TICKETS[32:48], strict=True)
    ]
    assert np.mean(right) >= 0.5


def test_ordering_on_a_generated_probing_set(api, monkeypatch):
    monkeypatch.setattr("service.backends.local.model.GENERATION_TOKENS", 24)
    options = {"ordering": "local_entropy", "probing_set": "generate", "method": "none"}
    shown = [TICKETS[0], next(row for row in TICKETS if row["label"] != TICKETS[0]["label"])]
    made = calibrate(api, "probed", [], demonstrations=shown, template=TEMPLATE, **options)
    assert len(made["orderings"]) == 2
    assert made["usage"]["prompts"] >= 2 + 3


def test_an_unknown_model_is_refused(api):
    body = {"task": "x", "examples": TICKETS[:4], "model": "nope"}
    refused(api.post("/calibrate", json=body), 422, "unknown_model")
