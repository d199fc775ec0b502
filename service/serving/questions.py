"""Typed questions about a text, whichever format they came in."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from pydantic_core import to_json

# The probability of each of a question's options. None if the model server declined to answer.
Chances = list[float] | None


@dataclass(frozen=True)
class Option:
    name: str
    description: str = ""


@dataclass(frozen=True)
class Question:
    """A multiple-choice question. It has no id, so that an id cannot affect its answer."""

    instructions: str
    options: Sequence[Option]
    is_yes_or_no: bool = False


def yes_or_no(instructions: str, if_yes: str = "", if_no: str = "") -> Question:
    return Question(instructions, [Option("yes", if_yes), Option("no", if_no)], is_yes_or_no=True)


def as_text(content: Any) -> str:
    """Return text as it is, None as the empty text, and anything else as JSON."""
    if content is None:
        return ""
    return content if isinstance(content, str) else to_json(content).decode()


def likeliest(chances: Sequence[float]) -> int:
    return chances.index(max(chances))


def expected_level(chances: Sequence[float]) -> float:
    return sum(level * chance for level, chance in enumerate(chances))
