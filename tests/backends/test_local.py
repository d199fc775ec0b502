"""The embedded backend's fast path is right, or is not taken."""

import asyncio
import re
import threading
from functools import cache

import numpy as np
import pytest
import torch
import typer
from peft import LoraConfig, PromptTuningConfig, get_peft_model
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer.modules import StaticEmbedding
from tokenizers.processors import TemplateProcessing
from torch.nn.modules.module import register_module_forward_pre_hook
from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer

from benchmarks import accelerator
from benchmarks.harness import SMALL_MODEL
from service.backends.local import layers, packing
from service.backends.local.backend import LocalBackend
from service.backends.local.embedder import LocalEmbedder
from service.backends.local.trial import Trial
from service.backends.protocol import Prompts, Wanted, is_bulk_work
from tests.support import EMBEDDER, MODEL, TEMPLATE, TICKETS, calibrate, predict, serving

TINY = {
    "hidden_size": 32,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "vocab_size": 1000,
    "initializer_range": 0.2,
    "pad_token_id": 0,
}
GROUPED = {"num_key_value_heads": 2, "intermediate_size": 64, "head_dim": 8}
FAMILIES = {
    "gpt2": {},
    "llama": GROUPED | {"mlp_bias": True},
    "qwen2": GROUPED,
    "qwen3": GROUPED,
    "mistral": GROUPED | {"sliding_window": 28, "hidden_act": "gelu_new"},
    "gemma2": GROUPED | {"sliding_window": 28, "final_logit_softcapping": 2.0},
    "phi3": {"intermediate_size": 64},
    "gpt_neox": {"intermediate_size": 64},
    "gpt_neo": {"attention_types": [[["global", "local"], 1]], "window_size": 28},
    "opt": {"ffn_dim": 64, "word_embed_proj_dim": 32, "init_std": 0.2},
    "bloom": {},
    "mpt": {},
    "falcon": {"alibi": True},
    "mamba": {},
}
PREFIX = "Text: one two three\nLabel: a\n\nText: "
QUERIES = ["short\nLabel:", "", "a much longer text, " * 14 + "\nLabel:", "other words\nLabel:"]
OPENINGS = ["how do I pay", "where is", "how do I pay my", "how"]
WANTED = [Wanted((5, 900, 7)), Wanted((11,), (5,)), Wanted((12, 13), (5, 11))]


def load(folder):
    return LocalBackend(str(folder), device="cpu", dtype="float32", cached_prefixes=1)


@cache
def tiny_tokenizer():
    """GPT-2's, knowing only these tests' words: its whole vocabulary is slow to save and load."""
    numbers = "".join(f" {number}" for number in range(20))
    words = [PREFIX, *(PREFIX + text for text in QUERIES + OPENINGS), f" bill{numbers}"]
    tokenizer = AutoTokenizer.from_pretrained(MODEL).train_new_from_iterator(
        words, TINY["vocab_size"]
    )
    tokenizer.backend_tokenizer.post_processor = TemplateProcessing(
        single="<|endoftext|> $A", special_tokens=[("<|endoftext|>", tokenizer.bos_token_id)]
    )
    tokenizer.pad_token = tokenizer.eos_token
    return tokenizer


def save_tiny(folder, family, **changes):
    torch.manual_seed(0)
    model = AutoModelForCausalLM.from_config(
        AutoConfig.for_model(family, **TINY | FAMILIES[family] | changes)
    )
    for name, weight in model.named_parameters():  # else norms and biases do nothing
        if weight.ndim == 1 and ("norm" in name or "bias" in name):
            weight.data += 0.1 * torch.randn_like(weight)
    model.save_pretrained(folder)
    tiny_tokenizer().save_pretrained(folder)
    return model.eval(), AutoTokenizer.from_pretrained(folder)


