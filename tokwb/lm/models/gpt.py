"""GPT: a causal Transformer.

It has a norm before each block, rotary positions, normalised queries and keys, and a squared ReLU.
That is transformers' Persimmon architecture, which holds the weights, so a saved folder needs no
code of ours. Training runs the forward pass below, which does the same without padding: windows
differ in tokens, and only attention needs them in a rectangle.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from transformers import AutoConfig, AutoModelForCausalLM

from tokwb.lm.devices import on_device
from tokwb.lm.models.causal import NextToken, causal_settings
from tokwb.lm.models.objective import RoleIds
from tokwb.lm.models.scratch import MuonRecipe
from tokwb.lm.texts import Ids, Windows


@dataclass(frozen=True, kw_only=True)
class GptRecipe(MuonRecipe):
    mlp_ratio: int = 4  # Vaswani and others, 2017
    rope_theta: float = 10_000.0  # RoFormer (Su and others, 2021)
    init_scale: float = 0.6  # a block's first matrices start at this / sqrt(width): ours


class _Packing(NamedTuple):
    """How the tokens of a batch, which lie end to end, make up its rows."""

    rectangle: Tensor
    """(rows, longest): the place of each row's tokens."""
    tokens: Tensor
    """Where each token is in the flattened rectangle."""
    cosines: Tensor
    sines: Tensor


class Gpt(NextToken):
    def __init__(self, windows: Windows, recipe: GptRecipe, roles: RoleIds) -> None:
        size = windows.size
        rope = {"rope_type": "default", "rope_theta": recipe.rope_theta}
        config = AutoConfig.for_model(
            "persimmon",
            num_hidden_layers=size.layers,
            num_attention_heads=size.heads,
            intermediate_size=recipe.mlp_ratio * size.width,
            rope_parameters=rope | {"partial_rotary_factor": 1.0},
            **causal_settings(windows, recipe, roles),
        )
        model = AutoModelForCausalLM.from_config(config)
        super().__init__(model, recipe, windows, model.model.final_layernorm)
        half = size.width // size.heads // 2
        self._frequencies = recipe.rope_theta ** -(np.arange(half) / half)

    @staticmethod
    def initialize(body: Any, recipe: GptRecipe) -> None:
        """Each block starts by adding nothing, so a deep network starts as a shallow one."""
        for layer in body.layers:
            for first in (layer.self_attn.query_key_value, layer.mlp.dense_h_to_4h):
                nn.init.normal_(first.weight, std=recipe.init_scale * first.in_features**-0.5)
            for last in (layer.self_attn.dense, layer.mlp.dense_4h_to_h):
                nn.init.zeros_(last.weight)
        NextToken.initialize(body, recipe)

    def hidden_states(self, rows: Sequence[Ids]) -> Tensor:
        x = self.embed(np.concatenate(rows))
        if torch.is_autocast_enabled(x.device.type):
            x = x.to(torch.get_autocast_dtype(x.device.type))
        packing = self._packing(rows, x)
        for layer in self.model.model.layers:
            x = x + _attend(layer.self_attn, _norm(layer.input_layernorm, x), packing)
            wide = layer.mlp.dense_h_to_4h(_norm(layer.post_attention_layernorm, x)).relu_()
            x = x + layer.mlp.dense_4h_to_h(wide * wide)
        return _norm(self.model.model.final_layernorm, x)

    def _packing(self, rows: Sequence[Ids], like: Tensor) -> _Packing:
        lengths = np.array([len(row) for row in rows])[:, None]
        columns = np.arange(lengths.max())
        # Padding is the tokens that follow, not one token: a GPU queues the additions to one place.
        rectangle = (np.cumsum(lengths, axis=0) - lengths + columns) % lengths.sum()
        angles = np.outer(columns, self._frequencies)
        cosines, sines = np.cos(angles, dtype=np.float32), np.sin(angles, dtype=np.float32)
        return _Packing(
            on_device(rectangle, like.device),
            on_device(np.flatnonzero(columns < lengths), like.device),
            on_device(np.hstack([cosines, cosines])[:, None], like.device).to(like.dtype),
            on_device(np.hstack([-sines, sines])[:, None], like.device).to(like.dtype),
        )


def _attend(attention: Any, x: Tensor, packing: _Packing) -> Tensor:
    """Causal self-attention within each row."""
    projected = attention.query_key_value(x).index_select(0, packing.rectangle.flatten())
    shape = (*packing.rectangle.shape, attention.num_heads, 3, attention.head_dim)
    queries, keys, values = projected.view(shape).unbind(3)
    queries = _rotate(_norm(attention.q_layernorm, queries), packing)
    keys = _rotate(_norm(attention.k_layernorm, keys), packing)
    mixed = functional.scaled_dot_product_attention(
        queries.transpose(1, 2), keys.transpose(1, 2), values.transpose(1, 2), is_causal=True
    )
    flat = mixed.transpose(1, 2).reshape(-1, x.shape[1])
    result: Tensor = attention.dense(flat.index_select(0, packing.tokens))
    return result


def _rotate(x: Tensor, packing: _Packing) -> Tensor:
    """Turn each pair (x_i, x_{i + half}) by an angle that grows with the position."""
    return (x * packing.cosines).addcmul_(x.roll(x.shape[-1] // 2, -1), packing.sines)


def _norm(norm: nn.LayerNorm, x: Tensor) -> Tensor:
    """Layer norm in the precision of `x`. Autocast would double the memory that it moves."""
    with torch.autocast(x.device.type, enabled=False):
        weight, bias = norm.weight.to(x.dtype), norm.bias.to(x.dtype)
        return functional.layer_norm(x, norm.normalized_shape, weight, bias, norm.eps)
