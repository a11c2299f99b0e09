"""What the taste network reads of a conversation, and how it turns that into chances."""

from collections.abc import Mapping
from typing import Any, NamedTuple, Self

import numpy as np

from talkrec.nn.arithmetic import Arithmetic, Array
from talkrec.nn.lists import Indices, Lists

AGES = 12
WINDOW = 40
HEADS = 2
DROPOUT, LIGHT_DROPOUT = 0.3, 0.1

type Ragged = Any
"""`Lists` or `Bags`."""


class Script(NamedTuple):
    """The turns of some conversations, one conversation after another."""

    words: Lists
    nodes: Lists
    by_user: Indices

    def select(self, turns: Indices) -> Script:
        return Script(self.words.select(turns), self.nodes.select(turns), self.by_user[turns])


class Prompts(NamedTuple):
    """Points in a script at which to predict. Each turn is encoded once, however many see it."""

    words: Ragged
    nodes: Ragged
    seen_turns: Ragged
    turn_slots: Array
    """The kind of prompt, and the speaker and age of each seen turn, as one number."""
    seen_mentions: Ragged
    mention_slots: Array
    last_turns: Array

    @classmethod
    def of(cls, script: Script, starts: Indices, turns: Indices, sees_words: Indices) -> Self:
        """Each prompt is for one of `turns`, and sees the turns from its start up to that one.

        Where `sees_words` is 1, it also sees that turn's words, though not its mentions.
        """
        ends = turns + sees_words
        starts = np.maximum(starts, turns - WINDOW)
        bounds = script.nodes.bounds()
        seen = Lists.of_ranges(starts, ends)
        mentions = Lists.of_ranges(bounds[starts], bounds[turns])

        def slots(prompts: Indices, turn_of: Indices) -> Indices:
            ages = np.minimum(ends[prompts] - 1 - turn_of, AGES - 1)
            return (2 * sees_words[prompts] + script.by_user[turn_of]) * AGES + ages

        return cls(
            words=script.words,
            nodes=script.nodes,
            seen_turns=seen,
            turn_slots=slots(seen.owners, seen.values),
            seen_mentions=mentions,
            mention_slots=slots(mentions.owners, script.nodes.owners[mentions.values]),
            last_turns=ends - 1,
        )


def chances(prompts: Prompts, weights: Mapping[str, Array], arithmetic: Arithmetic) -> Array:
    """[prompts, items]. Attends to what was named and said, by speaker, age and wording.

    The next item is either a new one, near the resulting taste, or one that is named again.
    Constant factors let the small tables learn faster than the rest.
    """
    library, rows, dropout = arithmetic.library, arithmetic.rows, arithmetic.dropout
    nodes, items = weights["nodes.vectors"], len(weights["item_bias"])

    def layer(name: str, inputs: Array) -> Array:
        return arithmetic.affine(inputs, weights[f"{name}.weight"], weights[f"{name}.bias"])

    def softmax_with_none(logits: Array, bags: Ragged) -> tuple[Array, Array]:
        """Each entry's share of its bag, and the share left to none of them, whose logit is 0."""
        odds = library.exp(logits.clip(max=30))
        left = 1 / (bags.total(odds) + 1)
        return odds * rows(left, bags.owners), left

    # [turns, dim]: a gated sum of each turn's words.
    words, vectors = prompts.words, weights["words.vectors"]
    gates = (library.tanh(layer("word_gate", vectors)[:, 0] / 2) + 1) / 2  # the logistic function
    gates = dropout(rows(gates, words.values), LIGHT_DROPOUT)
    turns = words.weighted_sum(vectors, gates) * (words.total(gates)[:, None] + 1) ** -0.5

    seen = prompts.seen_turns
    logits = rows(layer("turn_key", turns)[:, 0], seen.values)
    logits = logits + 3 * rows(weights["turn_slots"], prompts.turn_slots)
    odds = library.exp(logits - rows(seen.peaks(logits), seen.owners))
    taste = seen.weighted_sum(dropout(turns, DROPOUT), odds / rows(seen.total(odds), seen.owners))

    # A mention's weight comes from its node, its turn's words and the latest turn's words.
    seen = prompts.seen_mentions
    mentions = dropout(rows(nodes, prompts.nodes.values), DROPOUT)
    in_turns = library.concatenate([mentions, rows(turns, prompts.nodes.owners)], 1)
    keys = rows(layer("mention_key", in_turns), seen.values)
    keys = keys + rows(layer("reaction", rows(turns, prompts.last_turns)), seen.owners)
    keys = keys + 3 * rows(weights["mention_slots"], prompts.mention_slots)
    for head in range(HEADS):
        shares, _ = softmax_with_none(keys[:, head] + 1, seen)
        taste = taste + seen.weighted_sum(mentions, shares) / HEADS
    biases = 4 * weights["item_bias"]
    scores = arithmetic.affine(dropout(taste, LIGHT_DROPOUT), nodes[:items], biases)

    named = rows(prompts.nodes.values, seen.values)
    logits = layer("repeat", library.tanh(keys[:, HEADS:]))[:, 0] - 3
    repeats, new = softmax_with_none(library.where(named < items, logits, -np.inf), seen)
    as_new = (arithmetic.softmax(scores) * new[:, None]).reshape(-1)
    places = seen.owners * items + named.clip(max=items - 1)
    return arithmetic.added_at(as_new, places, repeats).reshape(-1, items)
