"""One-layer graph encoders, which compute only the nodes that training reads.

A weight that feeds none of those `targets` never gets a gradient, so it is not stored and counts
as zero. After training, `all_nodes` gives the other nodes vectors from their neighbours.
"""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from talkrec.nn.lists import Indices
from talkrec.nn.sparse import SparsePattern


class Edges(NamedTuple):
    """Messages flow from `senders` to `receivers`."""

    senders: Indices
    receivers: Indices
    relations: Indices
    num_nodes: int
    num_relations: int

    @classmethod
    def undirected(cls, heads: Indices, kinds: Indices, tails: Indices, num_nodes: int) -> Edges:
        """Each triple in both directions under one relation, and a self-loop relation."""
        nodes = np.arange(num_nodes)
        _, kinds = np.unique(kinds, return_inverse=True)
        loop = int(kinds.max(initial=-1)) + 1
        senders, receivers = (
            np.concatenate([heads, tails, nodes]),
            np.concatenate([tails, heads, nodes]),
        )
        relations = np.concatenate([kinds, kinds, np.full(num_nodes, loop)])
        _, kept = np.unique(
            (receivers * (loop + 1) + relations) * num_nodes + senders, return_index=True
        )
        return cls(senders[kept], receivers[kept], relations[kept], num_nodes, loop + 1)

    def senders_to(self, targets: Indices) -> Indices:
        return np.unique(self.senders[np.isin(self.receivers, targets)])

    def between(self, sources: Indices, targets: Indices) -> tuple[Indices, Indices, Indices]:
        """The edges from sorted `sources` to sorted `targets`, and their ends' positions there."""
        kept = np.flatnonzero(np.isin(self.senders, sources) & np.isin(self.receivers, targets))
        return (
            kept,
            np.searchsorted(sources, self.senders[kept]),
            np.searchsorted(targets, self.receivers[kept]),
        )


class _Route(nn.Module):
    """Sums messages into their receivers, with a fixed weight on each edge."""

    weights: Tensor

    def __init__(self, pattern: SparsePattern, weights: np.ndarray) -> None:
        super().__init__()
        self.pattern = pattern
        self.register_buffer("weights", torch.from_numpy(weights).float(), persistent=False)

    def forward(self, messages: Tensor) -> Tensor:
        return self.pattern(self.weights, messages)


class _RelationalRoute(nn.Module):
    """Mixes the bases once for each (sender, relation), however many edges share that pair."""

    pair_relations: Tensor

    def __init__(
        self, edges: Edges, sources: Indices, targets: Indices, bases: int, mean: bool
    ) -> None:
        super().__init__()
        kept, senders, receivers = edges.between(sources, targets)
        pairs, pair_of_edge = np.unique(
            senders * edges.num_relations + edges.relations[kept], return_inverse=True
        )
        pair_senders, pair_relations = np.divmod(pairs, edges.num_relations)
        self.register_buffer("pair_relations", torch.from_numpy(pair_relations), persistent=False)
        self.mix = SparsePattern(
            np.repeat(np.arange(len(pairs)), bases),
            (pair_senders[:, None] * bases + np.arange(bases)).ravel(),
            (len(pairs), len(sources) * bases),
        )
        slots = edges.receivers * edges.num_relations + edges.relations
        weights = 1 / np.bincount(slots)[slots[kept]] if mean else np.ones(len(kept))
        self.route = _Route(
            SparsePattern(receivers, pair_of_edge, (len(targets), len(pairs))), weights
        )

    def forward(self, coefficients: Tensor, bases: Tensor) -> Tensor:
        mixture = coefficients.index_select(0, self.pair_relations).flatten()  # [pairs * bases]
        return self.route(self.mix(mixture, bases))


class RelationalEncoder(nn.Module):
    """R-GCN: `n_e = sum_r sum_j (1 / Z_er) sum_b a_rb V_b[j] + W_0[e] + bias`."""

    def __init__(
        self, edges: Edges, targets: Indices, dim: int, bases: int, mean: bool = True
    ) -> None:
        super().__init__()
        self.edges, self.targets = edges, targets
        self.sources = edges.senders_to(targets)
        self.route = _RelationalRoute(edges, self.sources, targets, bases, mean)
        bound = (6 / (edges.num_nodes + dim)) ** 0.5  # Glorot's, for a table of all nodes
        # Row `source * bases + b` is V_b[source].
        self.bases = nn.Parameter(
            torch.empty(len(self.sources) * bases, dim).uniform_(-bound, bound)
        )
        self.root = nn.Parameter(torch.empty(len(targets), dim).uniform_(-bound, bound))
        self.coefficients = nn.Parameter(
            nn.init.xavier_uniform_(torch.empty(edges.num_relations, bases))
        )
        self.bias = nn.Parameter(torch.zeros(dim))

    def forward(self) -> Tensor:
        """[targets, dim]"""
        return self.route(self.coefficients, self.bases) + self.root + self.bias

    def all_nodes(self) -> Tensor:
        return _spread(self.edges, self.targets, self())


