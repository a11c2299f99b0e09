"""Attention of a decoder's steps over padded rows."""

import torch
from torch import Tensor, nn

NEVER = -1e4
"""The score of what cannot be chosen. It is finite, so that having no choice gives no NaN."""


def attended(scores: Tensor, is_real: Tensor) -> Tensor:
    """The softmax of [rows, steps, choices] over the real [rows, choices]; 0 if there are none."""
    is_real = is_real[:, None]
    return scores.masked_fill(~is_real, NEVER).softmax(2) * is_real


class AdditiveAttention(nn.Module):
    """`v . tanh(W_s s + W_h h)`. The `keys`, `W_h h`, are worked out once for all steps."""

    def __init__(self, query_dim: int, key_dim: int, dim: int) -> None:
        super().__init__()
        self.queries, self.keys = nn.Linear(query_dim, dim, bias=False), nn.Linear(key_dim, dim)
        self.weigh = nn.Linear(dim, 1, bias=False)

    def forward(self, states: Tensor, keys: Tensor) -> Tensor:
        """[rows, steps, choices]"""
        return self.weigh(torch.tanh(self.queries(states)[:, :, None] + keys[:, None]))[..., 0]


class Matcher(AdditiveAttention):
    """A network with one hidden layer over `[query; key]`, for every pair. It gives logits."""

    def __init__(self, query_dim: int, key_dim: int, dim: int) -> None:
        super().__init__(query_dim, key_dim, dim)
        self.weigh = nn.Linear(dim, 1)
