"""Attention pooling: `Pool(M) = sum_i softmax_i(w . tanh(W M_i)) M_i`, and 0 for an empty set."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor, nn

from talkrec.nn.bags import Bags


class AttentionPool(nn.Module):
    def __init__(self, dim: int) -> None:
        super().__init__()
        self.projection = nn.Parameter(nn.init.xavier_uniform_(torch.empty(dim, dim), gain=1.414))
        self.query = nn.Parameter(nn.init.xavier_uniform_(torch.empty(dim, 1), gain=1.414))

    def forward(self, rows_of: Callable[[Tensor], Tensor], bags: Bags) -> Tensor:
        """Pools the nodes of each bag into [bags, dim]. `rows_of` gives nodes' vectors."""
        # A row's logit does not depend on its bag, so it is computed once for the batch.
        nodes, positions = bags.values.unique(return_inverse=True)
        rows = rows_of(nodes)
        logits = (torch.tanh(rows @ self.projection) @ self.query)[:, 0].index_select(0, positions)
        return bags._replace(values=positions).weighted_sum(rows, bag_softmax(logits, bags))


def rows_in(table: Tensor) -> Callable[[Tensor], Tensor]:
    return partial(table.index_select, 0)


def bag_softmax(logits: Tensor, bags: Bags) -> Tensor:
    """A softmax over the entries of each bag."""
    weights = (logits - bags.peaks(logits).index_select(0, bags.owners)).exp()
    return weights / bags.total(weights).index_select(0, bags.owners)
