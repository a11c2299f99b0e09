"""Scenes as padded tensors, and the layers that read them for every network."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional as F

from talkrec.models.grounded.config import EmbeddingConfig, GroundedConfig
from talkrec.models.grounded.scenes import Numbering, Scene, Symbols
from talkrec.nn.bags import Bags
from talkrec.text.phrases import NAMES_KEPT
from talkrec.text.templates import ASSISTANT, END, PADDING, UNKNOWN, USER

CUE_STEPS = 16
"""A cue is 0 for what was never said, and otherwise 1 more than the turns since, up to this."""
CUE_KINDS = 4


class Sheet(NamedTuple):
    """One scene in numbers."""

    said: NDArray[np.int32]
    """[tokens, 3]: the token, its speaker, and the turns since. A turn opens with its speaker."""
    facts: NDArray[np.int32]
    """[facts, 9]: see `Batch`."""
    reply: NDArray[np.int32]

    def without_cues(self) -> Sheet:
        return self._replace(facts=np.pad(self.facts[:, :-CUE_KINDS], ((0, 0), (0, CUE_KINDS))))


class Batch(NamedTuple):
    """Padded with zeros. Keys have the numbers of their own scene's `Numbering`."""

    words: Tensor
    """[scenes, tokens]"""
    speakers: Tensor
    ago: Tensor
    """[scenes, tokens]: 0 in the latest turn."""
    sources: Tensor
    """[scenes, facts]"""
    relations: Tensor
    targets: Tensor
    relation_words: Tensor
    """[scenes, facts, 2]: a relation's first and last word."""
    cues: Tensor
    """[scenes, facts, 4]: of the source, the target, the relation's words and the source's row."""
    replies: Tensor

    @classmethod
    def of(cls, sheets: Sequence[Sheet]) -> Batch:
        said, facts, replies = map(padded, zip(*sheets, strict=True))
        words, speakers, ago = said.unbind(2)
        sources, relations, targets = facts[..., :3].unbind(2)
        rest = (facts[..., 3:5], facts[..., 5:], replies)
        return cls(words, speakers, ago, sources, relations, targets, *rest)

    @property
    def is_word(self) -> Tensor:
        return self.words != PADDING

    @property
    def is_fact(self) -> Tensor:
        return self.targets != PADDING

    def kinds_of(self, tokens: Tensor) -> Tensor:
        """The relation of the first fact that leads to each of these tokens, or the padding."""
        is_named, first = (tokens[:, :, None] == self.targets[:, None]).max(2)
        return self.relations.gather(1, first) * is_named


def sheet_of(scene: Scene, numbers: Numbering, config: GroundedConfig) -> Sheet:
    said, cue_of = [], {}
    for place, (turn, own) in enumerate(zip(scene.turns, scene.said, strict=True)):
        speaker, ago = USER if turn.role == "user" else ASSISTANT, len(scene.turns) - 1 - place
        said += [(token, speaker, ago) for token in (speaker, *map(numbers.__getitem__, own.keys))]
        cue_of.update(dict.fromkeys(own.keys, min(ago + 1, CUE_STEPS)))
    row_cues: dict[str, int] = {}
    for fact in scene.facts:
        if fact.target in cue_of and fact.target != fact.source:
            row_cues[fact.source] = min(cue_of[fact.target], row_cues.get(fact.source, CUE_STEPS))
    facts = []
    for source, relation, target, *_ in scene.facts:
        first, last = _outer_words(relation)
        facts.append(
            (
                *(
                    numbers[source],
                    numbers[relation],
                    numbers[target],
                    numbers[first],
                    numbers[last],
                ),
                cue_of.get(source, 0),
                cue_of.get(target, 0),
                cue_of.get(first) or cue_of.get(last, 0),
                row_cues.get(source, 0),
            )
        )
    reply = [*map(numbers.__getitem__, scene.reply.keys), END][: config.reply_tokens]
    return Sheet(
        np.array(said[-config.context_tokens :] or [(USER, USER, 0)], np.int32),
        np.array(facts, np.int32).reshape(-1, 5 + CUE_KINDS),
        np.array(reply, np.int32),
    )


def padded(arrays: Sequence[NDArray[np.integer]]) -> Tensor:
    """At least one position long."""
    shape = (len(arrays), max(1, *map(len, arrays)), *arrays[0].shape[1:])
    table = np.zeros(shape, np.int64)
    for row, own in zip(table, arrays, strict=True):
        row[: len(own)] = own
    return torch.from_numpy(table)


def known(numbers: Tensor, count: int) -> Tensor:
    return numbers.masked_fill(numbers >= count, UNKNOWN)


class SymbolVectors(nn.Module):
    """Of the first `count` symbols. All other numbers share the unknown token's."""

    def __init__(self, count: int, dim: int, dropout: float = 0) -> None:
        super().__init__()
        self.table, self.dropout = nn.Parameter(torch.randn(count, dim) * 0.3), nn.Dropout(dropout)

    def forward(self, numbers: Tensor) -> Tensor:
        return self.dropout(F.embedding(known(numbers, len(self.table)), self.table))


def word_vectors(config: EmbeddingConfig, symbols: Symbols) -> SymbolVectors:
    return SymbolVectors(len(symbols), config.word_dim, config.dropout)


class Cues(nn.Module):
    """A vector for each fact, which is 0 if nothing of it was said."""

    def __init__(self, dim: int) -> None:
        super().__init__()
        self.table = nn.Parameter(torch.randn(CUE_KINDS * CUE_STEPS, dim) * 0.1)

    def forward(self, batch: Batch) -> Tensor:
        steps = torch.arange(1, CUE_STEPS + 1, device=batch.cues.device)
        return (batch.cues[..., None] == steps).flatten(2).float() @ self.table


def turn_states(encoder: nn.Module, vectors: Tensor, batch: Batch) -> tuple[Tensor, Tensor]:
    """[scenes, turns, width] and which are real, from an encoder of runs of rows."""
    is_word, ago = batch.is_word, batch.ago
    opens = F.pad(ago[:, 1:] != ago[:, :-1], (1, 0), value=True)[is_word]
    places = torch.arange(len(opens), device=opens.device)
    states = encoder(vectors[is_word], Bags(places, opens.cumsum(0) - 1, places[opens]))
    is_turn = torch.arange(int(ago.max()) + 1, device=ago.device) <= ago[:, :1]
    empty = states.new_zeros(*is_turn.shape, states.shape[1])
    return empty.masked_scatter(is_turn[..., None], states), is_turn


@lru_cache(NAMES_KEPT)
def _outer_words(relation: str) -> tuple[str, str]:
    words = relation.partition("[")[2][:-1].split(" ")
    return words[0], words[-1]
