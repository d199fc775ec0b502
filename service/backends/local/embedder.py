"""Sentence embeddings in the service, by the model's own pooling and prefix."""

import asyncio
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from sentence_transformers import SentenceTransformer
from transformers import AutoTokenizer

from service.backends.local.device import load_on
from service.backends.local.layers import has_fast_bfloat16
from service.backends.local.thread import TORCH_THREAD
from service.backends.prefixes import family_prefix

TEXTS_PER_BATCH = 32
# Some models take 32,000, and a batch of those would not fit in memory.
MAX_TOKENS = 512
PLAIN_TOKENS = 256


def _load(name: str, device: torch.device, may_round: bool = False) -> Any:
    """Load an embedder and run it once, in bfloat16 if `may_round` and the CPU is fast at it.

    bfloat16 is about three times as fast, and moves a vector's cosine by a ten-thousandth.
    """
    rounds = may_round and device.type == "cpu" and has_fast_bfloat16(device)
    options = {"dtype": torch.bfloat16 if rounds else torch.float32}
    model: Any = SentenceTransformer(name, device=str(device), model_kwargs=options).eval()
    if model.transformers_model is not None:  # a static embedder neither cuts nor pads
        model.max_seq_length = min(model.max_seq_length or MAX_TOKENS, MAX_TOKENS)
        if model.tokenizer.pad_token is None:
            model.tokenizer.pad_token = model.tokenizer.eos_token
    model.encode(["a trial"], show_progress_bar=False)
    return model


def _prefix(model: Any, name: str) -> str:
    """Choose the words to put before each text: the model's own, or else its family's."""
    prompts = {purpose.lower(): words for purpose, words in model.prompts.items()}
    own = prompts.get("classification") or model.prompts.get(model.default_prompt_name)
    return str(own or family_prefix(name) or prompts.get("query") or "")


class LocalEmbedder:
    def __init__(self, name: str, device: str, dtype: str = "float32") -> None:
        self.name = name
        self._model = load_on(
            device, lambda chosen: _load(name, chosen, dtype in {"auto", "bfloat16"})
        )
        self._prefix = _prefix(self._model, name)

    async def embed(self, texts: Sequence[str], *, plain: bool = False) -> NDArray[np.float64]:
        embed = self._embed_plainly if plain else self._embed
        by_length = np.argsort([len(text) for text in texts], kind="stable")
        parts = []
        for start in range(0, len(texts), TEXTS_PER_BATCH):
            batch = [texts[index] for index in by_length[start : start + TEXTS_PER_BATCH]]
            parts.append(
                await asyncio.get_running_loop().run_in_executor(TORCH_THREAD, embed, batch)
            )
        if not parts:
            return np.empty((0, self._model.get_embedding_dimension()))
        return np.concatenate(parts, dtype=np.float64)[np.argsort(by_length)]

    def _embed(self, texts: list[str]) -> NDArray[np.float32]:
        vectors: NDArray[np.float32] = self._model.encode(
            texts,
            prompt=self._prefix,
            batch_size=TEXTS_PER_BATCH,
            show_progress_bar=False,
        )
        vectors /= np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)
        return vectors

    @cached_property
    def _plain_tokenizer(self) -> Any:
        """The library may change its own tokenizer's case and padding. It knows the full name."""
        return AutoTokenizer.from_pretrained(self._model.transformers_model.name_or_path)

    @cached_property
    def _unrounded(self) -> Any:
        """The encoder in float32, so that the first release's versions read as they were fitted."""
        encoder = self._model.transformers_model
        if encoder.dtype == torch.float32:
            return encoder
        return _load(self.name, self._model.device).transformers_model

    @torch.inference_mode()
    def _embed_plainly(self, texts: list[str]) -> NDArray[np.float32]:
        inputs = self._plain_tokenizer(
            texts, padding=True, truncation=True, max_length=PLAIN_TOKENS, return_tensors="pt"
        ).to(self._model.device)
        hidden = self._unrounded(**inputs).last_hidden_state
        pooled = (hidden * inputs["attention_mask"][..., None]).sum(dim=1)
        return torch.nn.functional.normalize(pooled, dim=1).cpu().numpy()

    async def aclose(self) -> None:
        """Nothing is held open."""
