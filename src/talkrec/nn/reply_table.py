"""A pretrained embedding table with one more row, for `[ITEM]`, as input and as output layer."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from talkrec.nn.linear import linear
from talkrec.text.subwords import SLOT_ID, ReplyTokens
from talkrec.text.templates import END, ITEM


class ReplyTable(nn.Module):
    """Works in the numbers of `ReplyTokens`. It holds the slot's row; the rest are the caller's."""

    ids: Tensor
    bias: Tensor

    def __init__(self, tokens: ReplyTokens, slot: Tensor) -> None:
        super().__init__()
        self.slot = nn.Parameter(slot.detach().clone())
        self.usable = len(tokens)
        numbers = torch.arange(len(tokens.ids))
        bias = torch.where((numbers < ITEM) & (numbers != END), -torch.inf, 0)
        self.register_buffer("ids", torch.tensor(tokens.ids), persistent=False)
        self.register_buffer("bias", bias, persistent=False)

    def inputs(self, embeddings: nn.Module, numbers: Tensor) -> Tensor:
        return embedded(embeddings, self.ids[numbers], self.slot)

    def output_layer(self, table: Tensor, *, whole: bool) -> Callable[[Tensor], Tensor]:
        """Over the tokens that replies may use, or over the `whole` vocabulary."""
        size = len(self.ids) if whole else self.usable
        rows = table.index_select(0, self.ids[:size].clamp(min=0))

        def logits(states: Tensor) -> Tensor:
            # Set apart, so that a frozen table is spared the gradient of its other rows.
            scores = linear(states, rows, self.bias[:size]).float()
            scores[:, ITEM] = states @ self.slot
            return scores

        return logits


def embedded(embeddings: nn.Module, ids: Tensor, slot: Tensor) -> Tensor:
    return torch.where((ids == SLOT_ID)[..., None], slot, embeddings(ids.clamp(min=0)))
