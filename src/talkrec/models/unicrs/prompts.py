"""The trained part of UniCRS: from words and entities to a prefix for each frozen layer."""

from typing import Any, Literal, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from talkrec.models.unicrs.config import UniCRSConfig
from talkrec.nn.bags import Bags
from talkrec.nn.frozen_gpt import FrozenGPT, Past
from talkrec.nn.graph_encoders import FixedVectors

# The sizes of an aligned start, chosen on ReDial's validation chats.
FAINT, NODE_SIZE, VALUE_GAIN = 0.1, 0.05, 10


class Reading(NamedTuple):
    """A batch of contexts, as both backbones see them."""

    tokens: Bags
    """The language model's."""
    words: Tensor
    """[words, encoder's width]: the text encoder's states, one context after another."""
    is_word: Tensor
    """[contexts, most words]"""
    entities: Bags
    targets: Bags


class Residual(nn.Module):
    """`x + W_2 relu(W_1 x + b_1) + b_2`"""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.inner, self.outer = nn.Linear(width, width // 2), nn.Linear(width // 2, width)

    def forward(self, rows: Tensor) -> Tensor:
        return rows + self.outer(self.inner(rows).relu())

    def pass_through(self) -> None:
        nn.init.zeros_(self.outer.weight)
        nn.init.zeros_(self.outer.bias)


def fused(own: Tensor, other: Tensor, affinity: Tensor, is_other: Tensor, equations: str) -> Tensor:
    """Adds to each of `own` [contexts, rows, width] the other side's rows, by their affinity."""
    is_other = is_other[:, None]
    if equations == "code":
        scaled = affinity / own.shape[2]
        affinity = scaled.masked_fill(~is_other, torch.finfo(scaled.dtype).min).softmax(2)
    return own + (affinity * is_other) @ other


class Prompts(nn.Module):
    """One stage's whole prompt network. `nodes` gives `R-GCN(X_0) + X_0`."""

    def __init__(
        self,
        config: UniCRSConfig,
        nodes: Any,
        widths: tuple[int, int],
        layers: int,
        soft_tokens: int,
    ) -> None:
        super().__init__()
        word_width, width = widths
        self.config, self.nodes = config, nodes
        self.entity_block, self.entity_map = Residual(config.dim), nn.Linear(config.dim, width)
        self.word_block, self.word_map = Residual(word_width), nn.Linear(word_width, width)
        self.affinity = nn.Linear(width, width, bias=False)
        if config.equations == "paper":
            # With nothing to normalise it, the usual size would swamp both sides from the start.
            nn.init.normal_(self.affinity.weight, std=width**-1.5)
        self.soft, self.soft_block = nn.Parameter(torch.randn(soft_tokens, width)), Residual(width)
        self.prefix_block = Residual(width)
        self.prefixes: Any = nn.ModuleList(nn.Linear(width, 2 * width) for _ in range(layers))

    @torch.no_grad()
    def align(self, gpt: FrozenGPT) -> None:
        """Sets the weights so that from the first step `h` leans towards the entities named.

        The top layer's values undo the rotation in its output map, and all that could drown them
        starts near zero. From random weights, a CPU's few steps learn only popularity.
        """
        for block in self.modules():
            if isinstance(block, Residual):
                block.pass_through()
        for layer in (self.entity_map, self.word_map, self.nodes.root):
            layer.bias.zero_()
        self.word_map.weight.mul_(FAINT)
        self.nodes.inputs.normal_(std=NODE_SIZE)
        *lower, top = self.prefixes
        for prefix in lower:
            prefix.weight.mul_(FAINT)
        left, _, right = torch.linalg.svd(gpt.gpt.h[len(lower)].attn.c_proj.weight.float())
        top.weight[gpt.width :] = VALUE_GAIN * left @ right
        top.bias[gpt.width :] = 0

    @torch.no_grad()
    def start_from(self, pretrained: Prompts) -> None:
        self._take(pretrained, but=("soft",))
        if self.config.start == "aligned":
            self.soft.mul_(0.02)  # at full size they would drown the entities
            self.soft_block.pass_through()

    @torch.no_grad()
    def start_replies_from(self, pretrained: Prompts) -> None:
        """Aligned prefixes overwrite the language model's state, so replies start their own."""
        if self.config.start == "random":
            self._take(pretrained, but=("soft",))
            return
        self._take(pretrained, but=("soft", "prefix"))
        for weights in self.prefixes.parameters():
            weights.mul_(FAINT)

    def fix_nodes(self) -> None:
        """Once trained, the R-GCN becomes a table of its output for all nodes."""
        self.nodes = FixedVectors(self.nodes.all_nodes())

    def _take(self, other: Prompts, but: tuple[str, ...]) -> None:
        learnt = {name: own for name, own in other.state_dict().items() if not name.startswith(but)}
        self.load_state_dict(learnt, strict=False)  # it may have fewer layers

    def past(self, nodes: Tensor, reading: Reading, side: Literal["words", "entities"]) -> Past:
        """The soft tokens and then one side's fused rows, as each layer's keys and values."""
        rows, is_row = self.rows(nodes, reading, side)
        contexts, count = len(is_row), len(self.soft)
        hidden = self.prefix_block(torch.cat([self.soft_block(self.soft), rows[is_row]]))
        # The soft tokens are mapped once for the batch, and padding not at all.
        soft = torch.arange(count, device=rows.device).expand(contexts, -1)
        own = (count + is_row.flatten().cumsum(0) - 1).clamp(min=0).view_as(is_row)
        sources = torch.cat([soft, own], 1)[:, : None if len(hidden) else 0]
        is_real = torch.cat([is_row.new_ones(contexts, count), is_row], 1)[:, : sources.shape[1]]
        layers = [F.embedding(sources, layer(hidden)) for layer in self.prefixes]
        return Past.of_prefix(layers, is_real)

    def entities(self, nodes: Tensor, reading: Reading) -> tuple[Tensor, Tensor]:
        """`E` [contexts, rows, width], and which rows are real."""
        named, is_entity = reading.entities.padded(keep_empty=True)
        vectors = F.embedding(self.nodes.rows_of(named), nodes)
        return self.entity_map(self.entity_block(vectors)), is_entity

    def rows(
        self, nodes: Tensor, reading: Reading, side: Literal["words", "entities"]
    ) -> tuple[Tensor, Tensor]:
        """`T~` or `E~` [contexts, rows, width], and which rows are real."""
        entities, is_entity = self.entities(nodes, reading)
        if side == "entities" and not self.config.fusion:
            return entities, is_entity
        is_word, flat = reading.is_word, self.word_map(self.word_block(reading.words.float()))
        words = flat.new_zeros(*is_word.shape, flat.shape[1]).masked_scatter(
            is_word[..., None], flat
        )
        if not self.config.fusion:
            return words, is_word
        affinity, equations = words @ self.affinity(entities).mT, self.config.equations
        if side == "words":
            return fused(words, entities, affinity, is_entity, equations), is_word
        return fused(entities, words, affinity.mT, is_word, equations), is_entity

    def scores(self, nodes: Tensor, states: Tensor) -> Tensor:
        """`H h`, less a term that all nodes share. `H`'s wide last map is applied to `h`."""
        return (states @ self.entity_map.weight @ self.entity_block(nodes).T).float()
