"""PCR's recommender (Shang and Zhao): KBRD, with the items of the user's earlier conversations."""

import math
from collections.abc import Sequence
from typing import Annotated, Literal

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional as F

from talkrec.data.context import MAX_HISTORY, Context
from talkrec.models.base import TrainingData
from talkrec.models.graph_recommender import GraphRecommenderConfig
from talkrec.models.kbrd import KBRD, KBRDNetwork
from talkrec.models.neural_recommender import Batch
from talkrec.models.stages import Runner
from talkrec.nn.bags import Bags
from talkrec.nn.pooling import rows_in


class PCRConfig(GraphRecommenderConfig):
    score: Literal["bilinear", "dot", "scaled_dot", "cosine"] = "bilinear"
    """How an entity of this conversation weighs an item of the history."""
    pooling: Literal["hierarchical", "flat", "attended_history", "history"] = "hierarchical"
    """The history as one row beside the entities, or as many; or alone, attended or not."""
    history: Annotated[int, Field(ge=1, le=MAX_HISTORY)] = MAX_HISTORY
    """How many of the user's latest conversations are read."""


class PCRNetwork(KBRDNetwork):
    """Without history it is exactly KBRD. With no entities, `t_u = Pool(M_h)`."""

    def __init__(self, entities: nn.Module, config: PCRConfig, num_items: int) -> None:
        super().__init__(entities, config.dim, num_items)
        self.config = config
        is_bilinear = config.score == "bilinear" and config.pooling != "history"
        self.bilinear = (
            nn.Linear(config.dim, config.dim, bias=False) if is_bilinear else nn.Identity()
        )

    def taste(self, nodes: Tensor, batch: Batch) -> Tensor:
        entities, history, pooling = batch.entities, batch.history, self.config.pooling
        if pooling == "history":
            return self.pool(rows_in(nodes), history)
        has_both = (entities.sizes() > 0) & (history.sizes() > 0)
        queries = entities.only(has_both)
        rows = self.attended(nodes, queries, history.only(has_both))  # M_hc
        attended = queries._replace(values=torch.arange(len(rows), device=rows.device))
        if pooling != "flat":
            rows = self.pool(rows_in(rows), attended)  # t_h, [turns, dim]
            attended = Bags.one_each(len(rows), rows.device).only(has_both)
        # New rows are numbered after the nodes, so that one pooling takes both kinds.
        members = attended._replace(values=attended.values + len(nodes))
        members = members.joined(history.only(~has_both))
        if pooling != "attended_history":
            members = members.joined(entities)
        return self.pool(rows_in(torch.cat([nodes, rows])), members)

    def attended(self, nodes: Tensor, entities: Bags, history: Bags) -> Tensor:
        """[entries of `entities`, dim]: `softmax(M_c W M_h^T) M_h`, within each turn."""
        (asking, is_entity), (items, is_item) = entities.padded(), history.padded()
        queries = self.bilinear(F.embedding(asking, nodes))  # [turns with both, entities, dim]
        keys = values = F.embedding(items, nodes)  # [turns with both, items, dim]
        if self.config.score == "cosine":
            queries, keys = F.normalize(queries, dim=2), F.normalize(keys, dim=2)
        scale = 1 / math.sqrt(nodes.shape[1]) if self.config.score == "scaled_dot" else 1
        logits = (scale * queries @ keys.mT).masked_fill(~is_item[:, None], -torch.inf)
        return (logits.softmax(2) @ values)[is_entity]


class PCR(KBRD):
    """PCR: KBRD, with attention over the items of the user's earlier conversations."""

    Config = PCRConfig
    config: PCRConfig
    presets = {"paper": {**KBRD.presets["paper"], "batch_size": 2048}}  # noqa: RUF012

    def fit(self, data: TrainingData, runner: Runner) -> None:
        if not any(chat.history for chat in data.train):
            runner.note("No user has two conversations, so PCR has no history to learn from.")
        super().fit(data, runner)

    def history_in(self, context: Context) -> Sequence[int]:
        earlier = context.history[-self.config.history :]
        return sorted({item for turns in earlier for turn in turns for item in turn.items})

    def network_on(self, entities: nn.Module) -> PCRNetwork:
        return PCRNetwork(entities, self.config, self.graph.num_items)
