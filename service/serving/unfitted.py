"""Puts a question to the model with no examples. Nothing is fitted, and nothing is stored."""

import asyncio
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from linc.schemas.common import MAX_WORDING_CHARACTERS, Notice
from service.backends.protocol import ModelInfo, Tokens
from service.errors import InvalidInput
from service.prompts.label_tokens import tokenize_labels
from service.prompts.prompt import Prompt
from service.reading.plan import ReadingPlan
from service.reading.reader import Reader
from service.serving.questions import Chances, Question

TEMPLATE = "Text: {text}\nQuestion: {question}\nAnswer: {label}"
NO_INSTRUCTIONS = "Which answer fits the text?"
OPENING = "Answer the question about the text"
CHARACTERS_SCORED = 60  # options that begin alike for longer are numbered
OPTIONS_SHORTENED = Notice(
    code="options_shortened",
    detail="A question's options did not fit the model's context with the text, so the model "
    "was not shown their descriptions, or their list. Each option was still scored.",
)


class ZeroShotAnswer(NamedTuple):
    chances: Chances
    options_shortened: bool


def check_length(question: Question) -> None:
    wording = sum(len(option.name) + len(option.description) for option in question.options)
    if wording + len(question.instructions) > MAX_WORDING_CHARACTERS:
        raise InvalidInput(
            "question_too_long",
            f"A question and its options pass {MAX_WORDING_CHARACTERS} characters. Shorten them.",
        )


async def ask(reader: Reader, model: ModelInfo, text: str, question: Question) -> ZeroShotAnswer:
    """Read the model's probability of each option of a question about `text`.

    If the prompt is too long, shorter lists of the options are tried. The text is never cut.
    """
    words, listings = _wordings(question, model)
    bare = Prompt(
        instruction=None,
        template_text=TEMPLATE,
        verbalizers={word: word for word in words},
        control_tokens=model.control_tokens,
    )
    tokens = await tokenize_labels(reader.backend, model.name, bare)
    paths = await asyncio.to_thread(_shortest_unique_prefixes, tokens)
    row = {"text": text, "question": question.instructions or NO_INSTRUCTIONS}
    for listing in listings:
        plan = ReadingPlan(
            model=model.name,
            exact=model.exact,
            embedder=None,
            prompt=bare.instructed(listing),
            label_tokens=paths,
            probes=[],
            reads_whole_labels=True,
        )
        read = await reader.read(plan, [row])
        if read.too_long[0]:
            continue
        if read.refused[0]:
            return ZeroShotAnswer(None, options_shortened=False)
        if read.label_not_shown.all():
            raise InvalidInput(
                "no_label_shown",
                "No option is among the tokens that the model server shows. Reword the question, "
                "or calibrate a task and name it as `model`.",
            )
        chances = read.rows.features("label_probability")[0].tolist()
        return ZeroShotAnswer(chances, options_shortened=listing != listings[0])
    raise InvalidInput(
        "prompt_too_long",
        "The text and a question are longer than the model's context. Shorten them, or name a "
        "task as `model`: a task reads a long text in part.",
    )


def _wordings(question: Question, model: ModelInfo) -> tuple[list[str], list[str]]:
    """Return each option's verbalizer, and instructions that list the options, the fullest first.

    Options that the model's answer could not tell apart are numbered.
    """
    names = [" ".join(option.name.split()) for option in question.options]
    words = [name[:CHARACTERS_SCORED].rstrip() for name in names]
    # Some servers show only an answer's first token.
    visible = words if model.exact else [word.casefold().partition(" ")[0] for word in words]
    numbered = "" in visible or len(set(visible)) < len(visible)
    opening = f"{OPENING} with one of these:"
    if numbered:
        opening = f"{OPENING} with the number of one of these:"
        words = [str(number) for number in range(1, len(names) + 1)]
        names = [f"{number}. {name}" for number, name in zip(words, names, strict=True)]

    listings = []
    if any(option.description for option in question.options):
        described = [
            f"{name}: {option.description}" if option.description else name
            for name, option in zip(names, question.options, strict=True)
        ]
        listings.append("\n".join([opening, *described]))
    listings.append("\n".join([opening, *names]))
    if not numbered:  # a number says nothing without its list
        listings.append(f"{OPENING}.")
    return words, listings


def _shortest_unique_prefixes(paths: Sequence[Tokens]) -> list[Tokens]:
    """Cut each option's tokens to the shortest prefix that no other option has.

    A long name then costs no more than a short one, and is no less likely.
    """
    counts = Counter(path[:length] for path in paths for length in range(1, len(path) + 1))
    prefixes = []
    for path in paths:
        length = 1
        while length < len(path) and counts[path[:length]] > 1:
            length += 1
        prefixes.append(path[:length])
    return prefixes