@torch.inference_mode()
def plain(model, tokenizer, text):
    ids = tokenizer(text).input_ids
    scores = (model(input_ids=torch.tensor([[*ids, *w.after]])).logits[0, -1] for w in WANTED)
    return torch.cat(
        [s.log_softmax(0)[list(w.tokens)] for s, w in zip(scores, WANTED, strict=True)]
    )


def assert_reads_like(backend, model, tokenizer):
    for queries in (QUERIES, QUERIES[::3]):  # with and without a row past the sliding window
        expected = np.array([plain(model, tokenizer, PREFIX + query) for query in queries])
        prompts = Prompts(PREFIX, queries)
        found = asyncio.run(backend.read("", prompts, WANTED)).log_probabilities
        np.testing.assert_allclose(found, expected, atol=1e-3)
        shifted = asyncio.run(backend.read("", prompts, WANTED[:1], normalised=False))
        assert np.ptp(shifted.log_probabilities - expected[:, :3], axis=1).max() < 1e-3


@pytest.mark.parametrize("family", FAMILIES)
def test_every_family_reads_like_plain_transformers(tmp_path, caplog, family):
    model, tokenizer = save_tiny(tmp_path, family)
    assert_reads_like(load(tmp_path), model, tokenizer)
    assert ("will be slow" in caplog.text) == (family in {"bloom", "mpt", "falcon", "mamba"})
    assert "keeps its own" not in caplog.text


@pytest.mark.parametrize("family", ["gpt2", "llama"])
@pytest.mark.parametrize("instructions", ["AVX2", "AVX512"])
def test_activations_are_right_fused_or_not(tmp_path, monkeypatch, family, instructions):
    monkeypatch.setattr(torch.backends.cpu, "get_cpu_capability", lambda: instructions)
    model, tokenizer = save_tiny(tmp_path, family)
    assert_reads_like(load(tmp_path), model, tokenizer)


def test_models_load_and_run_on_one_thread(tmp_path):
    save_tiny(tmp_path, "llama")
    threads, prompts = set(), Prompts(PREFIX, QUERIES[:1])
    with register_module_forward_pre_hook(lambda *_: threads.add(threading.get_ident())):
        backend = load(tmp_path)
        asyncio.run(backend.read("", prompts, WANTED))
        asyncio.run(backend.generate("", prompts, seed=0))
        asyncio.run(LocalEmbedder(str(tmp_path), "cpu").embed(["a text"]))
    assert len(threads) == 1


@pytest.mark.parametrize("family", ["llama", "phi3"], ids=["split attention", "one mask"])
def test_rows_that_open_alike_share_those_tokens(tmp_path, family):
    model, tokenizer = save_tiny(tmp_path, family)
    backend, passed = load(tmp_path), []
    queries = [f"{opening} bill {number}" for number in range(20) for opening in OPENINGS]
    queries += [*OPENINGS, "how"]  # one row twice, and rows that others continue
    expected = np.array([plain(model, tokenizer, PREFIX + query) for query in queries])
    asyncio.run(backend.read("", Prompts(PREFIX, ["warm up"]), WANTED))
    backend._model._model.get_input_embeddings().register_forward_pre_hook(
        lambda _, inputs: passed.append(inputs[0].numel())
    )
    found = asyncio.run(backend.read("", Prompts(PREFIX, queries), WANTED)).log_probabilities
    np.testing.assert_allclose(found, expected, atol=1e-3)
    # A row's number and two branch tokens are its own; apart, the openings would add four more.
    assert 3 * 80 < sum(passed) < 4 * 80


