"""The embedded embedder follows the model's own files, and still gives the plain vectors."""

import asyncio
import json
import shutil

import numpy as np
import pytest
import torch
from sentence_transformers import SentenceTransformer
from transformers import AutoModel, AutoTokenizer

from benchmarks.harness import EMBEDDER
from service.backends.local.embedder import LocalEmbedder

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
TEXTS = ["a long text " * 120, "Where is my parcel?", "", "I was billed twice, again."]
POOLINGS = {
    "mean": lambda hidden: hidden.mean(0),
    "cls": lambda hidden: hidden[0],
    "lasttoken": lambda hidden: hidden[-1],
}


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("embedder")
    SentenceTransformer(MODEL, device="cpu").save(str(folder), create_model_card=False)
    return folder


@torch.inference_mode()
def by_hand(pooling, prefix):
    model, tokenizer = AutoModel.from_pretrained(MODEL), AutoTokenizer.from_pretrained(MODEL)
    options = {"truncation": True, "max_length": 256, "return_tensors": "pt"}
    hidden = (model(**tokenizer(prefix + text, **options)).last_hidden_state[0] for text in TEXTS)
    return torch.nn.functional.normalize(torch.stack([POOLINGS[pooling](h) for h in hidden]))


def update(file, **changes):
    file.write_text(json.dumps(json.loads(file.read_text()) | changes))


@pytest.mark.parametrize(
    ("name", "pooling", "prompts", "prefix"),
    [
        ("bge", "cls", {}, ""),
        ("qwen", "lasttoken", {"query": "Find: "}, "Find: "),
        ("own", "mean", {"query": "Find: ", "Classification": "Sort: "}, "Sort: "),
        ("e5-small-v2", "mean", {}, "query: "),
    ],
)
def test_pooling_and_prefix_are_the_models_own(saved, tmp_path, name, pooling, prompts, prefix):
    folder = shutil.copytree(saved, tmp_path / name)
    update(folder / "1_Pooling" / "config.json", pooling_mode=pooling)
    update(folder / "config_sentence_transformers.json", prompts=prompts)
    embedder = LocalEmbedder(str(folder), "cpu")
    found, plain = (asyncio.run(embedder.embed(TEXTS, plain=plain)) for plain in (False, True))
    np.testing.assert_allclose(found, by_hand(pooling, prefix), atol=1e-5)
    np.testing.assert_allclose(plain, by_hand("mean", ""), atol=1e-5)
    assert asyncio.run(embedder.embed([])).shape == (0, 384)


def test_a_rounded_embedder_agrees_and_leaves_the_first_release_s_readings_alone():
    texts = ["Where is my parcel?", "I was billed twice for one order, and would like it back."]
    exact, rounded = (LocalEmbedder(EMBEDDER, "cpu", dtype) for dtype in ("float32", "auto"))
    first, second = (asyncio.run(each.embed(texts)) for each in (exact, rounded))
    assert (first * second).sum(axis=1) == pytest.approx(1, abs=3e-4)
    first, second = (asyncio.run(each.embed(texts, plain=True)) for each in (exact, rounded))
    assert second == pytest.approx(first, abs=1e-6)
