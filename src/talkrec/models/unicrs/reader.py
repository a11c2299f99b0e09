"""Turns contexts into what UniCRS's two backbones and its graph encoder read."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch

from talkrec.data.context import Context, Turn
from talkrec.models.unicrs.config import UniCRSConfig
from talkrec.models.unicrs.prompts import Reading
from talkrec.nn.bags import Bags
from talkrec.nn.lists import Indices
from talkrec.text.encodings import Encodings
from talkrec.text.subwords import Subwords, Tokens


class Sheet(NamedTuple):
    """One context. The encoder's states are looked up only when a batch is made."""

    tokens: Tokens
    texts: list[Tokens]
    """What the encoder is run on."""
    words: int
    """How many of those texts' latest tokens are used."""
    entities: list[int]
    targets: Sequence[int] = ()

    def followed_by(self, template: Tokens) -> Sheet:
        return self._replace(tokens=self.tokens + template)


class Reader:
    def __init__(
        self, config: UniCRSConfig, tokens: Subwords, words: Subwords, encodings: Encodings
    ) -> None:
        self._config, self.tokens, self._words = config, tokens, words
        self.encodings = encodings

    def for_recommending(self, context: Context, targets: Sequence[int] = ()) -> Sheet:
        tokens = self.tokens.of_context(context, self._config.context_tokens)
        return self._sheet(context, tokens, self._config.encoder_tokens)._replace(targets=targets)

    def for_pretraining(self, context: Context, reply: Turn) -> Sheet:
        """Both backbones are shown the very turn whose entities are to be named."""
        sheet = self.for_recommending(Context((*context.turns, reply)), Context((reply,)).nodes)
        return sheet._replace(entities=context.nodes[-self._config.entities :])

    def for_replying(self, context: Context) -> Sheet:
        size = self._config.reply_context_tokens
        tokens = self.tokens.of_context(context, size) + self.tokens.cue[:-1]
        return self._sheet(context, tokens, size)

    def reading(self, sheets: Sequence[Sheet]) -> Reading:
        states = iter(self.encodings.of([text for sheet in sheets for text in sheet.texts]))
        words = [np.concatenate([next(states) for _ in s.texts])[-s.words :] for s in sheets]
        sizes = torch.tensor(list(map(len, words)))
        return Reading(
            Bags.of(sheet.tokens for sheet in sheets),
            torch.from_numpy(np.concatenate(words)),
            torch.arange(int(sizes.max())) < sizes[:, None],
            Bags.of(sheet.entities for sheet in sheets),
            Bags.of(sheet.targets for sheet in sheets),
        )

    def _sheet(self, context: Context, tokens: Tokens, words: int) -> Sheet:
        opening = self._words.opening
        if self._config.encode_turns_apart:
            texts = self._words.latest_turns(context, words)
        else:
            texts = [self._words.of_context(context, words - len(opening))]
        entities = context.nodes[-self._config.entities :]
        return Sheet(tokens, [opening + text for text in texts], words, entities)


class Sheets(NamedTuple):
    """A stage's examples."""

    reader: Reader
    sheets: Sequence[Sheet]

    def select(self, examples: Indices) -> Reading:
        return self.reader.reading([self.sheets[n] for n in examples])

    def lengths(self) -> Indices:
        return np.array([len(sheet.tokens) for sheet in self.sheets])
