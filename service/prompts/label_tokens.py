"""Labels of several tokens: which log-probabilities add up to each whole label."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from service.backends.protocol import Backend, Token, Tokens, Wanted
from service.prompts.prompt import SEPARATOR, Prompt


async def tokenize_labels(backend: Backend, model: str, prompt: Prompt) -> list[Tokens]:
    """Tokenize each label as it would follow a query.

    A label that is a prefix of another also gets the token that ends it, or it could never be the
    less likely of the two.
    """
    template = prompt.template
    context = template.lead + template.fill(dict.fromkeys(template.fields, "x"))
    answers = [prompt.answer(label) for label in prompt.labels]
    tokens = await backend.tokenize(model, context, answers)
    prefixes = {path[:length] for path in tokens for length in range(1, len(path))}
    open_ended = [index for index, path in enumerate(tokens) if path in prefixes]
    if open_ended:
        ending = template.tail + SEPARATOR + "x"
        ended = await backend.tokenize(model, context, [answers[i] + ending for i in open_ended])
        for index, path in zip(open_ended, ended, strict=True):
            tokens[index] = path[: len(tokens[index]) + 1]
    return tokens


class LabelTrie:
    """A trie of the labels' tokens. Each inner node costs one prompt, which its labels share."""

    def __init__(self, label_tokens: Sequence[Tokens], probes: Sequence[Token] = ()) -> None:
        """Build the trie. `probes` are read straight after the prompt, in the first columns."""
        following: dict[Tokens, dict[Token, None]] = {(): dict.fromkeys(probes)}
        for path in label_tokens:
            for depth, token in enumerate(path):
                following.setdefault(path[:depth], {})[token] = None
        self.wanted = [Wanted(tuple(tokens), after) for after, tokens in following.items()]
        steps = [(*part.after, token) for part in self.wanted for token in part.tokens]
        column_of = {step: column for column, step in enumerate(steps)}
        # (columns, labels): 1 where a column is one of the label's tokens.
        self.paths = np.zeros((len(steps), len(label_tokens)))
        for label, path in enumerate(label_tokens):
            for depth in range(len(path)):
                self.paths[column_of[path[: depth + 1]], label] = 1

    @property
    def continuations(self) -> int:
        """How many prompts a row costs beyond the first."""
        return len(self.wanted) - 1

    def label_scores(self, log_probabilities: NDArray[np.float64]) -> NDArray[np.float64]:
        """Add up each label's tokens' log-probabilities: (rows, columns) -> (rows, labels)."""
        return log_probabilities @ self.paths
