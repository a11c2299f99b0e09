"""The taste network's weights and loss, for training."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from talkrec.models.hybrid.taste_equation import AGES, HEADS, Prompts, chances
from talkrec.nn.arithmetic import in_torch
from talkrec.nn.bags import Bags
from talkrec.nn.sparse import SparsePattern

REPEAT_WIDTH = 16
SLOTS = 4 * AGES


class Lesson(NamedTuple):
    prompts: Prompts
    targets: Bags
    weights: Tensor
    """For each prompt."""
    chats: Bags
    """The prompts of each conversation."""


class Composed(nn.Module):
    """Vectors made of parts, so that a row with few examples borrows from those like it."""

    features: Tensor
    link_weights: Tensor

    def __init__(self, features: Tensor, links: Sequence[Sequence[int]], dim: int) -> None:
        """A row is a map of its fixed `features`, plus the vectors of the parts that it links."""
        super().__init__()
        bags = Bags.of(links)
        parts = int(bags.values.max()) + 1
        self.parts = nn.Parameter(torch.randn(parts, dim) * 0.03)
        self.projection = nn.Linear(features.shape[1], dim, bias=False)
        self.links = SparsePattern(bags.owners.numpy(), bags.values.numpy(), (len(features), parts))
        self.register_buffer("features", features, persistent=False)
        self.register_buffer("link_weights", bags.sizes()[bags.owners] ** -0.5, persistent=False)

    def forward(self) -> Tensor:
        return self.projection(self.features) + self.links(self.link_weights, self.parts)


class TasteNetwork(nn.Module):
    def __init__(self, nodes: nn.Module, words: nn.Module, items: int, dim: int) -> None:
        super().__init__()
        self.nodes, self.words = nodes, words
        self.item_bias = nn.Parameter(torch.zeros(items))
        self.word_gate = nn.Linear(dim, 1)
        self.turn_key = nn.Linear(dim, 1)
        self.turn_slots = nn.Parameter(torch.zeros(SLOTS))
        self.mention_key = nn.Linear(2 * dim, HEADS + REPEAT_WIDTH)
        self.reaction = nn.Linear(dim, HEADS + REPEAT_WIDTH)
        self.mention_slots = nn.Parameter(torch.zeros(SLOTS, HEADS + REPEAT_WIDTH))
        self.repeat = nn.Linear(REPEAT_WIDTH, 1)

    def weights(self) -> dict[str, Tensor]:
        """With each composed table worked out."""
        own = {
            name: weights
            for name, weights in self.named_parameters()
            if not name.startswith(("nodes.", "words."))
        }
        return own | {"nodes.vectors": self.nodes(), "words.vectors": self.words()}

    def forward(self, lesson: Lesson) -> Tensor:
        """[conversations]"""
        predicted = chances(lesson.prompts, self.weights(), in_torch(self.training))
        losses = -(lesson.targets.pick(predicted) + 1e-12).log()
        return lesson.chats.total(lesson.targets.total(losses) * lesson.weights)
