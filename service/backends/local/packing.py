"""Many rows in one forward pass, with no padding and one copy of their shared prefix.

The rows' own tokens are laid end to end in a single sequence. An attention mask lets each token
see the prefix and its own row, and position ids put it where it would stand in a prompt of its own.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any

import torch
from transformers import DynamicCache

from service.backends.local import attention
from service.backends.local.attention import LayerStates
from service.backends.local.layers import last_mlp_only_at
from service.backends.local.layout import AFTER_PREFIX, Layout, Row, TokenIds

# Finite, even in float16, so that a row which sees none of the prefix has a normaliser for it.
HIDDEN = -60_000.0


def prefix_states(model: Any, prefix: TokenIds) -> LayerStates:
    """Each layer's keys and values for the prefix."""
    if not prefix:
        return []
    cache = DynamicCache()
    ids = torch.tensor([prefix], device=model.device)
    model(input_ids=ids, cache=cache, use_cache=True, logits_to_keep=1)
    layers: Any = cache.layers
    return [(layer.keys, layer.values) for layer in layers]


def packed_logits(model: Any, states: LayerStates, rows: Sequence[Row]) -> torch.Tensor:
    """Next-token logits for each branch of each row, in that order: (branches, vocabulary)."""
    prefix_length = states[0][0].shape[-2] if states else 0
    layout = Layout(rows)
    sees_own = torch.eye(len(layout.ids), dtype=torch.bool).numpy()
    for index, parent in enumerate(layout.parents):
        if parent != AFTER_PREFIX:
            sees_own[index] |= sees_own[parent]
    sees_prefix = torch.arange(prefix_length) < torch.tensor(layout.shared)[:, None]
    sees = torch.cat([sees_prefix, torch.from_numpy(sees_own)], dim=1)
    mask = torch.zeros(sees.shape, dtype=model.dtype).masked_fill_(~sees, HIDDEN)

    kept = torch.tensor(layout.answers, device=model.device)
    run = partial(
        model,
        input_ids=torch.tensor([layout.ids], device=model.device),
        position_ids=torch.tensor([layout.positions], device=model.device),
        attention_mask=mask[None, None].to(model.device),
        logits_to_keep=kept,
    )
    if model.config._attn_implementation == attention.NAME:
        split = attention.Split.of(states, mask, layout.blocks, kept)
        with last_mlp_only_at(model, kept, len(layout.ids)):
            output = run(split=split, use_cache=False)
    else:
        cache = DynamicCache()
        for layer, (keys, values) in enumerate(states):
            cache.update(keys, values, layer)
        output = run(cache=cache, use_cache=True)
    logits: torch.Tensor = output.logits[0].float()
    return logits


def plain_logits(model: Any, rows: Sequence[Row]) -> torch.Tensor:
    """The same logits, one prompt at a time: right for any architecture."""
    prompts = [row.ids + branch for row in rows for branch in row.branches]
    outputs = (
        model(input_ids=torch.tensor([prompt], device=model.device), logits_to_keep=1)
        for prompt in prompts
    )
    return torch.stack([output.logits[0, -1].float() for output in outputs])
