"""A decoder layer of Llama's kind, in a few kernels."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from numba import prange
from torch import Tensor
from transformers import AttentionInterface

from lsc_eval.backends.local.kernels.linear import PANEL, PackedLinear
from lsc_eval.backends.local.kernels.simd import exp, parallel, serial, total
from lsc_eval.backends.local.packing import is_plain_linear
from lsc_eval.core.values import Array

LAYERS = {f"{family}DecoderLayer" for family in ("Llama", "Mistral", "Qwen2", "Qwen3")}


@serial
def _normalise(out: Array, x: Array, weight: Array, epsilon: float) -> None:
    scale = np.float32(1 / np.sqrt(total(x, True) / len(x) + epsilon))
    for i in range(len(x)):
        out[i] = x[i] * scale * weight[i]


@parallel
def _rms_norm(x: Array, weight: Array, epsilon: float) -> Array:
    out = np.empty_like(x)
    for row in prange(len(x)):
        _normalise(out[row], x[row], weight, epsilon)
    return out


@parallel
def _heads(
    qkv: Array, first: int, count: int, weight: Array, epsilon: float, cos: Array, sin: Array
) -> Array:
    """Some of each row's heads, normalised if there is a `weight`, and rotated."""
    dim, half = cos.shape[1], cos.shape[1] // 2
    out = np.empty((len(qkv), count, dim), np.float32)
    for token in prange(len(qkv)):
        for head in range(count):
            source, target = qkv[token, first + head], out[token, head]
            if len(weight):
                _normalise(source, source, weight, epsilon)
            for i in range(half):
                low, high, c, s = source[i], source[half + i], cos[token, i], sin[token, i]
                target[i], target[half + i] = low * c - high * s, high * c + low * s
    return out


@parallel
def _gated(both: Array) -> Array:
    """SiLU of each row's first half, times its second half."""
    width, one = both.shape[1] // 2, np.float32(1)
    out = np.empty((len(both), width), np.float32)
    for row in prange(len(both)):
        gate, up, target = both[row, :width], both[row, width:], out[row]
        for i in range(width):
            small = exp(-abs(gate[i]))
            target[i] = gate[i] * up[i] * (one if gate[i] > 0 else small) / (one + small)
    return out


def _norm(module: Any) -> tuple[Array, float]:
    """Its weight and epsilon. The weight is empty where there is no such norm."""
    if module is None:
        return np.empty(0, np.float32), 0.0
    return module.weight.detach().float().numpy(), module.variance_epsilon


class FusedLayer:
    """Stands in for the layer's `forward`, on one flat sequence."""

    @staticmethod
    def serves(layer: Any) -> bool:
        """Whether it is a known layer, without adapters, quantised weights or hooks."""
        if type(layer).__name__ not in LAYERS:
            return False
        config, parts = layer.mlp.config, dict(layer.named_modules())
        return (
            config.hidden_act == "silu"
            and config.hidden_size % PANEL == config.intermediate_size % PANEL == 0
            and all(is_plain_linear(p) for name, p in parts.items() if name.endswith("_proj"))
            and not any("forward" in vars(part) for part in parts.values())
        )

    def __init__(self, layer: Any, packed: Callable[..., PackedLinear]) -> None:
        self.attention = attention = layer.self_attn
        self.norms = _norm(layer.input_layernorm), _norm(layer.post_attention_layernorm)
        self.qkv = packed(attention.q_proj, attention.k_proj, attention.v_proj)
        self.gate_up = packed(layer.mlp.gate_proj, layer.mlp.up_proj)
        self.out, self.down = packed(attention.o_proj), packed(layer.mlp.down_proj)
        queries, keys = attention.config.num_attention_heads, attention.config.num_key_value_heads
        self.rotated = (
            (0, queries, *_norm(getattr(attention, "q_norm", None))),
            (queries, keys, *_norm(getattr(attention, "k_norm", None))),
        )
        self.options = {"scaling": attention.scaling}
        if hasattr(attention, "sliding_window"):
            self.options["sliding_window"] = attention.sliding_window

    def __call__(self, hidden: Tensor, *, position_embeddings: Any, **_: Any) -> Tensor:
        x = hidden[0].float().numpy().copy()
        qkv = self.qkv.product(_rms_norm(x, *self.norms[0]))
        qkv = qkv.reshape(len(x), -1, self.attention.head_dim)
        tables = [np.ascontiguousarray(table.float().numpy()[0]) for table in position_embeddings]
        parts = [_heads(qkv, *own, *tables) for own in self.rotated]
        parts.append(qkv[:, -parts[1].shape[1] :].copy())
        query, key, value = (torch.from_numpy(part.swapaxes(0, 1)[None]) for part in parts)
        attend = AttentionInterface()[self.attention.config._attn_implementation]
        mixed = attend(self.attention, query, key, value.to(hidden.dtype), None, **self.options)[0]
        self.out.product(mixed.float().contiguous().numpy().reshape(len(x), -1), onto=x)
        self.down.product(_gated(self.gate_up.product(_rms_norm(x, *self.norms[1]))), onto=x)
        return torch.from_numpy(x[None]).to(hidden.dtype)
