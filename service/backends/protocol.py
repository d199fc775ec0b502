"""What the service asks of a language model and of an embedder."""

from collections.abc import Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

Token = int | str
Tokens = tuple[Token, ...]

# Set around long work, so that a backend can let a waiting /predict go first.
is_bulk_work: ContextVar[bool] = ContextVar("is_bulk_work", default=False)


@dataclass(frozen=True)
class ModelInfo:
    name: str
    context_length: int | None  # None where the server does not say
    max_tokens_per_pass: int  # how many log-probabilities one forward pass can report
    exact: bool = True  # False where only the most likely tokens are shown
    control_tokens: tuple[str, ...] = ()
    # A longer prompt is read whole, its prefix included. None where length makes no difference.
    prefix_sharing_limit: int | None = None


@dataclass(frozen=True)
class Prompts:
    """Prompts that differ only in their ending: each is `prefix + query`."""

    prefix: str
    queries: Sequence[str]
    # For servers that take only chat: the prefix as messages, and the part that opens each query.
    messages: Sequence[dict[str, str]] = ()
    query_lead: str = ""


@dataclass(frozen=True)
class Wanted:
    """The tokens to read after each prompt has been continued with `after`."""

    tokens: Tokens
    after: Tokens = ()


@dataclass
class TokenScores:
    """A row for each prompt; columns follow the wanted tokens in order."""

    log_probabilities: NDArray[np.float64]
    too_long: NDArray[np.bool_]  # these rows hold no values
    not_shown: NDArray[np.bool_]  # values that a top-k server left out, and that were filled in
    prompt_tokens: int = 0
    # Rows that the server declined singly, as a content filter does. They hold no values either.
    refused: NDArray[np.bool_] = field(init=False)

    def __post_init__(self) -> None:
        self.refused = np.zeros_like(self.too_long)

    @classmethod
    def blank(cls, prompts: Prompts, wanted: Sequence[Wanted]) -> "TokenScores":
        shape = (len(prompts.queries), sum(len(part.tokens) for part in wanted))
        return cls(np.zeros(shape), np.zeros(shape[0], dtype=bool), np.zeros(shape, dtype=bool))


@dataclass
class LikelyTokens:
    """For each prompt that fits the context, the likeliest tokens and their log-probability."""

    rows: list[dict[Token, float]] = field(default_factory=list)
    prompt_tokens: int = 0


@dataclass
class Generated:
    texts: list[str]  # empty where the prompt is too long, or refused
    prompt_tokens: int


class Backend(Protocol):
    async def describe(self, model: str | None) -> ModelInfo:
        """Check that `model`, or the default one, is served right now."""

    async def check(self) -> None:
        """Raise unless the model answers. Cheap enough to call every few seconds."""

    async def tokenize(self, model: str, context: str, endings: Sequence[str]) -> list[Tokens]:
        """The tokens that each ending adds to `context`."""

    async def read(
        self, model: str, prompts: Prompts, wanted: Sequence[Wanted], *, normalised: bool = True
    ) -> TokenScores:
        """Log-probabilities of given tokens.

        Unless `normalised`, each row may be off by a constant, which can be cheaper.
        """

    async def likely_tokens(self, model: str, prompts: Prompts) -> LikelyTokens: ...

    async def generate(self, model: str, prompts: Prompts, seed: int) -> Generated:
        """Continue each prompt with varied text, for a probing set."""

    async def aclose(self) -> None: ...


class Embedder(Protocol):
    name: str

    async def embed(self, texts: Sequence[str], *, plain: bool = False) -> NDArray[np.float64]:
        """A vector of length one for each text, by the model's own pooling and prefix.

        `plain` gives what the first release stored: no prefix, and in the service a mean over
        the first 256 tokens.
        """

    async def aclose(self) -> None: ...


# Sampling for probing sets, after Lu et al.
GENERATION_TEMPERATURE = 2.0
GENERATION_TOKENS = 128
GENERATION_TOP_K = 50


def added_tokens(context: Sequence[Token], whole: Sequence[Token]) -> Tokens | None:
    """The tokens of `whole` past `context`; None if the tokenizer merged across the boundary."""
    if list(whole[: len(context)]) != list(context):
        return None
    return tuple(whole[len(context) :])
