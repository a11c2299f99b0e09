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
REPEAT_WIDTH = 16
SLOTS = 4 * AGES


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
    """The kind of prompt, and the speaker and age of each seen turn, as one number."""
    seen_mentions: Bags
    mention_slots: Tensor
    last_turns: Tensor

    @classmethod
    def of(cls, script: Script, starts: Indices, turns: Indices, sees_words: Indices) -> Self:
        """Each prompt is for one of `turns`, and sees the turns from its start up to that one.

        Where `sees_words` is 1, it also sees that turn's words, though not its mentions.
        """
        ends = turns + sees_words
        starts = np.maximum(starts, turns - WINDOW)
        offsets = np.append(script.nodes.offsets.numpy(), len(script.nodes.values))
        seen = Bags.of_ranges(starts, ends)
        mentions = Bags.of_ranges(offsets[starts], offsets[turns])

        def slots(bags: Bags, turn_of: Indices) -> Tensor:
            prompts = bags.owners.numpy()
            ages = np.minimum(ends[prompts] - 1 - turn_of, AGES - 1)
            return torch.from_numpy(
                (2 * sees_words[prompts] + script.by_user[turn_of]) * AGES + ages
            )

        mention_turns = script.nodes.owners.numpy()[mentions.values.numpy()]
        return cls(
            words=script.words,
            nodes=script.nodes,
            seen_turns=seen,
            turn_slots=slots(seen, seen.values.numpy()),
            seen_mentions=mentions,
            mention_slots=slots(mentions, mention_turns),
            last_turns=torch.from_numpy(ends - 1),
        )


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
    """Attends to what was named and to what was said, by speaker, age and wording.

    The next item is either a new one, near the resulting taste, or one that is named again.
    Constant factors let the small tables learn faster than the rest.
    """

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
        self.dropout = nn.Dropout(0.3)

    def chances(self, prompts: Prompts) -> Tensor:
        """[prompts, items]"""
        nodes, items = self.nodes(), len(self.item_bias)
        turns = self._turns(prompts.words)
        seen = prompts.seen_turns
        logits = self.turn_key(turns)[:, 0].index_select(0, seen.values)
        logits = logits + 3 * self.turn_slots.index_select(0, prompts.turn_slots)
        taste = seen.weighted_sum(self.dropout(turns), bag_softmax(logits, seen))

        # A mention's weight comes from its node, its turn's words and the latest turn's words.
        seen = prompts.seen_mentions
        mentions = self.dropout(nodes.index_select(0, prompts.nodes.values))
        own_turns = turns.index_select(0, prompts.nodes.owners)
        keys = self.mention_key(torch.cat([mentions, own_turns], 1)).index_select(0, seen.values)
        reactions = self.reaction(turns.index_select(0, prompts.last_turns))
        keys = keys + reactions.index_select(0, seen.owners)
        keys = keys + 3 * self.mention_slots.index_select(0, prompts.mention_slots)
        for head in range(HEADS):
            weights, _ = _softmax_with_none(keys[:, head] + 1, seen)
            taste = taste + seen.weighted_sum(mentions, weights) / HEADS
        scores = torch.addmm(
            4 * self.item_bias, F.dropout(taste, 0.1, self.training), nodes[:items].T
        )

        named = prompts.nodes.values.index_select(0, seen.values)
        logits = self.repeat(keys[:, HEADS:].tanh())[:, 0] - 3
        repeats, new = _softmax_with_none(logits.masked_fill(named >= items, -torch.inf), seen)
        chances = (scores.softmax(1) * new[:, None]).flatten()
        places = seen.owners * items + named.clamp(max=items - 1)
        return chances.index_add_(0, places, repeats).view(-1, items)

    def forward(self, lesson: Lesson) -> Tensor:
        """[conversations]"""
        losses = -(lesson.targets.pick(self.chances(lesson.prompts)) + 1e-12).log()
        return lesson.chats.total(lesson.targets.total(losses) * lesson.weights)

    def _turns(self, words: Bags) -> Tensor:
        """[turns, dim]: a gated sum of each turn's words."""
        vectors = self.words()
        gates = torch.sigmoid(self.word_gate(vectors))[:, 0].index_select(0, words.values)
        gates = F.dropout(gates, 0.1, self.training)
        return words.weighted_sum(vectors, gates) * (words.total(gates)[:, None] + 1).rsqrt()


def _softmax_with_none(logits: Tensor, bags: Bags) -> tuple[Tensor, Tensor]:
    """Each entry's share of its bag, and the share left to none of them, whose logit is 0."""
    weights = logits.clamp(max=30).exp()
    left = 1 / (bags.total(weights) + 1)
    return weights * left.index_select(0, bags.owners), left
