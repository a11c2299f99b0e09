"""KBRD's recommender (Chen et al., EMNLP 2019)."""

import torch
from torch import Tensor, nn

from talkrec.models.base import TrainingData
from talkrec.models.graph_recommender import (
    Batch,
    GraphNetwork,
    GraphRecommender,
    GraphRecommenderConfig,
)
from talkrec.nn.graph_encoders import FixedVectors
from talkrec.nn.losses import cross_entropy
from talkrec.nn.pooling import AttentionPool, rows_in


class KBRDNetwork(GraphNetwork):
    """`t_u = Pool(N[E_c])`; scores are `N t_u + b`, over the items alone."""

    def __init__(self, entities: nn.Module, dim: int, num_items: int) -> None:
        super().__init__()
        self.entities = entities
        self.pool = AttentionPool(dim)
        self.item_bias = nn.Parameter(torch.zeros(num_items))

    def scores(self, batch: Batch) -> Tensor:
        nodes = self.entities()
        # With nothing named, the taste is zero and the bias ranks alone.
        taste = self.pool(rows_in(nodes), batch.entities)
        return torch.addmm(self.item_bias, taste, nodes[: len(self.item_bias)].T)

    def forward(self, batch: Batch) -> Tensor:
        return cross_entropy(self.scores(batch), batch.targets)


class KBRD(GraphRecommender):
    """KBRD: pools the R-GCN vectors of the items and entities named so far."""

    Config = GraphRecommenderConfig
    presets = {  # noqa: RUF012
        "paper": {
            "bases": 8,
            "min_relation_triples": 501,  # over 1,000 edges, counting both directions
            "targets": "assistant",
            "epochs": 50,
            "patience": 5,
            "stop_on": "loss",
            "batch_size": 256,
            "learning_rate": 3e-3,
            "catch_up_epochs": 0,
        }
    }

    def build(self, batch: Batch, data: TrainingData) -> tuple[GraphNetwork, Batch]:
        encoder, entities = self.entity_encoder(batch.entities)
        network = KBRDNetwork(encoder, self.config.dim, self.graph.num_items)
        return network, batch._replace(entities=entities)

    def rebuild(self, weights: dict[str, Tensor]) -> GraphNetwork:
        vectors = FixedVectors(weights["entities.vectors"])
        return KBRDNetwork(vectors, self.config.dim, self.graph.num_items)
