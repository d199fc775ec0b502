"""Settles a draft's prompt: its wording, which rows it shows, and how much of a row is read."""

import asyncio
import random
from collections.abc import Sequence
from dataclasses import dataclass

from calibrators.methods import METHODS
from linc.inference.excerpt import Excerpts, count_pieces
from service.backends.protocol import Backend, ModelInfo
from service.data.record import Row
from service.data.texts import Fields
from service.errors import InvalidInput
from service.fitting.draft import Draft
from service.prompts.defaults import (
    AUTO_TEXT_TOKENS,
    DEFAULT_TEMPLATE,
    TAIL_SHARE,
    auto_shots,
    draw_demonstrations,
    instruction_with_labels,
)
from service.prompts.prompt import Prompt

MOST_AUTO_PREFIX_TOKENS = 2000
LABEL_TOKENS_ALLOWED_FOR = 16
BYTES_PER_TOKEN = 3  # a cautious guess, for servers with no tokenizer to ask
FEWEST_SHOTS_WITHOUT_LABEL_LIST = 4
ROWS_TO_SCALE_PIECES = 8
MOST_PIECES_TO_SCALE = 500


def text_tokens(draft: Draft) -> int | None:
    asked = draft.settings.max_text_tokens
    return AUTO_TEXT_TOKENS if asked == "auto" else asked


async def settle_excerpts(backend: Backend, model: ModelInfo, draft: Draft) -> Excerpts | None:
    """How many pieces of a row fit the token budget, going by the longest examples."""
    tokens = text_tokens(draft)
    if tokens is None:
        return None
    tokens = min(tokens, model.context_length or tokens)
    sample = Excerpts(pieces=min(tokens, MOST_PIECES_TO_SCALE), tail_share=TAIL_SHARE)
    longest = sorted(draft.examples, key=lambda row: -row.length)[:ROWS_TO_SCALE_PIECES]
    texts = [" ".join(sample.of(row.fields).values()) for row in longest]
    texts = [text for text in texts if 2 * count_pieces(text) > sample.pieces]
    if texts and model.exact:
        measured = sum(map(len, await backend.tokenize(model.name, "", texts)))
        tokens = round(tokens * sum(map(count_pieces, texts)) / max(measured, 1))
    return Excerpts(pieces=max(tokens, 1), tail_share=TAIL_SHARE)


@dataclass(frozen=True)
class Prompter:
    backend: Backend
    model: ModelInfo
    draft: Draft
    excerpts: Excerpts | None

    async def demonstrations(self) -> list[Row]:
        """The rows to show. The draft's are kept, unless `shots` is auto and twice as many fit."""
        kept, settings = self.draft.demonstrations, self.draft.settings
        distinct = list({row.fingerprint: row for row in self.draft.examples}.values())
        shots = auto_shots(len(distinct)) if settings.shots == "auto" else settings.shots
        if kept is not None and not (settings.shots == "auto" and shots > 2 * len(kept)):
            return kept
        strata = ["" if self.draft.multi_label else row.labels[0] for row in distinct]
        lengths = [row.length for row in distinct]
        drawn = [distinct[i] for i in draw_demonstrations(strata, lengths, shots, settings.seed)]
        if settings.shots == "auto":
            longest = await asyncio.to_thread(self._longest, distinct)
            drawn = await self._as_many_as_fit(drawn, longest, self.model.context_length)
            if limit := self.model.prefix_sharing_limit:
                # Past it every row is slow. But a prompt that shows no row is far less accurate.
                drawn = await self._as_many_as_fit(drawn, longest, limit) or drawn
        elif len(drawn) < shots:
            raise InvalidInput(
                "too_many_shots",
                f"`shots` is {shots}, but only {len(drawn)} examples can be spared, because each "
                "label keeps one to fit on. Lower it, or add examples.",
            )
        if kept is not None and len(drawn) <= 2 * len(kept):
            return kept
        random.Random(settings.seed).shuffle(drawn)
        return drawn

    def prompt(self, shown: Sequence[Row]) -> Prompt:
        draft, model = self.draft, self.model
        verbalizers = dict(sorted(draft.verbalizers.items()))
        instruction = draft.settings.instruction
        # Left to choose its own words, the model tells `wide` more: six points on Banking77. The
        # list is for when the labels' own probabilities must carry the answer, or too few rows
        # show what is asked.
        widely = METHODS[draft.settings.method].reads_widely and len(draft.examples) > len(shown)
        if draft.settings.template is None and not (
            widely and model.exact and len(shown) >= FEWEST_SHOTS_WITHOUT_LABEL_LIST
        ):
            listing = instruction_with_labels(instruction, verbalizers.values(), draft.multi_label)
            # Hundreds of labels could fill the context on their own.
            if len(listing) / BYTES_PER_TOKEN <= (model.context_length or len(listing)) / 3:
                instruction = listing
        prompt = Prompt(
            instruction=instruction,
            template_text=draft.settings.template or DEFAULT_TEMPLATE,
            verbalizers=verbalizers,
            control_tokens=model.control_tokens,
            multi_label=draft.multi_label,
        )
        return prompt.showing([prompt.demonstration(self._part(row), row.labels) for row in shown])

    def _part(self, row: Row) -> Fields:
        return self.excerpts.of(row.fields) if self.excerpts else row.fields

    def _longest(self, rows: Sequence[Row]) -> Fields:
        parts = map(self._part, rows)
        return max(parts, key=lambda fields: sum(map(len, fields.values())), default={})

    async def _as_many_as_fit(
        self, rows: list[Row], longest: Fields, context: int | None
    ) -> list[Row]:
        while rows and not await self._fits(self.prompt(rows), longest, context):
            rows = rows[:-1]
        return rows

    async def _fits(self, prompt: Prompt, longest: Fields, context: int | None) -> bool:
        """Whether the longest row fits, and half of the context is left for inputs to come."""
        model, prompts = self.model, prompt.for_rows([longest])
        texts = [prompts.prefix, *prompts.queries]
        if model.exact:
            prefix, query = map(len, await self.backend.tokenize(model.name, "", texts))
        else:
            prefix, query = (len(text.encode()) // BYTES_PER_TOKEN for text in texts)
        context = context or 2 * MOST_AUTO_PREFIX_TOKENS + query
        room = min(
            MOST_AUTO_PREFIX_TOKENS, context // 2, context - query - LABEL_TOKENS_ALLOWED_FOR
        )
        return prefix <= room
