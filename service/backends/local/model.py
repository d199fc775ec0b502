"""A causal language model in memory. Every method blocks, and one thread calls them all."""

import logging
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import torch
from peft import AutoPeftModelForCausalLM
from transformers import AutoModelForCausalLM, AutoTokenizer, GenerationConfig
from transformers.utils.logging import disable_progress_bar
from transformers.utils.peft_utils import find_adapter_config_file

from service.backends.local.attention import LayerStates
from service.backends.local.layers import SelectableHead, has_fast_bfloat16, speed_up
from service.backends.local.layout import Row, TokenIds
from service.backends.local.packing import packed_logits, plain_logits, prefix_states
from service.backends.local.trial import Trial
from service.backends.protocol import GENERATION_TEMPERATURE, GENERATION_TOKENS, GENERATION_TOP_K

logger = logging.getLogger(__name__)

# Repeats of this length are blocked, which still lets a template's own words come again.
GENERATION_REPEAT_LENGTH = 12


class LanguageModel:
    def __init__(self, name: str, device: torch.device, dtype: str, cached_prefixes: int) -> None:
        self.device = device
        if dtype == "auto":
            dtype = "bfloat16" if has_fast_bfloat16(self.device) else "float32"
        disable_progress_bar()
        self._virtual_tokens = 0
        self._head: SelectableHead | None = None
        self._model, tokenizer_name = self._load(name, getattr(torch, dtype))
        self.tokenizer: Any = AutoTokenizer.from_pretrained(tokenizer_name)

        config = self._model.config.get_text_config()
        self.start_token = _start_token(self.tokenizer, config)
        positions = getattr(config, "max_position_embeddings", None)
        self.context_length: int | None = positions and positions - self._virtual_tokens
        self._states = lru_cache(maxsize=cached_prefixes)(self._compute_states)
        self.packing_limit = _packing_limit(config)

        trial = Trial(self._model, self.tokenizer)
        self.packs = not self._virtual_tokens and trial.passes(self._model)
        if not self.packs:
            logger.warning("This model cannot share a prefix between rows, so it will be slow.")
        elif not (self._sped_up() and trial.passes(self._model, sped_up=True)):
            logger.warning("The faster layers do not suit this model, so it keeps its own.")
            self._model = self._head = None  # freed first: the change cannot be undone in place
            self._model, _ = self._load(name, getattr(torch, dtype))

    def _load(self, name: str, dtype: torch.dtype) -> tuple[Any, str]:
        model: Any
        # Straight onto the device, so that a large model need not fit the CPU's memory too.
        options = {"dtype": dtype, "device_map": self.device}
        if find_adapter_config_file(name) is None:
            model = AutoModelForCausalLM.from_pretrained(name, **options)
        else:
            model = AutoPeftModelForCausalLM.from_pretrained(name, **options)
            adapter = model.active_peft_config
            name = adapter.base_model_name_or_path
            if adapter.is_prompt_learning:
                self._virtual_tokens = adapter.num_virtual_tokens
            else:
                model = model.merge_and_unload()
        return model.to(self.device).eval().requires_grad_(False), name

    def _sped_up(self) -> bool:
        try:
            speed_up(self._model)
        except Exception:  # it rests on torch's private operators
            return False
        if type(self._model.get_output_embeddings()) is torch.nn.Linear:
            self._head = SelectableHead(self._model.get_output_embeddings())
            self._model.set_output_embeddings(self._head)
        return True

    def _compute_states(self, prefix: TokenIds) -> LayerStates:
        return prefix_states(self._model, prefix)

    @torch.inference_mode()
    def scores(self, prefix: TokenIds, rows: Sequence[Row], only: TokenIds | None) -> torch.Tensor:
        """After each branch of each row, every token's log-probability or the logits of `only`.

        They stay on the device: a batch's whole vocabulary can take gigabytes to copy.
        """
        longest = max(len(row.ids) + max(map(len, row.branches)) for row in rows)
        too_long = self.packing_limit is not None and max(longest, len(prefix)) > self.packing_limit
        selected = None if only is None else torch.tensor(only, device=self.device)
        if self._head:
            self._head.selected = selected
        if self.packs and not too_long:
            logits = packed_logits(self._model, self._states(prefix), rows)
        else:
            logits = plain_logits(self._model, rows)
        if selected is None:
            return logits.log_softmax(dim=-1)
        return logits if self._head else logits[:, selected]

    @torch.inference_mode()
    def generate(self, prompts: Sequence[TokenIds], seed: int) -> list[str]:
        width = max(map(len, prompts))
        room = min(GENERATION_TOKENS, (self.context_length or width + GENERATION_TOKENS) - width)
        if room < 1:
            return [""] * len(prompts)
        if self._head:
            self._head.selected = None
        padding = self.tokenizer.eos_token_id or 0
        ids = [[padding] * (width - len(prompt)) + list(prompt) for prompt in prompts]
        mask = [[0] * (width - len(prompt)) + [1] * len(prompt) for prompt in prompts]
        torch.manual_seed(seed)
        output = self._model.generate(
            input_ids=torch.tensor(ids, device=self.device),
            attention_mask=torch.tensor(mask, device=self.device),
            generation_config=GenerationConfig(
                do_sample=True,
                temperature=GENERATION_TEMPERATURE,
                top_k=GENERATION_TOP_K,
                max_new_tokens=room,
                no_repeat_ngram_size=GENERATION_REPEAT_LENGTH,
                pad_token_id=padding,
            ),
        )
        return list(self.tokenizer.batch_decode(output[:, width:], skip_special_tokens=True))


def _start_token(tokenizer: Any, config: Any) -> int | None:
    """The token that must open a prompt. Some tokenizers leave it to their chat template."""
    token: int | None = tokenizer.bos_token_id
    needed = (
        tokenizer("a").input_ids[:1] == [token]
        or "bos_token" in str(tokenizer.chat_template)
        or config.model_type.startswith("gemma")
    )
    return token if needed else None


def _packing_limit(config: Any) -> int | None:
    """Past this length a model's attention or rotation changes, which our mask does not follow."""
    rope = getattr(config, "rope_parameters", None) or {}
    limits = [
        getattr(config, name, None)
        for name in ("sliding_window", "attention_chunk_size", "original_max_position_embeddings")
    ]
    if rope.get("rope_type") == "longrope":
        limits.append(rope.get("original_max_position_embeddings"))
    if getattr(config, "window_size", None):  # windowed by place in the batch, not by position
        return 0
    return min((limit for limit in limits if limit), default=None)
