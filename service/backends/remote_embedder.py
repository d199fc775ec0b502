"""Sentence embeddings from an OpenAI-style `/v1/embeddings` server."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from service.backends.http import ModelServer, expecting, gather
from service.backends.prefixes import family_prefix
from service.backends.rejections import PromptTooLong
from service.backends.replies import ask_once

TEXTS_PER_REQUEST = 32  # the most that Text Embeddings Inference takes by default
VLLM_ERROR_TYPE = "badrequesterror"


class RemoteEmbedder:
    def __init__(self, server: ModelServer, name: str) -> None:
        self._server = server
        self.name = name
        self._can_truncate = False  # only vLLM is asked to, since others refuse unknown fields

    async def embed(self, texts: Sequence[str], *, plain: bool = False) -> NDArray[np.float64]:
        prefix = "" if plain else family_prefix(self.name)
        texts = [prefix + text for text in texts]
        parts = await gather(
            self._embed(texts[start : start + TEXTS_PER_REQUEST])
            for start in range(0, len(texts), TEXTS_PER_REQUEST)
        )
        with expecting("embeddings of one size"):
            return np.concatenate(parts)

    async def _embed(self, texts: Sequence[str]) -> NDArray[np.float64]:
        """As with a local embedder, a long text is embedded by its beginning."""
        body: dict[str, Any] = {"model": self.name, "input": [text or " " for text in texts]}
        options = {"truncate_prompt_tokens": -1} if self._can_truncate else {}
        try:
            call = partial(self._server.call, "/v1/embeddings", body | options)
            reply = await ask_once(body, call)
        except PromptTooLong as error:
            if not options and VLLM_ERROR_TYPE in error.server_words:
                self._can_truncate = True
                return await self._embed(texts)
            if len(texts) > 1:  # one long text fails them all: find it
                halves = texts[: len(texts) // 2], texts[len(texts) // 2 :]
                return np.concatenate(await gather(map(self._embed, halves)))
            if len(texts[0]) < 2:
                raise
            return await self._embed([texts[0][: len(texts[0]) // 2]])
        with expecting("an embedding for each text"):
            by_index = {  # Gemini leaves out an index of 0
                entry.get("index", position): entry["embedding"]
                for position, entry in enumerate(reply["data"])
            }
            vectors = np.array([by_index[index] for index in range(len(texts))], dtype=np.float64)
            lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
            if not np.all(np.isfinite(lengths) & (lengths > 0)):
                raise ValueError("not embeddings")
        return np.asarray(vectors / lengths)

    async def aclose(self) -> None:
        await self._server.aclose()