class DenseRelationalEncoder(nn.Module):
    """R-GCN over trained inputs `X`, with mean normalisation. It gives `R-GCN(X) + X`."""

    own_rows: Tensor
    target_nodes: Tensor
    slot_relations: Tensor

    def __init__(self, edges: Edges, targets: Indices, dim: int, bases: int) -> None:
        super().__init__()
        self.edges, self.targets = edges, targets
        self.sources = edges.senders_to(targets)
        kept, senders, receivers = edges.between(self.sources, targets)
        is_triple = edges.relations[kept] < edges.num_relations - 1  # `root` is the self-loop
        # A slot is one target's neighbours under one relation.
        slots, slot_of_edge, sizes = np.unique(
            (receivers * edges.num_relations + edges.relations[kept])[is_triple],
            return_inverse=True,
            return_counts=True,
        )
        shape = (len(slots), len(self.sources))
        self.means = _Route(
            SparsePattern(slot_of_edge, senders[is_triple], shape), 1 / sizes[slot_of_edge]
        )
        owners, relations = np.divmod(slots, edges.num_relations)
        self.mix = SparsePattern(
            (owners + len(targets) * np.arange(bases)[:, None]).ravel(),
            np.tile(np.arange(len(slots)), bases),
            (bases * len(targets), len(slots)),
        )
        own_rows = np.searchsorted(self.sources, targets)
        self.register_buffer("own_rows", torch.from_numpy(own_rows), persistent=False)
        self.register_buffer("target_nodes", torch.from_numpy(targets), persistent=False)
        self.register_buffer("slot_relations", torch.from_numpy(relations), persistent=False)
        bound = (6 / (edges.num_nodes + dim)) ** 0.5  # Glorot's, for a table of all nodes
        self.inputs = nn.Parameter(torch.empty(len(self.sources), dim).uniform_(-bound, bound))
        self.bases = nn.Parameter(torch.empty(bases, dim, dim).uniform_(-1, 1) * (3 / dim) ** 0.5)
        self.coefficients = nn.Parameter(
            nn.init.xavier_uniform_(torch.empty(bases, edges.num_relations))
        )
        self.root = nn.Linear(dim, dim)

    def forward(self) -> Tensor:
        """[targets, dim]. Neighbours are summed before a basis maps them, once for each target."""
        with torch.autocast(self.inputs.device.type, enabled=False):
            mixture = self.coefficients.index_select(1, self.slot_relations).flatten()
            sums = self.mix(mixture, self.means(self.inputs)).unflatten(0, (len(self.bases), -1))
            own = self.inputs.index_select(0, self.own_rows)
            return torch.addbmm(self.root(own) + own, sums, self.bases)

    def rows_of(self, nodes: Tensor) -> Tensor:
        """Where these targets are in the output."""
        return torch.searchsorted(self.target_nodes, nodes)

    def all_nodes(self) -> Tensor:
        return _spread(self.edges, self.targets, self())


@torch.no_grad()
def _spread(edges: Edges, targets: Indices, trained: Tensor) -> Tensor:
    """The targets' vectors, and for any other node the mean of its neighbours among them.

    The equation would give such a node noise, as training never fitted what flows into it.
    """
    nodes = np.arange(edges.num_nodes)
    _, senders, receivers = edges.between(targets, nodes)
    pattern = SparsePattern(receivers, senders, (len(nodes), len(targets)))
    means = _Route(pattern, 1 / np.bincount(receivers)[receivers])(trained.detach())
    return means.index_copy(0, torch.from_numpy(targets), trained)


class WordEncoder(nn.Module):
    """GCN: `D^-1/2 A D^-1/2 V_0 W`, then KGSF's paper's relu or its code's bias."""

    def __init__(self, edges: Edges, targets: Indices, dim: int, relu: bool) -> None:
        super().__init__()
        self.edges, self.relu = edges, relu
        self.sources = edges.senders_to(targets)
        self.route = self._route_to(targets)
        self.embeddings = nn.Parameter(torch.randn(len(self.sources), dim) * dim**-0.5)
        self.linear = nn.Linear(dim, dim, bias=not relu)
        nn.init.xavier_uniform_(self.linear.weight)
        if not relu:
            nn.init.zeros_(self.linear.bias)

    def forward(self, rows: Tensor) -> Tensor:
        """[rows, dim], for these positions among the targets."""
        return self._finish(self.route(self.embeddings).index_select(0, rows))

    @torch.no_grad()
    def all_nodes(self) -> Tensor:
        return self._finish(self._route_to(np.arange(self.edges.num_nodes))(self.embeddings))

    def _finish(self, sums: Tensor) -> Tensor:
        vectors = self.linear(sums)
        return vectors.relu() if self.relu else vectors

    def _route_to(self, targets: Indices) -> _Route:
        edges = self.edges
        kept, senders, receivers = edges.between(self.sources, targets)
        degrees = np.bincount(edges.receivers)
        weights = (degrees[edges.senders[kept]] * degrees[edges.receivers[kept]]) ** -0.5
        return _Route(SparsePattern(receivers, senders, (len(targets), len(self.sources))), weights)


class FixedVectors(nn.Module):
    """Stands in for a trained encoder: its output for all nodes is a fraction of its size."""

    vectors: Tensor

    def __init__(self, vectors: Tensor) -> None:
        super().__init__()
        self.register_buffer("vectors", vectors)

    def forward(self, rows: Tensor | None = None) -> Tensor:
        return self.vectors if rows is None else self.vectors.index_select(0, rows)

    def rows_of(self, nodes: Tensor) -> Tensor:
        return nodes
