"""Attention pooling: `Pool(M) = sum_i softmax_i(w . tanh(W M_i)) M_i`, and 0 for an empty set."""

import torch
from torch import Tensor, nn

from talkrec.nn.bags import Bags


class AttentionPool(nn.Module):
    def __init__(self, dim: int) -> None:
        super().__init__()
        self.projection = nn.Parameter(nn.init.xavier_uniform_(torch.empty(dim, dim), gain=1.414))
        self.query = nn.Parameter(nn.init.xavier_uniform_(torch.empty(dim, 1), gain=1.414))

    def forward(self, table: Tensor, bags: Bags) -> Tensor:
        """Pools the rows of `table` [nodes, dim] that each bag names, into [bags, dim]."""
        # A row's logit does not depend on its bag, so it is computed once for the batch.
        nodes, positions = bags.values.unique(return_inverse=True)
        rows = table.index_select(0, nodes)
        logits = (torch.tanh(rows @ self.projection) @ self.query)[:, 0].index_select(0, positions)
        return bags._replace(values=positions).weighted_sum(rows, bag_softmax(logits, bags))


def bag_softmax(logits: Tensor, bags: Bags) -> Tensor:
    """A softmax over the entries of each bag."""
    peaks = logits.new_full((len(bags.offsets),), -torch.inf)
    peaks = peaks.scatter_reduce(0, bags.owners, logits.detach(), "amax")
    weights = (logits - peaks.index_select(0, bags.owners)).exp()
    return weights / bags.total(weights).index_select(0, bags.owners)