@pytest.mark.parametrize(
    "adapter",
    [
        LoraConfig(task_type="CAUSAL_LM", r=4),
        PromptTuningConfig(task_type="CAUSAL_LM", num_virtual_tokens=4),
    ],
    ids=["lora", "soft prompt"],
)
def test_a_trained_adapter_is_the_model(tmp_path, sqlite_url, adapter):
    _, tokenizer = save_tiny(tmp_path / "base", "llama")
    model = get_peft_model(AutoModelForCausalLM.from_pretrained(tmp_path / "base"), adapter)
    before = plain(model, tokenizer, PREFIX)
    ids = torch.tensor([tokenizer(PREFIX).input_ids])
    optimiser = torch.optim.Adam([p for p in model.parameters() if p.requires_grad], lr=0.05)
    for _ in range(5):
        optimiser.zero_grad()
        model(input_ids=ids, labels=ids).loss.backward()
        optimiser.step()
    model.eval().save_pretrained(tmp_path / "adapter")
    assert (plain(model, tokenizer, PREFIX) - before).abs().max() > 0.05

    backend = load(tmp_path / "adapter")
    assert_reads_like(backend, model, tokenizer)
    with serving(backend, sqlite_url) as api:
        assert calibrate(api, "t", TICKETS[:8], template=TEMPLATE)["model"].endswith("adapter")
        assert predict(api, "t", ["a"])["predictions"][0]["label"]


def test_a_prediction_waits_for_one_batch_of_bulk_work_and_shares_the_next(backend, monkeypatch):
    batches, scores = [], backend._model.scores

    def counted(prefix, rows, only):
        batches.append(len(rows))
        return scores(prefix, rows, only)

    async def read(texts, bulk=False):
        is_bulk_work.set(bulk)
        await backend.read("", Prompts(PREFIX, texts), WANTED[:1])

    async def both():
        bulk = asyncio.create_task(read(["word " * 150] * 8, bulk=True))
        while not batches:  # noqa: ASYNC110
            await asyncio.sleep(0.001)
        await asyncio.gather(*(read([f"text {number}"]) for number in range(5)))
        await bulk

    monkeypatch.setattr(backend._model, "scores", counted)
    asyncio.run(both())
    assert batches == [2, 5, 2, 2, 2]


def test_bfloat16_does_not_round_large_logits(backend):
    halved = LocalBackend(MODEL, device="cpu", dtype="bfloat16", cached_prefixes=1)
    prompts, wanted = Prompts(PREFIX, QUERIES), [Wanted(tuple(range(3000)))]
    exact, found = (
        asyncio.run(each.read("", prompts, wanted)).log_probabilities for each in (backend, halved)
    )
    assert len(np.unique(found[0])) > 2000
    assert np.abs(found - exact).mean() < 0.1


@pytest.mark.parametrize(
    ("layer", "damage"),
    [
        (layers.LeanRMSNorm, lambda outputs: outputs * 1.1),
        (layers.SelectableHead, lambda outputs: outputs + (outputs.shape[-1] < 100)),
        (layers.LeanRMSNorm, lambda outputs: outputs.no_such_operator()),
    ],
    ids=["wrong layer", "wrong selection", "failing layer"],
)
def test_faster_layers_that_differ_are_dropped(tmp_path, monkeypatch, caplog, layer, damage):
    monkeypatch.setattr(torch.backends.cpu, "get_cpu_capability", lambda: "AVX2")
    forward = layer.forward
    monkeypatch.setattr(layer, "forward", lambda *inputs: damage(forward(*inputs)))
    model, tokenizer = save_tiny(tmp_path, "llama")
    assert_reads_like(load(tmp_path), model, tokenizer)
    assert "keeps its own" in caplog.text


def test_a_card_that_fails_leaves_the_work_to_the_cpu(tmp_path, monkeypatch, caplog):
    model, tokenizer = save_tiny(tmp_path, "llama")
    absent = torch.device("cuda:99")
    monkeypatch.setattr(torch.accelerator, "current_accelerator", lambda **_: absent)
    backend = LocalBackend(str(tmp_path), device="auto", dtype="float32", cached_prefixes=1)
    assert_reads_like(backend, model, tokenizer)
    assert asyncio.run(LocalEmbedder(str(tmp_path), "auto").embed(["a"])).shape == (1, 32)
    assert caplog.text.count("runs on the CPU") == 2


