"""The network that learns from chats which item comes next."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from talkrec.nn.bags import Bags
from talkrec.nn.pooling import bag_softmax
from talkrec.nn.sparse import Indices, SparsePattern

AGES = 12
WINDOW = 40
HEADS = 2


class Script(NamedTuple):
    """The turns of some conversations, one conversation after another."""

    words: Bags
    nodes: Bags
    by_user: Indices

    def select(self, turns: Indices) -> "Script":
        return Script(self.words.select(turns), self.nodes.select(turns), self.by_user[turns])


class Prompts(NamedTuple):
    """Points in a script at which to predict. Each turn is encoded once, however many see it."""

    words: Bags
    nodes: Bags
    seen_turns: Bags
    turn_slots: Tensor
    """Speaker and age of each seen turn, as one number."""
    seen_mentions: Bags
    mention_slots: Tensor
    last_turns: Tensor

    @classmethod
    def of(cls, script: Script, starts: Indices, ends: Indices) -> Self:
        """Each prompt sees the turns from its start to before its end, of which it has some."""
        starts = np.maximum(starts, ends - WINDOW)
        offsets = np.append(script.nodes.offsets.numpy(), len(script.nodes.values))
        turns = Bags.of_ranges(starts, ends)
        mentions = Bags.of_ranges(offsets[starts], offsets[ends])

        def slots(seen: Bags, turn_of: Indices) -> Tensor:
            ages = np.minimum(ends[seen.owners.numpy()] - 1 - turn_of, AGES - 1)
            return torch.from_numpy(script.by_user[turn_of] * AGES + ages)

        mention_turns = script.nodes.owners.numpy()[mentions.values.numpy()]
        return cls(
            *(script.words, script.nodes, turns, slots(turns, turns.values.numpy())),
            *(mentions, slots(mentions, mention_turns), torch.from_numpy(ends - 1)),
        )


class Lesson(NamedTuple):
    prompts: Prompts
    targets: Bags
    weights: Tensor
    """For each target."""
    chats: Bags
    """The prompts of each conversation."""


class Composed(nn.Module):
    """Vectors made of parts, so that a row with few examples borrows from those like it."""

    features: Tensor
    link_weights: Tensor

    def __init__(self, features: Tensor, links: Sequence[Sequence[int]], dim: int) -> None:
        """Each row has its own vector, a map of its fixed `features`, and its links' vectors."""
        super().__init__()
        bags = Bags.of(links)
        parts = int(bags.values.max()) + 1 if len(bags.values) else 1
        self.own = nn.Parameter(torch.randn(len(features), dim) * 0.03)
        self.parts = nn.Parameter(torch.randn(parts, dim) * 0.03)
        self.projection = nn.Linear(features.shape[1], dim, bias=False)
        self.links = SparsePattern(bags.owners.numpy(), bags.values.numpy(), (len(features), parts))
        self.register_buffer("features", features, persistent=False)
        self.register_buffer("link_weights", bags.sizes()[bags.owners] ** -0.5, persistent=False)

    def forward(self) -> Tensor:
        return self.own + self.projection(self.features) + self.links(self.link_weights, self.parts)


class TasteNetwork(nn.Module):
    """Attends to what was named and to what was said, by speaker, age and wording."""

    def __init__(self, nodes: nn.Module, words: nn.Module, items: int, dim: int) -> None:
        super().__init__()
        self.nodes, self.words = nodes, words
        self.item_bias = nn.Parameter(torch.zeros(items))
        self.word_gate = nn.Linear(dim, 1)
        self.turn_key = nn.Linear(dim, 1)
        self.mention_key = nn.Linear(2 * dim, HEADS + 1)
        self.reaction = nn.Linear(dim, HEADS + 1)
        self.turn_slots = nn.Parameter(torch.zeros(2 * AGES))
        self.mention_slots = nn.Parameter(torch.zeros(2 * AGES, HEADS + 1))
        self.mix = nn.Sequential(
            nn.Linear((HEADS + 2) * dim, 2 * dim),
            nn.GELU(),
            nn.Dropout(0.3),
            nn.Linear(2 * dim, dim),
        )
        self.dropout = nn.Dropout(0.3)

    def scores(self, prompts: Prompts) -> Tensor:
        """[prompts, items]"""
        nodes, words = self.nodes(), self.words()
        gates = torch.sigmoid(self.word_gate(words))[:, 0].index_select(0, prompts.words.values)
        gates = F.dropout(gates, 0.1, self.training)
        turns = prompts.words.weighted_sum(words, gates)
        turns = turns * (prompts.words.total(gates)[:, None] + 1).rsqrt()  # [turns, dim]
        last = turns.index_select(0, prompts.last_turns)

        seen = prompts.seen_turns
        logits = self.turn_key(turns)[:, 0].index_select(0, seen.values)
        logits = logits + 3 * self.turn_slots.index_select(0, prompts.turn_slots)
        said = seen.weighted_sum(self.dropout(turns), bag_softmax(logits, seen))

        # A mention's weight comes from its node, its turn's words and the latest turn's words.
        # The last column is not a head: it is how much likelier the item is to be named again.
        seen = prompts.seen_mentions
        mentions = self.dropout(nodes.index_select(0, prompts.nodes.values))
        keys = self.mention_key(
            torch.cat([mentions, turns.index_select(0, prompts.nodes.owners)], 1)
        )
        logits = keys.index_select(0, seen.values) + self.reaction(last).index_select(
            0, seen.owners
        )
        logits = logits + 3 * self.mention_slots.index_select(0, prompts.mention_slots)
        named = []
        for head in range(HEADS):
            weights = logits[:, head].clamp(max=30).exp()
            weights = weights / (seen.total(weights) + 0.4).index_select(0, seen.owners)
            named.append(seen.weighted_sum(mentions, weights))

        taste = said + sum(named) / HEADS + self.mix(torch.cat([*named, said, last], 1))
        items = len(self.item_bias)
        scores = torch.addmm(self.item_bias, F.dropout(taste, 0.1, self.training), nodes[:items].T)
        repeats = prompts.nodes.values.index_select(0, seen.values)
        places = seen.owners * items + repeats.clamp(max=items - 1)
        return (
            scores.view(-1)
            .index_add_(0, places, logits[:, HEADS] * (repeats < items))
            .view(-1, items)
        )

    def forward(self, lesson: Lesson) -> Tensor:
        """[conversations]"""
        chances = lesson.targets.pick(self.scores(lesson.prompts).log_softmax(1))
        return -lesson.chats.total(lesson.targets.total(chances * lesson.weights))
