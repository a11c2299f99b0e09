"""What KBRD, KGSF and PCR share: the R-GCN over the entity graph."""

from typing import Annotated, Literal

import numpy as np
import torch
from pydantic import Field, NonNegativeInt

from talkrec.models.base import TrainingData
from talkrec.models.neural.recommender import NeuralRecommender, TrainingConfig
from talkrec.models.stages import Runner
from talkrec.nn.bags import Bags
from talkrec.nn.graph_encoders import Edges, FixedVectors, RelationalEncoder, WordEncoder
from talkrec.nn.lists import Indices


class GraphRecommenderConfig(TrainingConfig):
    dim: Annotated[int, Field(ge=1, le=4096)] = 128
    """Width of the node vectors."""
    bases: Annotated[int, Field(ge=1, le=128)] = 4
    """Basis tables that the relations share."""
    normalisation: Literal["mean", "sum"] = "mean"
    """How a node joins its neighbours under one relation."""
    min_relation_triples: NonNegativeInt = 0
    """Relations with fewer triples are dropped."""


class GraphRecommender(NeuralRecommender):
    """Its network's graph encoders are direct children, which become plain tables once trained."""

    config: GraphRecommenderConfig

    def fit(self, data: TrainingData, runner: Runner) -> None:
        super().fit(data, runner)
        for name, child in self.network.named_children():
            if isinstance(child, RelationalEncoder | WordEncoder):
                setattr(self.network, name, FixedVectors(child.all_nodes()))

    def entity_encoder(self, entities: Bags) -> tuple[RelationalEncoder, Bags]:
        """An encoder of the items and the mentioned entities. Items keep their numbers."""
        graph, config = self.graph, self.config
        kept = np.bincount(graph.kinds)[graph.kinds] >= config.min_relation_triples
        edges = Edges.undirected(
            graph.heads[kept], graph.kinds[kept], graph.tails[kept], graph.num_nodes
        )
        nodes, entities = renumbered(entities, always=np.arange(graph.num_items))
        mean = config.normalisation == "mean"
        return RelationalEncoder(edges, nodes, config.dim, config.bases, mean), entities


def renumbered(bags: Bags, always: Indices) -> tuple[Indices, Bags]:
    """The sorted nodes that are in the bags or in `always`, and the bags as positions in those."""
    nodes = np.union1d(always, bags.values.numpy())
    return nodes, bags._replace(
        values=torch.from_numpy(np.searchsorted(nodes, bags.values.numpy()))
    )