@pytest.mark.parametrize(
    ("family", "adds", "template", "starts"),
    [
        ("llama", True, None, 1),
        ("llama", False, "{{ bos_token }}", 1),
        ("gemma2", False, None, 1),
        ("qwen2", False, "<|im_start|>", 0),
    ],
)
def test_a_model_that_needs_a_start_token_gets_exactly_one(
    tmp_path, family, adds, template, starts
):
    _, tokenizer = save_tiny(tmp_path, family)
    if not adds:
        tokenizer.backend_tokenizer.post_processor = TemplateProcessing(single="$A")
    tokenizer.chat_template = template
    tokenizer.save_pretrained(tmp_path)
    backend = load(tmp_path)
    for prefix, expected in (("", starts + 1), (tokenizer.bos_token, 2)):
        assert (
            asyncio.run(backend.read("", Prompts(prefix, ["a"]), WANTED)).prompt_tokens == expected
        )


def test_automatic_demonstrations_stay_within_a_sliding_window(tmp_path, sqlite_url, monkeypatch):
    def shots_with(window):
        save_tiny(tmp_path / str(window), "mistral", sliding_window=window)
        with serving(load(tmp_path / str(window)), sqlite_url) as api:
            made = calibrate(api, f"t{window}", rows, template=TEMPLATE, method="none")
            read_whole.clear()
            predict(api, f"t{window}", ["where is"])
        return made["config"]["shots"], bool(read_whole)

    def plain_logits(model, rows):
        read_whole.extend(rows)
        return packing.plain_logits(model, rows)

    read_whole = []
    monkeypatch.setattr("service.backends.local.model.plain_logits", plain_logits)
    rows = [{"text": f"bill {a} {b}", "label": "ab"[a % 2]} for a in range(8) for b in range(5)]
    shots, is_slow = shots_with(110)
    assert (0 < shots < 8, is_slow) == (True, False)
    assert shots_with(28) == (8, True)  # where none would fit, none is given up


def test_an_embedder_loads_by_its_short_name():
    short = LocalEmbedder(EMBEDDER.partition("/")[2], "cpu")
    own, plainly = (asyncio.run(short.embed(QUERIES, plain=plain)) for plain in (False, True))
    np.testing.assert_allclose(own, plainly, atol=1e-5)


def test_a_static_embedder_loads(tmp_path):
    table = np.random.default_rng(0).standard_normal((TINY["vocab_size"], 8), dtype=np.float32)
    static = StaticEmbedding(tiny_tokenizer(), table)
    SentenceTransformer(modules=[static]).save(str(tmp_path), create_model_card=False)
    found, empty = asyncio.run(LocalEmbedder(str(tmp_path), "cpu", "auto").embed([PREFIX, ""]))
    mean = table[tiny_tokenizer()(PREFIX, add_special_tokens=False).input_ids].mean(axis=0)
    np.testing.assert_allclose(found, mean / np.linalg.norm(mean), atol=1e-2)
    assert not empty.any()


@pytest.mark.parametrize("hidden", [packing.HIDDEN, 0.0], ids=["sound", "rows see each other"])
def test_the_check_for_a_gpu_tells_right_numbers_from_wrong(monkeypatch, capsys, hidden):
    monkeypatch.setattr(packing, "HIDDEN", hidden)
    monkeypatch.setattr(Trial, "passes", lambda *_, **__: True)
    with pytest.raises(typer.Exit) as ended:
        accelerator.main(device="cpu", rows=8, layers=2, width=192, words=600)
    verdicts = set(re.findall(r"\| (yes|no) \|", capsys.readouterr().out))
    assert (ended.value.exit_code, verdicts) == ((0, {"yes"}) if hidden else (1, {"no"}))


def test_rounding_does_not_cost_a_real_model_its_faster_layers(caplog):
    LocalBackend(SMALL_MODEL, device="cpu", dtype="bfloat16", cached_prefixes=1)
    assert "keeps its own" not in caplog.text
    assert "will be slow" not in caplog.text
