"""KBRD's recommender (Chen et al., EMNLP 2019)."""

from typing import ClassVar

import torch
from torch import Tensor, nn

from talkrec.models.base import TrainingData
from talkrec.models.graph_recommender import (
    GraphRecommender,
    GraphRecommenderConfig,
)
from talkrec.models.neural_recommender import Batch, ScoringNetwork
from talkrec.nn.graph_encoders import FixedVectors
from talkrec.nn.pooling import AttentionPool, rows_in


class KBRDNetwork(ScoringNetwork):
    """`t_u = Pool(N[E_c])`; scores are `N t_u + b`, over the items alone."""

    def __init__(self, entities: nn.Module, dim: int, num_items: int) -> None:
        super().__init__()
        self.entities = entities
        self.pool = AttentionPool(dim)
        self.item_bias = nn.Parameter(torch.zeros(num_items))

    def scores(self, batch: Batch) -> Tensor:
        nodes = self.entities()
        # With nothing named, the taste is zero and the bias ranks alone.
        return torch.addmm(self.item_bias, self.taste(nodes, batch), nodes[: len(self.item_bias)].T)

    def taste(self, nodes: Tensor, batch: Batch) -> Tensor:
        return self.pool(rows_in(nodes), batch.entities)


class KBRD(GraphRecommender):
    """KBRD: pools the R-GCN vectors of the items and entities named so far."""

    Config: ClassVar[type[GraphRecommenderConfig]] = GraphRecommenderConfig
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

    def build(self, batch: Batch, data: TrainingData) -> tuple[ScoringNetwork, Batch]:
        encoder, entities = self.entity_encoder(batch.entities)
        return self.network_on(encoder), batch._replace(entities=entities)

    def rebuild(self, weights: dict[str, Tensor]) -> ScoringNetwork:
        return self.network_on(FixedVectors(weights["entities.vectors"]))

    def network_on(self, entities: nn.Module) -> KBRDNetwork:
        return KBRDNetwork(entities, self.config.dim, self.graph.num_items)
