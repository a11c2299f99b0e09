"""Runs a GPT-2's frozen layers behind a prefix, and computes only what will be read.

The library's own pass multiplies the padding too, and takes every token through the top layer.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Literal, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from talkrec.nn.linear import linear


class Past(NamedTuple):
    """What the next tokens can attend to. It decides how many layers are run."""

    layers: list[Tensor]
    """[rows, length, 2 * width] each: the keys, and then the values."""
    is_real: Tensor
    """[rows, length]"""
    positions: Tensor
    """[rows]: of the next token. A prefix takes up none."""

    @classmethod
    def of_prefix(cls, layers: list[Tensor], is_real: Tensor) -> Past:
        return cls(layers, is_real, is_real.new_zeros(len(is_real), dtype=torch.long))


class FrozenGPT(nn.Module):
    def __init__(self, gpt: Any) -> None:
        super().__init__()
        self.gpt = gpt.requires_grad_(False)
        self.width: int = gpt.config.hidden_size
        self._matrices = [own for own in gpt.h.parameters() if own.dim() == 2]
        for weights in self._matrices:  # the same values, laid out as `linear` needs them
            weights.data = weights.data.T.contiguous().T

    @contextmanager
    def rounded(self) -> Iterator[None]:
        """Holds the matrices in bfloat16. Autocast would round them again at every step."""
        exact = [own.data for own in self._matrices]
        for weights in self._matrices:
            weights.data = weights.data.bfloat16()
        try:
            yield
        finally:
            for weights, values in zip(self._matrices, exact, strict=True):
                weights.data = values.to(weights.device)

    @staticmethod
    def can_run(config: Any) -> bool:
        """Whether a GPT-2 has the usual activation and scaling, and tied embeddings."""
        is_scaled = config.scale_attn_weights and not config.scale_attn_by_inverse_layer_idx
        return is_scaled and config.tie_word_embeddings and config.activation_function == "gelu_new"

    def forward(
        self, inputs: Tensor, is_real: Tensor, past: Past, read: Literal["all", "last", "none"]
    ) -> tuple[Tensor, Past]:
        """The top states of the tokens that are `read`, and the past with all the tokens added.

        `inputs` [tokens, width] are the embeddings of the real ones among [rows, length].
        """
        rows, length = is_real.shape
        places = is_real.flatten().nonzero()[:, 0]
        counts = is_real.cumsum(1)
        states = inputs + self.gpt.wpe((past.positions[:, None] + counts - 1).flatten()[places])
        seen = torch.cat([past.is_real, is_real], 1)
        may_see = seen.new_ones(length, seen.shape[1]).tril(past.is_real.shape[1]) & seen[:, None]
        layers = []
        for block, earlier in zip(self.gpt.h, past.layers, strict=False):
            joint = block.attn.c_attn
            weights = joint.weight.T.split([self.width, 2 * self.width])
            biases = joint.bias.split([self.width, 2 * self.width])
            normed = block.ln_1(states)
            own = _padded(linear(normed, weights[1], biases[1]), places, rows, length)
            layers.append(torch.cat([earlier.to(own.dtype), own], 1))
            if len(layers) == len(past.layers) and read != "all":
                if read == "none":
                    break
                last = counts[:, -1].cumsum(0) - 1
                states, normed, may_see = states[last], normed[last], seen[:, None]
                places, length = torch.arange(rows, device=places.device), 1
            queries = _padded(linear(normed, weights[0], biases[0]), places, rows, length)
            attended = _attended(block.attn, queries, layers[-1], may_see).index_select(0, places)
            states = states + _mapped(block.attn.c_proj, attended)
            hidden = F.gelu(_mapped(block.mlp.c_fc, block.ln_2(states)), approximate="tanh")
            states = states + _mapped(block.mlp.c_proj, hidden)
        return self.gpt.ln_f(states).float(), Past(layers, seen, past.positions + counts[:, -1])


def _mapped(layer: Any, rows: Tensor) -> Tensor:
    return linear(rows, layer.weight.T, layer.bias)


def _padded(flat: Tensor, places: Tensor, rows: int, length: int) -> Tensor:
    if len(flat) < rows * length:
        flat = flat.new_zeros(rows * length, flat.shape[1]).index_copy(0, places, flat)
    return flat.view(rows, length, -1)


def _attended(attention: Any, queries: Tensor, layer: Tensor, may_see: Tensor) -> Tensor:
    """[rows * length, width]"""
    queries, keys, values = (
        own.unflatten(2, (attention.num_heads, -1)).transpose(1, 2)
        for own in (queries, *layer.chunk(2, 2))
    )
    mixed = F.scaled_dot_product_attention(queries, keys, values, attn_mask=may_see[:, None])
    return mixed.transpose(1, 2).flatten(2).flatten(0, 1)
