"""The embedder of an exported student that reads more than n-grams."""

from collections.abc import Callable
from typing import Any

import numpy as np

from linc.errors import LincError
from linc.inference.arrays import Floats
from linc.inference.student_file import Embedder

Embed = Callable[[list[str]], Any]  # from texts to (texts, dimensions)

MAX_TOKENS = 512  # as in the service
# Rounding to bfloat16 stays above this. A missing prefix, such as "query: ", does not.
LEAST_SIMILARITY = 0.995


def checked_embedder(wanted: Embedder, embed: Embed | None) -> Callable[[list[str]], Floats]:
    """Return a function that gives unit vectors, once it has answered as the service's did."""
    given = embed or _from_sentence_transformers(wanted.name)

    def unit_vectors(texts: list[str]) -> Floats:
        vectors = np.asarray(given(texts), dtype=np.float32)
        lengths = np.linalg.norm(vectors, axis=-1, keepdims=True)
        return np.asarray(vectors / np.maximum(lengths, 1e-12))

    then, now = np.array(wanted.vectors), unit_vectors(wanted.sentences)
    if now.shape != then.shape or not (now * then).sum(axis=1).min() >= LEAST_SIMILARITY:
        raise LincError(
            f"This student learned from the embeddings of {wanted.name}, and these are others. "
            "Pass `embed=`, a function that gives that model's embeddings of a list of texts, "
            "with any prefix that the model asks for.",
            "model_changed",
        )
    return unit_vectors


def _from_sentence_transformers(name: str) -> Embed:
    try:
        from sentence_transformers import SentenceTransformer

        model = SentenceTransformer(name)
    except (ImportError, OSError) as error:
        raise LincError(
            f"This student reads the embeddings of {name}, which could not be loaded ({error}). "
            "Install sentence-transformers, or pass `embed=`, a function from texts to vectors. "
            "For a student that needs only NumPy, run `linc distill --ngrams-only`.",
            "embedder_needed",
        ) from error
    model.max_seq_length = min(model.max_seq_length or MAX_TOKENS, MAX_TOKENS)
    return lambda texts: model.encode(texts, show_progress_bar=False)
