"""KBRD (Chen et al., EMNLP 2019)."""

from collections.abc import Sequence
from functools import partial
from typing import Any, ClassVar

import torch
from pydantic import PositiveInt
from torch import Tensor, nn

from talkrec.data.context import Context
from talkrec.models import transformer
from talkrec.models.base import TrainingData
from talkrec.models.neural.graph_recommender import (
    GraphRecommender,
    GraphRecommenderConfig,
)
from talkrec.models.neural.recommender import VALIDATION_BATCH, Batch, ScoringNetwork
from talkrec.models.neural.reply_network import Head, Prompt, ReplyNetwork
from talkrec.models.neural.writer import NeuralWriter
from talkrec.models.transformer import (
    DecoderState,
    TransformerConfig,
    TransformerNetwork,
    biased_logits,
)
from talkrec.nn.graph_encoders import FixedVectors
from talkrec.nn.pooling import AttentionPool, rows_in

BIAS_HIDDEN = 512


class KBRDConfig(TransformerConfig, GraphRecommenderConfig):
    epochs: PositiveInt = 5
    """The most passes over the training chats."""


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


class VocabularyBias(TransformerNetwork):
    """`P(y_t) = softmax(Emb o_t + F(t_u))`: the user's taste favours some words."""

    def __init__(self, config: KBRDConfig, num_tokens: int) -> None:
        super().__init__(config, num_tokens)
        self.bias = nn.Sequential(
            nn.Linear(config.dim, BIAS_HIDDEN), nn.ReLU(), nn.Linear(BIAS_HIDDEN, num_tokens)
        )

    def start(self, prompt: Prompt) -> tuple[Any, Head]:
        cache = self.transformer.start([self.encoded(prompt)])
        state = DecoderState(cache, [self.bias(*prompt.knowledge)])
        return state, partial(biased_logits, self.transformer.embeddings)


class KBRD(NeuralWriter, GraphRecommender):
    """KBRD: pools the R-GCN vectors of the items and entities named so far."""

    Config: ClassVar[type[KBRDConfig]] = KBRDConfig
    config: KBRDConfig
    network: KBRDNetwork
    presets = {  # noqa: RUF012
        "paper": {
            **transformer.PAPER,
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

    def reply_network(self) -> ReplyNetwork:
        return VocabularyBias(self.config, len(self.reply_vocabulary))

    def knowledge_of(self, contexts: Sequence[Context]) -> list[Tensor]:
        parts = (
            self.inputs(contexts[start : start + VALIDATION_BATCH])
            for start in range(0, len(contexts), VALIDATION_BATCH)
        )
        return [torch.cat([self.network.taste(self.network.entities(), own) for own in parts])]
