"""Drop-in layers that give the same numbers sooner."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import nn
from transformers.activations import NewGELUActivation, SiLUActivation
from transformers.pytorch_utils import Conv1D

from service.backends.local import attention

TOKENS_PER_HEAD_PIECE = 1024


class SelectableHead(nn.Module):
    """An output layer that computes only the tokens in `selected`, when that is set."""

    def __init__(self, head: nn.Linear) -> None:
        super().__init__()
        self.weight: Any = head.weight
        self.bias: nn.Parameter | None = head.bias
        self.selected: torch.Tensor | None = None

    def forward(self, hidden: torch.Tensor) -> torch.Tensor:
        tokens = slice(None) if self.selected is None else self.selected
        # In float32, a piece at a time: bfloat16 would round large logits to halves.
        hidden, pieces = hidden.float(), self.weight[tokens].split(TOKENS_PER_HEAD_PIECE)
        logits = torch.cat([hidden @ piece.float().T for piece in pieces], dim=-1)
        return logits if self.bias is None else logits + self.bias[tokens]


class PrepackedLinear(nn.Module):
    """A linear layer whose weight is laid out for oneDNN once, not on every call."""

    def __init__(self, weight: torch.Tensor, bias: torch.Tensor | None) -> None:
        super().__init__()
        self.packed = torch.ops.mkldnn._reorder_linear_weight(weight.detach().contiguous(), 256)
        self.bias = bias
        self.activation, self.approximation = "none", ""
        # On AVX2 a fused activation slows the product by more than a second pass costs.
        self._fuses = torch.backends.cpu.get_cpu_capability() == "AVX512"

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        fused, variant = (self.activation, self.approximation) if self._fuses else ("none", "")
        outputs: torch.Tensor = torch.ops.mkldnn._linear_pointwise(
            inputs, self.packed, self.bias, fused, [], variant
        )
        if not self._fuses and self.activation == "swish":
            nn.functional.silu(outputs, inplace=True)
        elif not self._fuses and self.activation == "gelu":
            torch.ops.aten.gelu_(outputs, approximate=self.approximation)
        return outputs


class FusedGatedMLP(nn.Module):
    """down(silu(gate(x)) * up(x)), where oneDNN multiplies as it writes the product."""

    def __init__(self, mlp: Any) -> None:
        super().__init__()
        self.gate, self.up, self.down = mlp.gate_proj, mlp.up_proj, mlp.down_proj
        self.gate.activation = "swish"

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        gated = torch.ops.mkldnn._linear_pointwise.binary(
            inputs, self.gate(inputs), self.up.packed, self.up.bias, "mul"
        )
        outputs: torch.Tensor = self.down(gated)
        return outputs


class LeanRMSNorm(nn.Module):
    """In three passes over the input. Both transformers' and torch's own make twice as many."""

    def __init__(self, norm: Any) -> None:
        super().__init__()
        self.weight, self.epsilon = norm.weight, norm.variance_epsilon

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        length = torch.linalg.vector_norm(inputs, dim=-1, keepdim=True, dtype=torch.float32)
        scale = (length.square() / inputs.shape[-1] + self.epsilon).rsqrt()
        outputs: torch.Tensor = (inputs * scale.to(inputs.dtype)).mul_(self.weight)
        return outputs


# Other families may read a layer's `weight` directly, which a prepacked layer no longer has.
PREPACKED_FAMILIES = {"gpt2", "llama", "mistral", "qwen2", "qwen3"}


def speed_up(model: Any) -> None:
    prepack = (
        model.device.type == "cpu"
        and model.config.model_type in PREPACKED_FAMILIES
        and torch.backends.cpu.get_cpu_capability() in {"AVX2", "AVX512"}
        and (model.dtype == torch.float32 or has_fast_bfloat16(model.device))
        and model.dtype != torch.float16
    )
    body = model.base_model
    for name in [name for name, _ in body.named_modules()]:
        layer = body.get_submodule(name)
        if isinstance(layer, NewGELUActivation):
            body.set_submodule(name, nn.GELU(approximate="tanh"))
        elif prepack and type(layer) in {nn.Linear, Conv1D}:
            weight = layer.weight.T if isinstance(layer, Conv1D) else layer.weight
            body.set_submodule(name, PrepackedLinear(weight, layer.bias))
        elif prepack and type(layer).__name__.endswith("RMSNorm"):
            body.set_submodule(name, LeanRMSNorm(layer))
    if prepack:
        model.set_attn_implementation(attention.NAME)
        for block in _blocks(model):
            block.mlp = _fused(block.mlp)


def _blocks(model: Any) -> Any:
    body = model.base_model
    return body.h if model.config.model_type == "gpt2" else body.layers


def _fused(mlp: Any) -> Any:
    """An activation applied by the linear layer saves a copy of the widest tensor."""
    if isinstance(getattr(mlp, "act_fn", None), SiLUActivation):
        return FusedGatedMLP(mlp)
    if isinstance(getattr(mlp, "act", None), nn.GELU):
        mlp.c_fc.activation, mlp.c_fc.approximation = "gelu", mlp.act.approximate
        mlp.act = nn.Identity()
    return mlp


@contextmanager
def last_mlp_only_at(model: Any, answers: torch.Tensor, tokens: int) -> Iterator[None]:
    """No later layer reads the other positions, so they are left at zero."""

    def spread(_mlp: nn.Module, _inputs: object, output: torch.Tensor) -> torch.Tensor:
        return output.new_zeros(1, tokens, output.shape[-1]).index_copy_(1, answers, output)

    mlp = _blocks(model)[-1].mlp
    with (
        mlp.register_forward_pre_hook(lambda _, inputs: inputs[0][:, answers]),
        mlp.register_forward_hook(spread),
    ):
        yield


def has_fast_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    if device.type == "mps":
        return bool(torch.backends.mps.is_macos_or_newer(14, 0))
    return device.type == "cpu" and bool(torch.cpu._is_avx512_bf16_supported())
