"""The baselines for speed: KBRD and KGSF as CRSLab computes them, written with PyTorch Geometric.

They are not CRSLab's code. Like it, they encode the whole graph at every step and score all
entities. Pooling is talkrec's own, so the comparison is of the graph layers and the scoring.
"""

import numpy as np
import torch
from torch import nn
from torch.nn import functional as F

from benchmarks.geometric import GCNConv
from talkrec.nn.pooling import AttentionPool, rows_in


def edge_index(edges, *, loops=True):
    kept = slice(None) if loops else edges.senders != edges.receivers
    return torch.from_numpy(np.stack([edges.senders[kept], edges.receivers[kept]]))


class WholeGraphEntities(nn.Module):
    def __init__(self, layer, edges, dim, bases, aggregation="mean"):
        """`layer` is `RGCNConv` or `FastRGCNConv`."""
        super().__init__()
        self.conv = layer(edges.num_nodes, dim, edges.num_relations, bases, aggr=aggregation)
        self.index, self.relations = edge_index(edges), torch.from_numpy(edges.relations)

    def forward(self):
        return self.conv(None, self.index, self.relations)


class WholeGraphWords(nn.Module):
    def __init__(self, edges, dim):
        super().__init__()
        self.embeddings = nn.Parameter(torch.randn(edges.num_nodes, dim) * dim**-0.5)
        self.conv = GCNConv(dim, dim)
        self.index = edge_index(edges, loops=False)  # the layer adds its own

    def forward(self):
        return self.conv(self.embeddings, self.index)


class WholeGraphRecommender(nn.Module):
    """KBRD; with `words`, KGSF with its mutual-information loss."""

    def __init__(self, entities, words, num_nodes, dim):
        super().__init__()
        self.entities, self.words = entities, words
        self.entity_pool, self.word_pool = AttentionPool(dim), AttentionPool(dim)
        self.gate, self.transform = nn.Linear(2 * dim, 1), nn.Linear(dim, dim)
        self.bias = nn.Parameter(torch.zeros(num_nodes))
        self.mim_bias = nn.Parameter(torch.zeros(num_nodes))

    def forward(self, batch):
        nodes = self.entities()
        taste, alignment = self.entity_pool(rows_in(nodes), batch.entities), 0
        if self.words is not None:
            words = self.word_pool(rows_in(self.words()), batch.words)
            share = torch.sigmoid(self.gate(torch.cat([words, taste], 1)))
            taste = share * words + (1 - share) * taste
            named = torch.zeros(len(taste), len(nodes))
            named[batch.entities.owners, batch.entities.values] = 1
            errors = (F.linear(self.transform(words), nodes, self.mim_bias) - named).square()
            alignment = (errors.sum(1) * named.amax(1)).sum() / named.sum().clamp(min=1)
        scores = F.linear(taste, nodes, self.bias)[batch.targets.owners]
        return F.cross_entropy(scores, batch.targets.values) + 0.025 * alignment
