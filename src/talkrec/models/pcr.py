"""PCR (Shang and Zhao): KBRD, with the items of the user's earlier conversations."""

import math
from collections.abc import Sequence
from typing import Annotated, Literal

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional as F

from talkrec.data.context import MAX_HISTORY, Context
from talkrec.models.base import TrainingData
from talkrec.models.kbrd import KBRD, KBRDConfig, KBRDNetwork
from talkrec.models.neural.recommender import Batch, ScoringNetwork
from talkrec.models.stages import Runner
from talkrec.nn.bags import Bags
from talkrec.nn.pooling import rows_in


class PCRConfig(KBRDConfig):
    score: Literal["bilinear", "dot", "scaled_dot", "cosine"] = "bilinear"
    """How an entity of this conversation weighs an item of the history."""
    pooling: Literal["hierarchical", "flat", "attended_history", "history"] = "hierarchical"
    """The history as one row beside the entities, or as many; or alone, attended or not."""
    history: Annotated[int, Field(ge=1, le=MAX_HISTORY)] = 40
    """How many of the user's latest conversations are read."""
    history_map: bool = True
    """Beside the entities, the history passes through a learnt map. The paper has none."""


class PCRNetwork(KBRDNetwork):
    """Without history it is exactly KBRD. With no entities, `t_u = Pool(M_h)`."""

    def __init__(self, entities: nn.Module, config: PCRConfig, num_items: int) -> None:
        super().__init__(entities, config.dim, num_items)
        self.config = config
        is_bilinear = config.score == "bilinear" and config.pooling != "history"
        self.bilinear = (
            nn.Linear(config.dim, config.dim, bias=False) if is_bilinear else nn.Identity()
        )
        self.map: nn.Linear | None = None
        if config.history_map and config.pooling in ("hierarchical", "flat"):
            self.map = nn.Linear(config.dim, config.dim, bias=False)
            nn.init.zeros_(self.map.weight)

    def taste(self, nodes: Tensor, batch: Batch) -> Tensor:
        entities, history, pooling = batch.entities, batch.history, self.config.pooling
        if pooling == "history":
            return self.pool(rows_in(nodes), history)
        # A history names its user, so the item vectors would overfit if they learnt from it.
        past = nodes if self.map is None else nodes.detach()
        has_history = history.sizes() > 0
        has_both = has_history & (entities.sizes() > 0)
        queries = entities.only(has_both)
        attended = self.attended(past, queries, history.only(has_both))  # M_hc
        in_attended = queries._replace(values=torch.arange(len(attended), device=nodes.device))
        rows = self.pool(rows_in(past), history.only(~has_both))  # [turns, dim]
        members = Bags.one_each(len(rows), rows.device)
        if pooling == "flat":
            members = members.only(has_history & ~has_both).joined(in_attended.shifted(len(rows)))
            rows = torch.cat([rows, attended])
        else:
            members = members.only(has_history)
            rows = rows + self.pool(rows_in(attended), in_attended)  # t_h
        if pooling == "attended_history":
            return rows
        rows = rows if self.map is None else self.map(rows)
        # New rows are numbered after the nodes, so that one pooling takes both kinds.
        members = members.shifted(len(nodes)).joined(entities)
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
    presets = {  # noqa: RUF012
        "paper": {
            **KBRD.presets["paper"],
            "batch_size": 2048,
            "reply_batch_size": 32,
            "history_map": False,
        }
    }

    def fit(self, data: TrainingData, runner: Runner) -> None:
        if not any(chat.history for chat in data.train):
            runner.note("No user has two conversations, so PCR has no history to learn from.")
        super().fit(data, runner)

    def history_in(self, context: Context) -> Sequence[int]:
        earlier = context.history[-self.config.history :]
        return sorted({item for turns in earlier for turn in turns for item in turn.items})

    def rebuild(self, weights: dict[str, Tensor]) -> ScoringNetwork:
        # A folder whose settings do not name the map has none.
        self.config = self.config.model_copy(update={"history_map": "map.weight" in weights})
        return super().rebuild(weights)

    def network_on(self, entities: nn.Module) -> PCRNetwork:
        return PCRNetwork(entities, self.config, self.graph.num_items)
