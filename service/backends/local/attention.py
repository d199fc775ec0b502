"""Attention for packed rows on a CPU, which skips the pairs of tokens that never meet.

One call covers the prefix, read where it is cached, and small calls cover a few rows each.
The two softmaxes are then merged by their normalisers.
"""

from dataclasses import dataclass
from typing import Any

import torch
from transformers import AttentionInterface, AttentionMaskInterface
from transformers.integrations.sdpa_attention import sdpa_attention_forward
from transformers.masking_utils import sdpa_mask

NAME = "linc_split"

LayerStates = list[tuple[torch.Tensor, torch.Tensor]]

# Unlike the public function, this one returns the normaliser too.
_attend = torch.ops.aten._scaled_dot_product_flash_attention_for_cpu


@dataclass(frozen=True)
class Split:
    prefix_states: LayerStates
    prefix_mask: torch.Tensor
    blocks: list[tuple[slice, torch.Tensor]]  # whole rows, and their mask
    answers: torch.Tensor  # the positions whose logits are wanted
    answers_mask: torch.Tensor

    @classmethod
    def of(
        cls, states: LayerStates, mask: torch.Tensor, spans: list[slice], answers: torch.Tensor
    ) -> "Split":
        """`mask` is (tokens, prefix + tokens)."""
        prefix, own = mask.split_with_sizes([mask.shape[1] - len(mask), len(mask)], dim=1)
        blocks = [(span, own[span, span].contiguous()) for span in spans]
        return cls(states, prefix.contiguous(), blocks, answers, mask[answers])


def _attention(
    module: Any,
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    mask: torch.Tensor | None,
    split: Split | None = None,
    **options: Any,
) -> tuple[torch.Tensor, None]:
    if split is None:
        return sdpa_attention_forward(module, query, key, value, mask, **options)[0], None
    scale = options["scaling"]
    if module.layer_idx == module.config.num_hidden_layers - 1:
        return _last_attention(query, key, value, split, scale), None
    parts = [
        _attend(query[:, :, span], key[:, :, span], value[:, :, span], attn_mask=own, scale=scale)
        for span, own in split.blocks
    ]
    output, normaliser = (
        torch.cat([piece.transpose(1, 2) for piece in pieces], dim=1)
        for pieces in zip(*parts, strict=True)
    )
    if split.prefix_states:
        states = split.prefix_states[module.layer_idx]
        before, its_normaliser = _attend(query, *states, attn_mask=split.prefix_mask, scale=scale)
        share = (its_normaliser.transpose(1, 2) - normaliser).sigmoid()
        output.lerp_(before.transpose(1, 2), share[..., None].to(output.dtype))
    return output, None


def _last_attention(
    query: torch.Tensor, key: torch.Tensor, value: torch.Tensor, split: Split, scale: float
) -> torch.Tensor:
    """No later layer reads the positions that are not answers, so they are left at zero."""
    if split.prefix_states:
        keys_before, values_before = split.prefix_states[-1]
        key, value = torch.cat([keys_before, key], dim=2), torch.cat([values_before, value], dim=2)
    found, _ = _attend(
        query[:, :, split.answers], key, value, attn_mask=split.answers_mask, scale=scale
    )
    return torch.zeros_like(query).index_copy_(2, split.answers, found).transpose(1, 2)


AttentionInterface.register(NAME, _attention)
AttentionMaskInterface.register(NAME, sdpa_mask)
