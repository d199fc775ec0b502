"""A task's prompt: an instruction, demonstrations, and room for a query."""

import re
from collections.abc import Mapping, Sequence
from functools import cached_property

from pydantic import BaseModel

from service.backends.protocol import Prompts
from service.prompts.template import Template, parse_template

SEPARATOR = "\n\n"
NO_LABEL = "none"
CHAT_INSTRUCTION = "Answer with the label alone."

# A remote server does not list its control tokens, so these are the forms that model families use.
CONTROL_TOKEN = (
    r"<[|\uff5c][^\s<>]{1,60}>|<[^\s<>]{1,60}\|>"
    r"|</?(?:s|unk|pad|bos|eos|mask|think|filename|reponame|[a-z]+(?:_[a-z0-9]+)+)>"
    r"|\[/?(?:INST|SYSTEM_PROMPT|TOOL_[A-Z]+|AVAILABLE_TOOLS)\]"
)
ZERO_WIDTH_SPACE = "\u200b"


class Prompt(BaseModel, frozen=True):
    instruction: str | None
    template_text: str
    verbalizers: dict[str, str]  # by label, in the order that all arrays follow
    demonstrations: list[dict[str, str]] = []  # fields and `label`
    control_tokens: tuple[str, ...] = ()
    multi_label: bool = False  # a demonstration's `label` is then the words that it shows

    @property
    def template(self) -> Template:
        return parse_template(self.template_text)

    @property
    def labels(self) -> list[str]:
        return list(self.verbalizers)

    def showing(self, demonstrations: Sequence[dict[str, str]]) -> "Prompt":
        """Return a copy with these demonstrations."""
        fields = self.model_dump() | {"demonstrations": list(demonstrations)}
        return Prompt(**fields)

    def instructed(self, text: str) -> "Prompt":
        """Return a copy with a caller's text as its instruction, any control token broken up."""
        fields = self.model_dump() | {"instruction": self._escaped(text)}
        return Prompt(**fields)

    def for_rows(self, rows: Sequence[Mapping[str, str]]) -> Prompts:
        queries = [self._query(row) for row in rows]
        return Prompts(self._prefix, queries, self._messages, self.template.lead)

    def for_generation(self) -> str:
        """Return the prompt without a query, for the model to continue with a row of its own."""
        return self._prefix.rstrip(" ")

    def with_placeholders(self) -> str:
        """Return the prompt for a person to read, with `{field}` where a row's text would go."""
        placeholders = {name: "{" + name + "}" for name in self.template.fields}
        return self._prefix + self.template.fill(placeholders)

    def answer(self, label: str) -> str:
        """What the model should write after a query."""
        return self.template.gap + self._escaped(self.verbalizers[label])

    def demonstration(self, fields: Mapping[str, str], labels: Sequence[str]) -> dict[str, str]:
        """Turn an example into an entry for `demonstrations`."""
        words = ", ".join(self.verbalizers[label] for label in labels) or NO_LABEL
        return {**fields, "label": words if self.multi_label else labels[0]}

    def _shown_answer(self, label: str) -> str:
        return self.template.gap + self._escaped(label) if self.multi_label else self.answer(label)

    def _query(self, row: Mapping[str, str]) -> str:
        return self.template.fill({name: self._escaped(row[name]) for name in self.template.fields})

    def _escaped(self, text: str) -> str:
        """Break up anything that a tokenizer would read as a control token."""
        return self._control_token.sub(
            lambda match: match[0][0] + ZERO_WIDTH_SPACE + match[0][1:], text
        )

    @cached_property
    def _control_token(self) -> re.Pattern[str]:
        return re.compile("|".join([CONTROL_TOKEN, *map(re.escape, self.control_tokens)]))

    @cached_property
    def _prefix(self) -> str:
        """The text before every query: the instruction, the demonstrations, the template's lead."""
        lead, tail = self.template.lead, self.template.tail
        blocks = [self.instruction] if self.instruction else []
        blocks += [
            lead + self._query(row) + self._shown_answer(row["label"]) + tail
            for row in self.demonstrations
        ]
        return SEPARATOR.join([*blocks, lead])

    @cached_property
    def _messages(self) -> list[dict[str, str]]:
        """The instruction and the demonstrations as chat messages."""
        system = f"{self.instruction or ''} {CHAT_INSTRUCTION}".strip()
        messages = [{"role": "system", "content": system}]
        for row in self.demonstrations:
            messages.append({"role": "user", "content": self.template.lead + self._query(row)})
            messages.append(
                {"role": "assistant", "content": self._shown_answer(row["label"]).strip()}
            )
        return messages
