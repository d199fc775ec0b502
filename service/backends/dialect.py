"""How a chat model wants to be asked, learnt from its rejections."""

import re
from dataclasses import dataclass, replace
from typing import Any

# OpenAI's reasoning models spend a few tokens before the first that they show.
ROOM_FOR_HIDDEN_TOKENS = 16
SHOWN_LIMIT = re.compile(
    r"logprobs.{0,80}?(?:or equal to|at most|max allowed:|between 0 and|\[0,) ?(\d+)"
)


@dataclass(frozen=True)
class Dialect:
    limit_name: str = "max_tokens"  # the only one that Ollama knows
    least_tokens: int = 1
    shown_tokens: int = 20
    reasons_unless_told: bool = False

    def options(self, tokens: int, *, scored: bool) -> dict[str, Any]:
        """Return the request fields that ask for `tokens` tokens, scored or not."""
        options: dict[str, Any] = {self.limit_name: max(tokens, self.least_tokens)}
        if scored:
            options |= {"logprobs": True, "top_logprobs": self.shown_tokens}
        if self.reasons_unless_told:
            options["reasoning_effort"] = "none"
        return options

    def mended(self, rejection: str) -> "Dialect":
        """Return the dialect to try after this rejection, or the same one if nothing would help."""
        if self.limit_name == "max_tokens" and "max_completion_tokens" in rejection:
            return replace(self, limit_name="max_completion_tokens")
        if "output limit was reached" in rejection:
            return replace(self, least_tokens=ROOM_FOR_HIDDEN_TOKENS)
        limit = SHOWN_LIMIT.search(rejection)
        if limit and 2 <= int(limit[1]) < self.shown_tokens:
            return replace(self, shown_tokens=int(limit[1]))
        if self.limit_name != "max_tokens" and re.search("logprobs|temperature", rejection):
            return replace(self, reasons_unless_told=True)
        return self
