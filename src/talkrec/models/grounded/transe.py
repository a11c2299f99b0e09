"""TransE (Bordes et al., NeurIPS 2013): vectors for which `h + r` lies near `t`."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

MARGIN = 1.0


class TransE(nn.Module):
    """One table holds entities and relations. It gives the losses of triples [count, 3]."""

    def __init__(self, count: int, dim: int) -> None:
        super().__init__()
        self.table = nn.Parameter(F.normalize(torch.randn(count, dim)))

    def forward(self, triples: Tensor) -> Tensor:
        others = torch.randint_like(triples[:, :1], len(self.table))
        spoils_head = torch.rand(len(triples), 1, device=triples.device) < 0.5
        is_spoilt = torch.cat([spoils_head, torch.zeros_like(spoils_head), ~spoils_head], 1)
        wrong = self.distances(torch.where(is_spoilt, others, triples))
        return (MARGIN + self.distances(triples) - wrong).relu()

    def distances(self, triples: Tensor) -> Tensor:
        heads, relations, tails = F.embedding(triples, self.table).unbind(1)
        return (F.normalize(heads) + relations - F.normalize(tails)).norm(dim=1)
